// Rewrites a graph for one set of input shapes, for the devices that need static graphs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/memory/buffer.h"
#include "cpu_backend/shapes/supervision.h"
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
  Supervision supervision;
  /// Leaves the dequantizing of a convolution's or a matrix product's weights unfolded, for a
  /// device that can compute with the integers.
  bool keep_quantized_weights = false;
  /// If not, only small results are folded, which are all that shapes commonly depend on.
  bool folds_weights = true;
  /// Specialized::origins, if the graph is itself such a result.
  std::span<const uint32_t> origins;
  /// Told the shape of each operand that the main subgraph writes, by its index in the original.
  std::function<void(uint32_t, const Shape&)> on_shape;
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

/// Fills in the shapes that follow from `inputs`, as for Specialize, and changes nothing else.
Graph WithInferredShapes(const Graph& graph, std::span<const InputShape> inputs = {});

}  // namespace nnd
