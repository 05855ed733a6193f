// Compiles as much of a graph as can be known from a sample of its inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu_backend/tuned/schedule.h"

namespace nnd::tuned {

/// Operations that run after a program, as a graph of their own.
struct Sequel {
  Graph graph;
  /// For each operation, the one that profiles and errors name.
  std::vector<uint32_t> origins;
  /// The number of the value that each input is.
  std::vector<uint32_t> inputs;
};

/// A graph runs as the program of `schedule`, then each of `alone`, then `later`. Values are
/// numbered in that order, after the graph's inputs.
struct Segment {
  std::shared_ptr<const Schedule> schedule;
  /// One operation each, of Stage::kAlone.
  std::vector<Sequel> alone;
  std::optional<Sequel> later;
  /// The number of the value that each output of the graph is.
  std::vector<uint32_t> outputs;
};

/// The result serves all inputs that `formulas` then fit. `origins` may be empty.
/// Requires: `graph` is valid, and the shapes of `samples` are known.
Result<Segment> Compile(const Graph& graph, std::span<const uint32_t> origins,
                        std::span<const Tensor> samples, Formulas& formulas, const Target& target);

}  // namespace nnd::tuned
