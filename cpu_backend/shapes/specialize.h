// Rewrites a graph for one set of input shapes, so that devices see static graphs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/memory/buffer.h"
#include "nnd/deadline.h"
#include "nnd/graph.h"

namespace nnd {

/// How an input is bound. What `shape` leaves unknown is taken from the graph.
struct InputShape {
  Shape shape = Shape::UnknownRank();
  bool omitted = false;
};

struct SpecializeOptions {
  /// Charged for folded constants, for as long as they live. What does not fit is not folded.
  std::shared_ptr<MemoryAccount> account;
  Deadline deadline;
  /// Leaves the dequantizing of a convolution's or a matrix product's weights unfolded, for a
  /// device that can compute with the integers.
  bool keep_quantized_weights = false;
  /// Specialized::origins, if the graph is itself such a result.
  std::span<const uint32_t> origins;
};

/// A valid graph with the same inputs and outputs as the original, in the same order.
///
/// Every shape that does not depend on data is known. Operations on constants are folded, within
/// limits of size and time, as are SHAPE and RANK, and IF on a constant is replaced by its branch.
/// Reshaping that NNAPI lacks becomes RESHAPE once its result is known. An operation that writes an
/// output always stays. Nothing reads an omitted input; its readers
/// have operands of Lifetime::kOmitted instead. Constants are shared with the original.
struct Specialized {
  Graph graph;
  /// For each operation of the main subgraph, the index of the original one that it came from.
  std::vector<uint32_t> origins;
};

/// Takes time linear in the size of `graph`, which must be valid. `inputs` has one entry for each
/// input, or none to take them as declared. An error names the operation that is sure to fail; a
/// branch or loop body that is invalid for these shapes is left to fail if it runs.
Result<Specialized> Specialize(const Graph& graph, std::span<const InputShape> inputs,
                               const SpecializeOptions& options = {});

/// Does the part of Specialize that holds however the inputs are bound, omitted ones included, so
/// that graphs for different shapes can share folded weights.
Result<Specialized> FoldConstants(const Graph& graph, const SpecializeOptions& options = {});

/// Fills in the shapes that follow from those declared, and changes nothing else.
Graph WithInferredShapes(Graph graph);

}  // namespace nnd
