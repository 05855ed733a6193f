// Follows a graph for one sample of its inputs, in a way that holds for other shapes too.
#pragma once

#include <span>
#include <vector>

#include "cpu_backend/shapes/formulas.h"
#include "cpu_backend/shapes/specialize.h"

namespace nnd {

/// Like Specialized, but its sizes are open ones. Each operation has a Stage.
///
/// An output may be any operand, even a constant. An IF or a WHILE of Stage::kKnown refers to
/// complete subgraphs; any other, to copies of the original ones.
struct Outline {
  OpenSubgraph main;
  std::vector<OpenSubgraph> nested;
};

/// `samples` has a known shape for each input. Where one has data, and a shape or a branch depends
/// on it, it is taken as a constant. What is assumed of the inputs is added to `formulas`. An error
/// names the operation that is sure to fail.
Result<Outline> OutlineGraph(const Graph& graph, std::span<const Tensor> samples,
                             Formulas& formulas, const SpecializeOptions& options);

}  // namespace nnd
