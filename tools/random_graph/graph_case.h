// A graph with values for its inputs, and ways to cut it down.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "nnd/graph.h"

namespace nnd {

struct TensorValue {
  Shape shape;
  Bytes bytes;
};

struct GraphCase {
  Graph graph;
  std::vector<TensorValue> inputs;
};

/// `graph` with every result of its main subgraph as an output: first the outputs that it had.
Graph ExposeResults(Graph graph);

/// The value of each operand of the main subgraph that is an input or a result, by operand index.
/// `results` are the outputs of `ExposeResults(whole.graph)`.
std::vector<TensorValue> OperandValues(const GraphCase& whole,
                                       std::span<const TensorValue> results);

/// The listed operations of the main subgraph, with known shapes. What they read from the rest
/// becomes an input with its value from `values` (see OperandValues), except integer tensors of
/// rank 0 or 1, which are likely to be parameters, and become constants. What they write and none
/// of them reads is an output, as is any output of the whole. Requires: `operations` ascend.
GraphCase ExtractOperations(const Graph& whole, std::span<const TensorValue> values,
                            std::span<const uint32_t> operations);

/// Element `index`, as it is stored: not dequantized. Requires: a standard type.
double ElementAt(OperandType type, const Bytes& bytes, size_t index);

/// The graph for people to read, with the first values of constants and inputs.
std::string ToString(const GraphCase& graph_case);

}  // namespace nnd
