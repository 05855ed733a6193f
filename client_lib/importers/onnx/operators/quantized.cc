// Quantized operators. A QLinear one is its float operator between DequantizeLinear and
// QuantizeLinear, which quantization.h fuses again.
#include "client_lib/importers/onnx/quantization.h"

namespace nnd::onnx {
namespace {

constexpr std::string_view kQLinear = "QLinear";

/// The scale at input `index`, and the zero point after it.
Scaling ScalingAt(const Node& n, size_t index, int64_t axis = 1) {
  return {n.In(index), n.Optional(index + 1, kTensorQuant8Asymm), axis, n.Int("block_size", 0)};
}

/// The real values of input `index`, whose scale and zero point follow it.
Value RealInput(const Node& n, size_t index, int64_t axis = 1) {
  return Dequantize(n.Stored(index), ScalingAt(n, index + 1, axis));
}

/// Returns `y`, quantized by the scale at input `index` and the zero point after it.
Status ReturnQuantized(Node& n, Value y, size_t index, OperandType otherwise, int64_t axis = 1) {
  const OperandType type = n.Has(index + 1) ? n.In(index + 1).type() : otherwise;
  return n.Return(Quantize(y, ScalingAt(n, index, axis), type));
}

Status LowerQuantizeLinear(Node& n) {
  return ReturnQuantized(n, n.In(0), 1, n.Type("output_dtype", kTensorQuant8Asymm),
                         n.Int("axis", 1));
}

Status LowerDequantizeLinear(Node& n) {
  return n.Return(Cast(RealInput(n, 0, n.Int("axis", 1)), n.Type("output_dtype", n.In(1).type())));
}

std::vector<Value> DynamicQuantize(Value x) {
  return x.emitter().Emit(kDynamicQuantize, {x},
                          {Declaration(kTensorQuant8Asymm, x.shape()),
                           Declaration(kTensorFloat32, 0), Declaration(kTensorQuant8Asymm, 0)});
}

Status LowerDynamicQuantizeLinear(Node& n) { return n.ReturnAll(DynamicQuantize(n.In(0))); }

/// The real values of an int32 bias, which is on the scale of the products that it joins.
Value RealBias(const Node& n, size_t index, float factor = 1) {
  Emitter& g = n.g();
  if (!n.Has(index)) return Omitted(g, kTensorFloat32);
  const auto data_scale = n.In(1).number();
  auto scales = n.In(4).floats();
  if (!data_scale || !scales) {
    return Cast(n.In(index), kTensorFloat32) * Cast(n.In(1) * n.In(4), kTensorFloat32) * factor;
  }
  for (float& scale : *scales) scale = *data_scale * scale * factor;
  return Dequantize(n.In(index), {Float32s(g, *scales), Omitted(g, kTensorInt32), -1});
}

Status LowerQLinearConv(Node& n) {
  const Value y = n.Delegate("Conv", {RealInput(n, 0), RealInput(n, 3, 0), RealBias(n, 8)});
  return ReturnQuantized(n, y, 6, n.Stored(0).type());
}

Status LowerQLinearMatMul(Node& n) {
  const Value y = n.Delegate("MatMul", {RealInput(n, 0, -2), RealInput(n, 3, -1)});
  return ReturnQuantized(n, y, 6, n.Stored(0).type());
}

Status LowerQGemm(Node& n) {
  const Value y = n.Delegate("Gemm", {RealInput(n, 0), RealInput(n, 3, n.Flag("transB") ? 0 : 1),
                                      RealBias(n, 6, n.Float("alpha", 1))});
  return n.Has(7) ? ReturnQuantized(n, y, 7, n.Stored(0).type()) : n.Return(y);
}

/// "Add" for "com.microsoft.QLinearAdd".
std::string_view FloatOperator(const Node& n) {
  return n.name().substr(n.name().find(kQLinear) + kQLinear.size());
}

Status LowerQLinearUnary(Node& n) {
  const bool last = n.Flag("channels_last");
  const Value x = RealInput(n, 0);
  const Value y = n.Delegate(FloatOperator(n), {last ? MoveAxis(x, -1, 1) : x});
  return ReturnQuantized(n, last ? MoveAxis(y, 1, -1) : y, 3, n.Stored(0).type());
}

Status LowerQLinearSoftmax(Node& n) {
  const Value x = RealInput(n, 0);
  const int64_t axis = n.Int("axis", -1);
  const Value y = n.RequiredInt("opset") >= 13 || axis == -1
                      ? Softmax(kSoftmax, x, axis)
                      : Reshape(Softmax(kSoftmax, n.Delegate("Flatten", {x}), 1), ShapeOf(x));
  return ReturnQuantized(n, y, 3, n.Stored(0).type());
}

Status LowerQLinearBinary(Node& n) {
  const Value y = n.Delegate(FloatOperator(n), {RealInput(n, 0), RealInput(n, 3)});
  return ReturnQuantized(n, y, 6, n.Stored(0).type());
}

Status LowerQLinearConcat(Node& n) {
  std::vector<Value> parts{RealInput(n, 2)};
  for (size_t index = 5; index < n.input_count(); index += 3) parts.push_back(RealInput(n, index));
  return ReturnQuantized(n, n.Delegate("Concat", parts), 0, n.Stored(2).type());
}

Value MatMulInteger(Value a, Value b, Value a_zero_point, Value b_zero_point) {
  return Emit(kMatMulInteger, {a, b, a_zero_point, b_zero_point},
              {kTensorInt32, ProductShape(a, b)});
}

Status LowerMatMulInteger(Node& n) {
  return n.Return(MatMulInteger(n.In(0), n.In(1), n.Optional(2, n.In(0).type()),
                                n.Optional(3, n.In(1).type())));
}

Status ReturnScaled(Node& n, Value sums, Value scale, size_t bias) {
  const Value y = Cast(sums, scale.type()) * scale;
  return n.Return(n.Has(bias) ? y + n.In(bias) : y);
}

Status LowerMatMulIntegerToFloat(Node& n) {
  const Value sums =
      MatMulInteger(n.In(0), n.In(1), n.Optional(4, n.In(0).type()), n.Optional(5, n.In(1).type()));
  return ReturnScaled(n, sums, n.In(2) * n.In(3), 6);
}

Status LowerDynamicQuantizeMatMul(Node& n) {
  const std::vector<Value> a = DynamicQuantize(n.In(0));
  const Value sums = MatMulInteger(a[0], n.In(1), a[2], n.Optional(3, n.In(1).type()));
  return ReturnScaled(n, sums, a[1] * n.In(2), 4);
}

constexpr Operator kQuantizedOperators[] = {
    {"DequantizeLinear", LowerDequantizeLinear, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", LowerDynamicQuantizeLinear},
    {"MatMulInteger", LowerMatMulInteger},
    {"QLinearConv", LowerQLinearConv, "auto_pad dilations group kernel_shape pads strides"},
    {"QLinearMatMul", LowerQLinearMatMul},
    {"QuantizeLinear", LowerQuantizeLinear, "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", LowerDequantizeLinear, "axis"},
    {"com.microsoft.DynamicQuantizeMatMul", LowerDynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", LowerMatMulIntegerToFloat},
    {"com.microsoft.QGemm", LowerQGemm, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", LowerQLinearBinary},
    {"com.microsoft.QLinearAveragePool", LowerQLinearUnary,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", LowerQLinearConcat, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", LowerQLinearUnary, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", LowerQLinearUnary, "alpha"},
    {"com.microsoft.QLinearMul", LowerQLinearBinary},
    {"com.microsoft.QLinearSigmoid", LowerQLinearUnary},
    {"com.microsoft.QLinearSoftmax", LowerQLinearSoftmax, "axis opset"},
    {"com.microsoft.QuantizeLinear", LowerQuantizeLinear, "axis"},
};

}  // namespace

std::span<const Operator> QuantizedOperators() { return kQuantizedOperators; }

}  // namespace nnd::onnx
