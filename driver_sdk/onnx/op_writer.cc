#include "driver_sdk/onnx/op_writer.h"

#include <algorithm>

namespace nnd::onnx_writer {

int64_t AxisIn(Layout layout, int64_t axis) {
  if (layout == Layout::kDeclared) return axis;
  return std::ranges::find(kToChannelsFirst, axis < 0 ? axis + 4 : axis) - kToChannelsFirst.begin();
}

Value Activated(Draft& draft, Value x, Activation activation) {
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kRelu) {
    return IsFloat(x.type) ? draft.Emit("Relu", {x}) : draft.With("Max", x, 0);
  }
  const Range<float> range = FloatRange(activation);
  return draft.Clip(x, range.min, range.max);
}

Status OpWriter::RequireSized() const {
  return sized_ ? Status() : Unsupported("ONNX needs its shapes and parameters beforehand");
}

Result<size_t> OpWriter::Rank(size_t index) const {
  if (input(index).shape.has_rank()) return input(index).rank();
  return Unsupported("ONNX needs the rank of input {} beforehand", index);
}

Result<int64_t> OpWriter::SignedAxis(size_t index) const {
  constexpr auto kLimit = static_cast<int64_t>(kMaxRank);
  if (!input(0).shape.has_rank()) return IntInRange(index, -kLimit, kLimit - 1);
  NND_ASSIGN(const size_t axis, Axis(index, input(0).rank()));
  return static_cast<int64_t>(axis);
}

Value OpWriter::Stored(size_t index, Layout layout) const {
  if (!has_input(index)) return {};
  // A scalar broadcasts alike in each layout.
  if (input(index).shape == Shape()) layout = Layout::kDeclared;
  return scope_.Stored(operation_.inputs[index], layout);
}

Value OpWriter::Real(size_t index, Layout layout) const {
  if (!has_input(index)) return {};
  return Dequantized(draft(), Stored(index, layout), *input(index).operand,
                     layout == Layout::kDeclared ? Longs() : kToChannelsFirst);
}

Value OpWriter::Wide(size_t index, Layout layout) const {
  const Value real = Real(index, layout);
  return real.type == Element::kHalf ? draft().Cast(real, Element::kFloat) : real;
}

Value OpWriter::Factor(size_t index, const Longs& order) const {
  const Value stored =
      order.empty() ? Stored(index) : scope_.Transposed(operation_.inputs[index], order);
  return Dequantized(draft(), index == 1 ? draft().AsWeights(stored) : stored,
                     *input(index).operand, order);
}

std::pair<Value, Value> OpWriter::StoredAsWeights(size_t index, size_t zero_point_index) const {
  const Value stored = draft().AsWeights(Stored(index));
  const bool shifted = stored.type != ElementOf(input(index).type());
  if (shifted && !has_input(zero_point_index)) return {stored, draft().Scalar(stored.type, 128)};
  return {stored, draft().AsWeights(Stored(zero_point_index))};
}

Value OpWriter::Bias() const {
  const Value stored = Stored(2);
  if (!stored || IsFloat(stored.type)) return stored;
  std::vector<float> scales = input(1).quantization().channel_scales;
  for (float& scale : scales) scale *= input(0).scale();
  const Value scale = scales.empty()
                          ? draft().Scalar(Element::kFloat, input(0).scale() * input(1).scale())
                          : draft().Vector(scales);
  if (stored.type == Element::kInt64) {
    return draft().Emit("Mul", {draft().Cast(stored, Element::kFloat), scale});
  }
  const Value zero = scales.empty()
                         ? draft().Scalar(Element::kInt32, 0)
                         : draft().Constant(Element::kInt32, {std::ssize(scales)},
                                            Bytes::Of(std::vector<int32_t>(scales.size())));
  return draft().EmitAs(Element::kFloat, "DequantizeLinear", {stored, scale, zero}, {{"axis", 0}});
}

Value OpWriter::IndicesAs(size_t index, const Shape& shape) const {
  if (constant(index)) {
    const Result<Longs> values = Ints(index);
    if (values.ok() && (!shape.known() || shape.elements() == std::ssize(*values))) {
      return draft().Constant(Element::kInt64, shape.known() ? shape : Shape{std::ssize(*values)},
                              Bytes::Of(*values));
    }
  }
  const Value values = draft().Cast(Stored(index), Element::kInt64);
  const Shape& own = input(index).shape;
  if (own == shape || (own.has_rank() && own.rank() == shape.rank())) return values;
  return draft().Reshape(values, shape.dims());
}

