#include "daemon/lowering/site.h"

namespace nnd::daemon {

Site::Links::Links(const Subgraph& subgraph)
    : writer(subgraph.operands.size(), kNone), sole_reader(subgraph.operands.size(), kNone) {
  std::vector<bool> read(subgraph.operands.size());
  for (const uint32_t output : subgraph.outputs) read[output] = true;
  for (uint32_t index = 0; index < subgraph.operations.size(); ++index) {
    for (const uint32_t output : subgraph.operations[index].outputs) writer[output] = index;
    for (const uint32_t input : subgraph.operations[index].inputs) {
      sole_reader[input] = read[input] ? kNone : index;
      read[input] = true;
    }
  }
}

uint32_t Site::Emit(OpType type, std::vector<uint32_t> inputs, Operand like, const Shape& shape) {
  const uint32_t result = builder.Temporary(like.type, shape, std::move(like.quantization));
  rewrite_.operations.push_back({type, std::move(inputs), {result}});
  return result;
}

uint32_t Site::Apply(OpType type, std::vector<uint32_t> inputs) {
  const Operand first = builder.operand(inputs[0]);
  if (type == OpType::kAdd || type == OpType::kSub || type == OpType::kMul) {
    inputs.push_back(builder.Int32(0));
  }
  return Emit(type, std::move(inputs), first, first.shape);
}

uint32_t Site::Reshape(uint32_t value, const Shape& shape) {
  const Operand operand = builder.operand(value);
  if (operand.shape == shape) return value;
  if (operand.lifetime == Lifetime::kConstant) {
    return builder.Constant(operand.type, shape, operand.value, operand.quantization);
  }
  return Emit(OpType::kReshape, {value, Int32Vector(shape.dims())}, operand, shape);
}

uint32_t Site::Number(float value) {
  return builder.Constant(OperandType::kTensorFloat32, {1}, Bytes::Of(std::vector{value}));
}

uint32_t Site::Int32Vector(std::span<const int64_t> values) {
  return builder.Int32Vector({values.begin(), values.end()});
}

}  // namespace nnd::daemon
