// Changes of type and of quantization.

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Cast is undefined for NaN and for values out of range, where CAST gives 0 and saturates.
Value SaturatingCast(Draft& draft, Value x, OperandType to) {
  const Element type = ElementOf(to);
  const Range<int64_t> range = StoredRange(to);
  const auto min = static_cast<double>(range.min);
  const auto max = static_cast<double>(range.max);
  const Value zero = draft.Scalar(x.type, 0);
  x = draft.Where(draft.Test("Equal", x, x), x, zero);
  if (!kIndexTensors.contains(to)) return draft.Cast(draft.Clip(x, min, max), type);
  // A float cannot hold the largest of these, but it can hold the number after it.
  const Value beyond = draft.Test("GreaterOrEqual", x, draft.Scalar(x.type, -min));
  const Value within = draft.Cast(draft.Where(beyond, zero, draft.With("Max", x, min)), type);
  return draft.Where(beyond, draft.Scalar(type, max), within);
}

Status WriteCast(const OpWriter& op, Draft& draft) {
  const OperandType to = op.output(0).type();
  const Element type = ElementOf(to);
  Value x = op.Stored(0);
  if (IsFloat(x.type) && !IsFloat(type) && type != Element::kBool) {
    return op.SetStored(SaturatingCast(draft, op.Wide(0), to));
  }
  if (x.type == Element::kInt32 && type == Element::kUint8) x = draft.Clip(x, 0, UINT8_MAX);
  return op.SetStored(draft.Cast(x, type));
}

Status WriteRequantization(const OpWriter& op, Draft& draft) {
  if (op.input(0).type() == OperandType::kTensorInt32) {
    const Value scale = draft.Scalar(Element::kFloat, op.input(0).scale());
    const Value x = draft.Cast(op.Stored(0), Element::kFloat);
    return op.Set(draft.Emit("Mul", {draft.With("Sub", x, op.input(0).zero_point()), scale}));
  }
  const Layout layout = op.CommonLayout(1);
  return op.Set(op.Real(0, layout), layout);
}

Status WriteLinearQuantization(const OpWriter& op, Draft& draft) {
  if (!op.has_input(1)) return BadData("input 1 is omitted, but is required");
  NND_ASSIGN(const int64_t axis, op.Int(3));
  NND_ASSIGN(const int64_t block_size, op.IntInRange(4, 0, kMaxDim));
  const Element type = ElementOf(op.output(0).type());
  const bool quantizes = op.type() == kQuantizeLinear;
  const bool uniform = op.input(1).shape.known() && op.input(1).elements() == 1;
  if (op.input(0).type() == OperandType::kTensorInt32 && op.has_input(2)) {
    const Result<Longs> zeros = op.Ints(2);
    if (!zeros.ok() || *zeros != Longs(zeros->size())) {
      return Unsupported("ONNX allows int32 no zero point but 0");
    }
  }
  const Layout layout = uniform ? op.CommonLayout(1) : Layout::kDeclared;
  std::vector<Value> inputs{op.Stored(0, layout), op.Stored(1), op.Stored(2)};
  if (!quantizes && op.constant(0) && (uniform || inputs[2])) {
    std::tie(inputs[0], inputs[2]) = op.StoredAsWeights(0, 2);
  }
  for (const size_t index : {1, 2}) {
    if (uniform && op.has_input(index) && op.input(index).shape != Shape()) {
      inputs[index] = draft.Reshape(inputs[index], {});
    }
  }
  Attributes attributes;
  if (!uniform) attributes = {{"axis", axis}, {"block_size", block_size}};
  if (quantizes && !inputs[2]) attributes.emplace_back("output_dtype", static_cast<int32_t>(type));
  return op.SetStored(
      draft.EmitAs(type, quantizes ? "QuantizeLinear" : "DequantizeLinear", inputs, attributes), 0,
      layout);
}

Status WriteDynamicQuantize(const OpWriter& op, Draft& draft) {
  const std::vector<Value> results = draft.EmitAll(
      {Element::kUint8, Element::kFloat, Element::kUint8}, "DynamicQuantizeLinear", {op.Stored(0)});
  for (size_t index = 0; index < results.size(); ++index)
    NND_TRY(op.SetStored(results[index], index));
  return {};
}

constexpr Writer kConversionWriters[] = {
    {kCast, WriteCast},
    {kQuantize, WriteRequantization},
    {kDequantize, WriteRequantization},
    {kQuantizeLinear, WriteLinearQuantization},
    {kDequantizeLinear, WriteLinearQuantization},
    {kDynamicQuantize, WriteDynamicQuantize},
};

}  // namespace

std::span<const Writer> ConversionWriters() { return kConversionWriters; }

}  // namespace nnd::onnx_writer
