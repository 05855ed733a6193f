// Changes of type and quantization.
#include <algorithm>
#include <cmath>

#include "client_lib/importers/tflite/node.h"
#include "client_lib/importers/tflite/tensors.h"
#include "core/base/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

Results CastTo(const Node& n) {
  const bool from_complex = n.tensor(0).type == TensorType::kComplex64;
  if (n.result().type == TensorType::kComplex64) {
    if (from_complex) return n.disguised(0);
    const Value real = Unsqueeze(Cast(n.in(0), kTensorFloat32), {-1});
    return Concat({real, BroadcastTo(NumberLike(real, 0), ShapeOf(real))}, -1);
  }
  const Value x = from_complex ? ComplexPart(n, 0) : n.in(0);
  // A float that is out of range has no defined result, so it need not wrap as integers do.
  return IsFloat(x.type()) ? Emit(kCast, {x}, n.out(x.shape())) : Cast(x, n.out(x.shape()).type);
}

Results Dequantize(const Node& n) {
  const Value x = n.real(0);
  return Cast(x, n.out(x.shape()).type);
}

/// The reader of constants has already done it.
Results Densify(const Node& n) { return n.in(0); }

/// `x`, an int64 tensor, limited to the range of `type`.
Value Saturated(Value x, OperandType type) {
  const double count = std::exp2(8 * ElementBytes(type));
  const double min = type == kTensorQuant8Asymm || type == kTensorQuant16Asymm ? 0 : -count / 2;
  return Binary(kMinimum, Binary(kMaximum, x, min), min + count - 1);
}

/// QUANTIZE to or from int32, whose values float32 cannot hold. As in LiteRT, the ratio of the
/// scales is a fraction of 31 bits and a shift.
Value RescaleIntegers(const Node& n) {
  const Quantization from = UniformQuantization(n.tensor(0));
  const Quantization to = UniformQuantization(n.result());
  const double ratio = double{from.scale} / to.scale;
  if (!(ratio > 0) || std::isinf(ratio) || n.tensor(0).scales.size() > 1 ||
      n.result().scales.size() > 1) {
    return n.g().Fail(BadData("it needs one scale above 0 on each side of an int32"));
  }
  int exponent = 0;
  const double fraction = std::frexp(std::clamp(ratio, 0x1p-32, 0x1p31), &exponent);
  const int shift = std::max(31 - exponent, 0);
  const double factor = std::round(std::ldexp(fraction, exponent + shift));

  const Value steps = Cast(n.in(0), kTensorInt64) + -static_cast<double>(from.zero_point);
  const Value product = Saturated(steps, kTensorInt32) * factor + std::ldexp(0.5, shift);
  const OperandType type = n.out(steps.shape()).type;
  return Cast(Saturated(Binary(kShiftRight, product, shift) + to.zero_point, type), type);
}

Results Quantize(const Node& n) {
  const Value x = n.in(0);
  const Declaration result = n.out(x.shape());
  if ((x.type() == kTensorInt32 && IsNarrow(result.type)) ||
      (IsNarrow(x.type()) && result.type == kTensorInt32)) {
    return RescaleIntegers(n);
  }
  if (HasForeignQuantization(n.tensor(0)) || HasForeignQuantization(n.result())) {
    return n.Requantized(n.real(0));
  }
  return Emit(kQuantize, {x}, result);
}

constexpr Operator kConversionOperators[] = {
    {.name = "CAST", .lower = CastTo, .disguises = true},
    {"DENSIFY", Densify},
    {"DEQUANTIZE", Dequantize},
    {"QUANTIZE", Quantize},
};

}  // namespace

std::span<const Operator> ConversionOperators() { return kConversionOperators; }

}  // namespace nnd::tflite
