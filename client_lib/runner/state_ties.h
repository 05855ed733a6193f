// Turns ports of a model into its state.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client_lib/importers/importer.h"
#include "nnd/loaded_model.h"

namespace nnd {

/// The past is the part of the state whose shapes are open.
struct PastLayout {
  struct Tensor {
    std::string name;
    size_t element_bytes = 0;
    Shape shape;  ///< Open only at these two axes.
    std::optional<size_t> batch_axis;
    std::optional<size_t> length_axis;
  };

  /// These are consecutive arguments, after the rest of the state.
  std::vector<Tensor> tensors;
  size_t first_input = 0;
  size_t first_output = 0;
  /// Whether ATTENTION appends to them all, so that they may have spare room and stay where they
  /// are. One more input is then the length of each sequence, and one more output the new ones.
  bool in_place = false;
};

/// Moves the ports that `ties` name behind the others, and drops their details.
Result<PastLayout> TieState(ImportedModel& imported, std::span<const StateTie> ties);

}  // namespace nnd