Value OpWriter::Indices(size_t index) const {
  return has_input(index) ? IndicesAs(index, input(index).shape) : Value();
}

Value OpWriter::IndexList(size_t index) const {
  return has_input(index) ? IndicesAs(index, {kUnknownDim}) : Value();
}

Value OpWriter::Index(size_t index) const {
  return has_input(index) ? IndicesAs(index, {}) : Value();
}

Result<Value> OpWriter::Filler(size_t index) const {
  const Operand& result = *output(0).operand;
  const Tensor& filler = input(index);
  if (filler.shape.known() && filler.elements() != 1) NND_TRY(ExpectShape(index, {1}));
  const Element type = ElementOf(result.type);
  if (constant(index) && ElementOf(filler.type()) == type) {
    return Dequantized(draft(), draft().Constant(type, {}, filler.operand->value), result);
  }
  if (IsQuantized(result) && filler.type() == OperandType::kInt32) {
    const Range<int64_t> range = StoredRange(result.type);
    NND_ASSIGN(const int64_t stored, IntInRange(index, range.min, range.max));
    return Dequantized(draft(), draft().Scalar(type, static_cast<double>(stored)), result);
  }
  const Value stored = draft().Cast(Stored(index), type);
  return Dequantized(draft(), filler.shape == Shape() ? stored : draft().Reshape(stored, {}),
                     result);
}

Value OpWriter::QuantizedZero() const {
  if (!quantized()) return {};
  const Value zero = draft().Scalar(ElementOf(input(0).type()), input(0).zero_point());
  return Dequantized(draft(), zero, *output(0).operand);
}

Layout OpWriter::CommonLayout(size_t count) const {
  Layout layout = Layout::kDeclared;
  for (size_t index = 0; index < count; ++index) {
    const Shape& shape = input(index).shape;
    if (shape.rank() != 4 && shape != Shape() && !(constant(index) && shape.rank() < 4)) {
      return Layout::kDeclared;
    }
    if (!constant(index) && scope_.IsHeldChannelsFirst(operation_.inputs[index])) {
      layout = Layout::kChannelsFirst;
    }
  }
  return layout;
}

Value OpWriter::Moved(Value real, size_t index) const {
  const Operand& operand = *input(index).operand;
  if (!IsQuantized(operand)) return real;
  return Dequantized(draft(), Quantized(draft(), real, operand), operand);
}

Value OpWriter::Shrunk(Value real, size_t rank) const {
  const Operand& result = *output(0).operand;
  const bool vector = result.shape.has_rank() ? result.shape.rank() > 0 : input(0).rank() > 0;
  if (rank > 0 || !vector) return real;
  if (IsQuantized(result)) real = Dequantized(draft(), Quantized(draft(), real, result), result);
  return draft().Reshape(real, Longs{1});
}

Status OpWriter::SetStored(Value stored, size_t index, Layout layout) const {
  scope_.Set(operation_.outputs[index], stored, layout);
  return {};
}

Status OpWriter::Set(Value real, size_t index, Layout layout) const {
  return SetStored(Quantized(draft(), real, *output(index).operand), index, layout);
}

Status OpWriter::Set(Value real, Layout layout, Activation activation) const {
  const Operand& result = *output(0).operand;
  if (!IsQuantized(result)) return Set(Activated(draft(), real, activation), 0, layout);
  Value stored = Quantized(draft(), real, result);
  // Not a Clip, which compilers drop between equal scales, trusting saturation to do its work.
  const auto bound = [&](std::string_view type, int32_t limit) {
    const Value x = Dequantized(draft(), stored, result);
    const Value y = Dequantized(draft(), draft().Scalar(stored.type, limit), result);
    stored = Quantized(draft(), draft().Emit(type, {x, y}), result);
  };
  // Quantizing saturates, which is usually all that the activation asks for.
  const Range<int32_t> allowed = QuantizedRange(activation, output(0));
  const Range<int64_t> range = StoredRange(result.type);
  if (allowed.min > range.min) bound("Max", allowed.min);
  if (allowed.max < range.max) bound("Min", allowed.max);
  return SetStored(stored, 0, layout);
}

}  // namespace nnd::onnx_writer
