// Small graphs for tests of the client.
#pragma once

#include <array>

#include "nnd/nnd.h"

namespace nnd {

using Four = std::array<float, 4>;

/// output = input 0 + input 1.
Graph SumGraph(const Shape& shape = {4}, const Shape& output_shape = {4});
/// Takes and returns four floats, but loops until the loop timeout if the first is above 0.
Graph LoopGraph();

Result<Compilation> CompileGraph(Graph graph, CompileOptions options = {});

/// An execution whose every input is `input`, bound by pointer.
struct Bound {
  explicit Bound(const Compilation& compilation, ExecutionOptions options = {});

  Four input = {1, 2, 3, 4};
  Four output = {};
  Execution execution;
};
/// What Bound gets from SumGraph.
inline constexpr Four kDoubled = {2, 4, 6, 8};

}  // namespace nnd
