#include "nnd/graph_builder.h"

#include <utility>

namespace nnd {

uint32_t GraphBuilder::Add(Operand operand) {
  subgraph_.operands.push_back(std::move(operand));
  return static_cast<uint32_t>(subgraph_.operands.size() - 1);
}

uint32_t GraphBuilder::Input(OperandType type, const Shape& shape, Quantization quantization) {
  const uint32_t index = Temporary(type, shape, std::move(quantization));
  operand(index).lifetime = Lifetime::kInput;
  subgraph_.inputs.push_back(index);
  return index;
}

uint32_t GraphBuilder::Temporary(OperandType type, const Shape& shape, Quantization quantization) {
  return Add({.type = type,
              .shape = IsScalar(type) ? Shape() : shape,
              .quantization = std::move(quantization)});
}

uint32_t GraphBuilder::Constant(OperandType type, const Shape& shape, Bytes value,
                                Quantization quantization) {
  const uint32_t index = Temporary(type, shape, std::move(quantization));
  operand(index).lifetime = Lifetime::kConstant;
  operand(index).value = std::move(value);
  return index;
}

uint32_t GraphBuilder::Omitted(OperandType type) {
  const uint32_t index = Temporary(type);
  operand(index).lifetime = Lifetime::kOmitted;
  return index;
}

uint32_t GraphBuilder::SubgraphReference(uint32_t index) {
  return Add({.type = OperandType::kSubgraph, .lifetime = Lifetime::kSubgraph, .subgraph = index});
}

uint32_t GraphBuilder::Int32(int32_t value) {
  return Constant(OperandType::kInt32, {}, Bytes::Of<int32_t>({value}));
}

uint32_t GraphBuilder::Float32(float value) {
  return Constant(OperandType::kFloat32, {}, Bytes::Of<float>({value}));
}

uint32_t GraphBuilder::Bool(bool value) {
  return Constant(OperandType::kBool, {}, Bytes::Of<uint8_t>({static_cast<uint8_t>(value)}));
}

uint32_t GraphBuilder::Int32Vector(const std::vector<int32_t>& values) {
  return Constant(OperandType::kTensorInt32, {static_cast<int64_t>(values.size())},
                  Bytes::Of(values));
}

void GraphBuilder::AddOperation(OpType type, std::vector<uint32_t> inputs,
                                std::vector<uint32_t> outputs) {
  subgraph_.operations.push_back({type, std::move(inputs), std::move(outputs)});
}

uint32_t GraphBuilder::Apply(OpType type, std::vector<uint32_t> inputs, const Shape& shape) {
  const Operand& first = operand(inputs.front());
  const uint32_t output = Temporary(first.type, shape, first.quantization);
  AddOperation(type, std::move(inputs), {output});
  return output;
}

void GraphBuilder::MarkOutput(uint32_t index) {
  operand(index).lifetime = Lifetime::kOutput;
  subgraph_.outputs.push_back(index);
}

Graph GraphBuilder::Build() {
  Graph graph;
  graph.subgraphs.push_back(std::exchange(subgraph_, {}));
  return graph;
}

}  // namespace nnd
