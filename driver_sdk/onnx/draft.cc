#include "driver_sdk/onnx/draft.h"

#include <algorithm>

#include "core/base/half.h"

namespace nnd::onnx_writer {
namespace {

template <typename T>
Bytes BytesOfOne(double number) {
  return Bytes::Of(std::vector<T>{static_cast<T>(number)});
}

Bytes BytesOfScalar(Element type, double number) {
  switch (type) {
    case Element::kFloat: return BytesOfOne<float>(number);
    case Element::kDouble: return BytesOfOne<double>(number);
    case Element::kHalf: return Bytes::Of(std::vector{Half(static_cast<float>(number))});
    case Element::kInt8: return BytesOfOne<int8_t>(number);
    case Element::kUint16: return BytesOfOne<uint16_t>(number);
    case Element::kInt16: return BytesOfOne<int16_t>(number);
    case Element::kInt32: return BytesOfOne<int32_t>(number);
    case Element::kUint32: return BytesOfOne<uint32_t>(number);
    case Element::kInt64:
      // A double cannot hold the largest.
      return number >= 0x1p63 ? Bytes::Of(Longs{INT64_MAX}) : BytesOfOne<int64_t>(number);
    default: return BytesOfOne<uint8_t>(number);
  }
}

}  // namespace

Element ElementOf(OperandType type) {
  using enum OperandType;
  switch (type) {
    case kFloat32:
    case kTensorFloat32: return Element::kFloat;
    case kFloat16:
    case kTensorFloat16: return Element::kHalf;
    case kTensorFloat64: return Element::kDouble;
    case kInt32:
    case kTensorInt32: return Element::kInt32;
    case kUint32: return Element::kUint32;
    case kTensorInt64: return Element::kInt64;
    case kBool:
    case kTensorBool8: return Element::kBool;
    case kTensorQuant8Asymm: return Element::kUint8;
    case kTensorQuant8AsymmSigned:
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel: return Element::kInt8;
    case kTensorQuant16Asymm: return Element::kUint16;
    case kTensorQuant16Symm: return Element::kInt16;
    default: return Element::kNone;
  }
}

Value Draft::Constant(Element type, const Shape& shape, Bytes bytes, Longs order) {
  const bool small = bytes.size() <= kMostSmallBytes;
  Body* const body = small ? current_ : &main_;
  ConstantKey key{body, type, Longs(shape.begin(), shape.end()), order, {}, nullptr};
  if (small) {
    std::get<std::string>(key).assign(bytes.as<char>().begin(), bytes.as<char>().end());
  } else {
    std::get<const std::byte*>(key) = bytes.data();
  }
  Value& value = constants_[std::move(key)];
  if (!value) {
    value = NewValue(type);
    body->initializers.push_back({value, std::move(bytes), shape, std::move(order)});
  }
  return value;
}

Value Draft::Scalar(Element type, double number) {
  return Constant(type, {}, BytesOfScalar(type, number));
}

Value Draft::Vector(const Longs& values) {
  return Constant(Element::kInt64, {std::ssize(values)}, Bytes::Of(values));
}

Value Draft::Vector(const std::vector<float>& values) {
  return Constant(Element::kFloat, {std::ssize(values)}, Bytes::Of(values));
}

Value Draft::Emit(std::string_view type, std::vector<Value> inputs, Attributes attributes) {
  const Element output = inputs.front().type;
  return EmitAs(output, type, std::move(inputs), std::move(attributes));
}

Value Draft::EmitAs(Element output, std::string_view type, std::vector<Value> inputs,
                    Attributes attributes) {
  return EmitAll({output}, type, std::move(inputs), std::move(attributes)).front();
}

std::vector<Value> Draft::EmitAll(const std::vector<Element>& outputs, std::string_view type,
                                  std::vector<Value> inputs, Attributes attributes) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  Node node{type, std::move(inputs), {}, std::move(attributes), origin_};
  for (const Element output : outputs) node.outputs.push_back(NewValue(output));
  return current_->nodes.emplace_back(std::move(node)).outputs;
}

Value Draft::Cast(Value x, Element type) {
  return x.type == type ? x : EmitAs(type, "Cast", {x}, {{"to", static_cast<int32_t>(type)}});
}

Value Draft::AsWeights(Value stored) {
  if (!unsigned_weights_ || stored.type != Element::kInt8) return stored;
  return With("BitwiseXor", Cast(stored, Element::kUint8), 128);
}

Value Draft::Reshape(Value x, std::span<const int64_t> dims) {
  Attributes attributes;
  // Some compilers refuse the attribute, so it is there only where it matters.
  if (std::ranges::count(dims, 0) > 0) attributes.emplace_back("allowzero", 1);
  return Emit("Reshape", {x, Vector(Longs(dims.begin(), dims.end()))}, std::move(attributes));
}

Value Draft::Clip(Value x, double min, double max) {
  return Emit("Clip", {x, Scalar(x.type, min), Scalar(x.type, max)});
}

Value Draft::With(std::string_view type, Value x, double number) {
  return Emit(type, {x, Scalar(x.type, number)});
}

Value Draft::Inner::AddInput(Element type, const Shape& shape) {
  return body->inputs.emplace_back(Port{draft_.NewValue(type), shape}).value;
}

void Draft::Inner::AddOutput(Value value, const Shape& shape) {
  // Each output needs a name of its own, from a node of this body.
  body->outputs.push_back({draft_.Emit("Identity", {value}), shape});
}

}  // namespace nnd::onnx_writer
