// The checks that stand between untrusted graphs and everything that runs them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "nnd/graph.h"

namespace nnd {

/// Over all subgraphs.
inline constexpr size_t kMaxOperands = 2'000'000;
inline constexpr size_t kMaxOperations = 500'000;
inline constexpr size_t kMaxSubgraphs = 10'000;
inline constexpr size_t kMaxNesting = 64;

/// Checks a type, shape and quantization, apart from per-channel scales, which NNAPI sets later.
/// Returns the lowest level that has such an operand.
Result<FeatureLevel> ValidateOperandType(const Operand& operand);

/// Checks one operation of `subgraph` against its OpSpec, and IF and WHILE against the subgraphs of
/// `graph` that they refer to. Returns the lowest level that can run it, given its operands and not
/// counting the contents of those subgraphs. `subgraph` need not be finished or part of `graph`.
Result<FeatureLevel> ValidateOperation(const Graph& graph, const Subgraph& subgraph,
                                       const Operation& operation);

/// Checks all that can be checked without inferring shapes. Returns the graph's lowest level.
Result<FeatureLevel> ValidateGraph(const Graph& graph);

/// How deep IF and WHILE go; 0 if there are none. Requires: a valid graph.
size_t NestingDepth(const Graph& graph);

/// Puts each operation after those that write its inputs, keeping the order where it can. Returns
/// each one's former index. Fails on a cycle. Requires: operand indices are in range.
Result<std::vector<uint32_t>> SortOperations(Subgraph& subgraph);

}  // namespace nnd
