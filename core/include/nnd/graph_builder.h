#pragma once

#include <cstdint>
#include <vector>

#include "nnd/graph.h"

namespace nnd {

/// Adds operands and operations to a subgraph. Methods that add an operand return its index.
/// Nothing is checked here; a graph is validated when a model is made of it.
class GraphBuilder {
 public:
  uint32_t Add(Operand operand);
  /// Becomes the subgraph's next input.
  uint32_t Input(OperandType type, const Shape& shape, Quantization quantization = {});
  uint32_t Temporary(OperandType type, const Shape& shape = Shape::UnknownRank(),
                     Quantization quantization = {});
  uint32_t Constant(OperandType type, const Shape& shape, Bytes value,
                    Quantization quantization = {});
  uint32_t Omitted(OperandType type);
  /// Refers to `Graph::subgraphs[index]`.
  uint32_t SubgraphReference(uint32_t index);

  /// Constant scalars.
  uint32_t Int32(int32_t value);
  uint32_t Float32(float value);
  uint32_t Bool(bool value);
  /// A constant TENSOR_INT32 of rank 1.
  uint32_t Int32Vector(const std::vector<int32_t>& values);

  void AddOperation(OpType type, std::vector<uint32_t> inputs, std::vector<uint32_t> outputs);
  /// Adds an operation whose one output has the first input's type and quantization.
  uint32_t Apply(OpType type, std::vector<uint32_t> inputs,
                 const Shape& shape = Shape::UnknownRank());

  /// Makes a temporary the subgraph's next output.
  void MarkOutput(uint32_t index);

  /// Adding an operand invalidates these references.
  Operand& operand(uint32_t index) { return subgraph_.operands[index]; }
  const Operand& operand(uint32_t index) const { return subgraph_.operands[index]; }
  Subgraph& subgraph() { return subgraph_; }

  /// A graph whose main subgraph is this one. Leaves the builder empty.
  Graph Build();

 private:
  Subgraph subgraph_;
};

}  // namespace nnd
