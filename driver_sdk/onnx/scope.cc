#include "driver_sdk/onnx/scope.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/ops/op_table.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

/// A subgraph is written once for each use, so nesting can multiply a small graph.
constexpr uint32_t kMostValues = 2'000'000;

WriteFunction FindWriter(OpType type) {
  static const std::map<OpType, WriteFunction> kWriters = [] {
    std::map<OpType, WriteFunction> writers;
#define NND_WRITER_FAMILY(name) \
  for (const Writer& writer : name##Writers()) writers[writer.type] = writer.write;
#include "driver_sdk/onnx/operations/families.inc"
#undef NND_WRITER_FAMILY
    return writers;
  }();
  const auto found = kWriters.find(type);
  return found == kWriters.end() ? nullptr : found->second;
}

/// Gives outputs of unknown rank the rank that they have when every unknown dimension is 1.
void InferRanks(OpType type, std::vector<Tensor> inputs, std::span<Tensor> outputs) {
  // These drop whichever axes have size 1.
  if (type == OpType::kSqueeze || type == OpType::kSqueezeAxes) return;
  for (Tensor& input : inputs) {
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (input.shape[axis] == kUnknownDim) input.shape[axis] = 1;
    }
  }
  std::vector<Tensor> samples(outputs.begin(), outputs.end());
  if (!InferShapes(*FindOp(type), {type, inputs, samples}).ok()) return;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].shape.has_rank() || !samples[index].shape.has_rank()) continue;
    outputs[index].shape = Shape::UnknownDims(samples[index].rank());
  }
}

}  // namespace

bool IsQuantized(const Operand& operand) {
  const Element type = ElementOf(operand.type);
  return type == Element::kUint8 || type == Element::kInt8 || type == Element::kUint16 ||
         type == Element::kInt16;
}

Value Dequantized(Draft& draft, Value stored, const Operand& operand, const Longs& order) {
  if (!stored || !IsQuantized(operand)) return stored;
  const Quantization& quantization = operand.quantization;
  const Element declared = ElementOf(operand.type);
  if (operand.lifetime == Lifetime::kConstant) stored = draft.AsWeights(stored);
  const int32_t zero_point = quantization.zero_point + (stored.type != declared ? 128 : 0);
  if (operand.type != OperandType::kTensorQuant8SymmPerChannel) {
    return draft.EmitAs(Element::kFloat, "DequantizeLinear",
                        {stored, draft.Scalar(Element::kFloat, quantization.scale),
                         draft.Scalar(stored.type, zero_point)});
  }
  int64_t axis = quantization.channel_dim;
  if (!order.empty()) axis = std::ranges::find(order, axis) - order.begin();
  const std::vector zeros(quantization.channel_scales.size(), static_cast<uint8_t>(zero_point));
  return draft.EmitAs(Element::kFloat, "DequantizeLinear",
                      {stored, draft.Vector(quantization.channel_scales),
                       draft.Constant(stored.type, {std::ssize(zeros)}, Bytes::Of(zeros))},
                      {{"axis", axis}});
}

Value Quantized(Draft& draft, Value real, const Operand& operand) {
  const Element type = ElementOf(operand.type);
  if (!IsQuantized(operand)) return draft.Cast(real, type);
  return draft.EmitAs(
      type, "QuantizeLinear",
      {draft.Cast(real, Element::kFloat), draft.Scalar(Element::kFloat, operand.quantization.scale),
       draft.Scalar(type, operand.quantization.zero_point)});
}

Scope::Scope(Draft& draft, const Graph& graph, const Subgraph& subgraph)
    : draft_(draft), graph_(graph), subgraph_(subgraph) {
  for (const Operand& operand : subgraph.operands) slots_.push_back({.shape = operand.shape});
}

Value Scope::Stored(uint32_t operand, Layout layout) {
  Slot& slot = slots_[operand];
  const Operand& declared = subgraph_.operands[operand];
  if (declared.lifetime == Lifetime::kOmitted) return {};
  if (layout == Layout::kChannelsFirst) {
    if (!slot.channels_first) slot.channels_first = Transposed(operand, kToChannelsFirst);
    return slot.channels_first;
  }
  if (slot.declared) return slot.declared;
  slot.declared = declared.lifetime == Lifetime::kConstant
                      ? draft_.Constant(ElementOf(declared.type), declared.shape, declared.value)
                      : Transpose(operand, slot.channels_first, {0, 2, 3, 1});
  return slot.declared;
}

Value Scope::Transposed(uint32_t operand, const Longs& order) {
  const Operand& declared = subgraph_.operands[operand];
  if (declared.lifetime != Lifetime::kConstant) return Transpose(operand, Stored(operand), order);
  Longs dims(order.size() - declared.shape.rank(), 1);
  dims.insert(dims.end(), declared.shape.begin(), declared.shape.end());
  return draft_.Constant(ElementOf(declared.type), Shape(dims), declared.value, order);
}

Value Scope::Transpose(uint32_t operand, Value stored, const Longs& order) {
  const Operand& declared = subgraph_.operands[operand];
  if (declared.type == OperandType::kTensorQuant8SymmPerChannel) {
    return draft_.Emit("Transpose", {stored}, {{"perm", order}});
  }
  const Value real = Dequantized(draft_, stored, declared);
  return Quantized(draft_, draft_.Emit("Transpose", {real}, {{"perm", order}}), declared);
}

void Scope::Set(uint32_t operand, Value stored, Layout layout) {
  if (layout == Layout::kDeclared) {
    slots_[operand].declared = stored;
  } else {
    slots_[operand].channels_first = stored;
    Refine(operand, Shape::UnknownDims(4));
  }
}

void Scope::Refine(uint32_t operand, const Shape& shape) {
  Shape& known = slots_[operand].shape;
  if (known.CompatibleWith(shape)) known = known.FilledFrom(shape);
}

Status Scope::Write(const Operation& operation) {
  const WriteFunction write = FindWriter(operation.type);
  if (write == nullptr) return Unsupported("ONNX has nothing that computes the same");
  if (draft_.value_count() > kMostValues) {
    return Unsupported("the ONNX model would have more than {} tensors", kMostValues);
  }
  const auto tensors_of = [&](const std::vector<uint32_t>& operands) {
    std::vector<Tensor> tensors;
    for (const uint32_t operand : operands) {
      tensors.push_back(Tensor::Declared(subgraph_.operands[operand]));
      tensors.back().shape = shape(operand);
    }
    return tensors;
  };
  const std::vector<Tensor> inputs = tensors_of(operation.inputs);
  std::vector<Tensor> outputs = tensors_of(operation.outputs);
  const OpSpec& spec = *FindOp(operation.type);
  bool sized = false;
  if (!IsControlFlow(operation.type)) {
    const Status inferred = InferShapes(spec, {operation.type, inputs, outputs});
    if (inferred.code() != Code::kIncomplete) NND_TRY(inferred);
    sized = inferred.ok() && !spec.shapes_depend_on_data;
    if (!inferred.ok()) InferRanks(operation.type, inputs, outputs);
    if (inputs.front().omitted) return BadData("input 0 is omitted, but is required");
    for (size_t index = 0; index < inputs.size() && !spec.accepts_omitted; ++index) {
      if (inputs[index].omitted) return BadData("input {} is omitted, but is required", index);
    }
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    Refine(operation.outputs[index], outputs[index].shape);
  }
  OpWriter op(*this, operation, inputs, outputs, sized);
  return write(op, draft_);
}

}  // namespace nnd::onnx_writer
