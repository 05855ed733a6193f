// Operators that work element by element.
#include <cmath>

#include "client_lib/importers/onnx/scope.h"

namespace nnd::onnx {
namespace {

/// Input `index`. Before opset 7, the second one's axes may start at a given one of the first's.
Value Aligned(const Node& n, size_t index) {
  const Value x = n.In(index);
  if (index != 1 || !n.Flag("broadcast") || n.Find("axis") == nullptr) return x;
  const Value ones = Dims(n.In(0), n.Int("axis", 0)) * 0 + 1;
  const Value none = Omitted(n.g(), kTensorInt64);
  const Value shape = ShapeOf(x);
  return Reshape(x, Concat({shape, Slice(ones, Dim(shape, 0), Dim(ones, 0), none, none)}));
}

Status LowerUnary(Node& n) {
  return n.Return(Cast(Unary(n.type(), Widen(n.In(0))), n.In(0).type()));
}

Status LowerFunction(Node& n) {
  return n.Return(Cast(Unary(n.type(), AsFloat(n.In(0))), n.In(0).type()));
}

Status LowerBinary(Node& n) { return n.Return(Binary(n.type(), n.In(0), Aligned(n, 1))); }

/// Before opset 7 there is one slope, or one for each channel.
Status LowerPrelu(Node& n) {
  const Value x = n.In(0);
  const bool by_channel = n.opset() < 7 && n.In(1).rank() <= 1 && x.rank() != 0;
  return n.Return(Binary(kPrelu, x, by_channel ? AlongChannels(n.In(1), x) : n.In(1)));
}

/// Any number of inputs.
Status LowerArithmetic(Node& n) {
  Value result = Widen(n.In(0));
  for (size_t index = 1; index < n.input_count(); ++index) {
    result = Binary(n.type(), result, Widen(Aligned(n, index)));
  }
  return n.Return(Cast(result, n.In(0).type()));
}

Status LowerMean(Node& n) {
  NND_TRY(LowerArithmetic(n));
  return n.Return(Binary(kDiv, n.outputs()[0], static_cast<double>(n.input_count())));
}

Status LowerDiv(Node& n) { return n.Return(n.In(0) / Aligned(n, 1)); }

Status LowerMod(Node& n) {
  return n.Return(Binary(kMod, n.In(0), n.In(1), {BoolParameter(n.g(), !n.Flag("fmod"))}));
}

/// The narrowest type in which neither the base nor the exponent loses anything.
OperandType PowerType(Value x, Value y) {
  if (x.type() == y.type() && ElementBytes(x.type()) > 2) return x.type();
  if (!IsFloat(x.type()) && !IsFloat(y.type())) return kTensorInt64;
  const bool small = y.number() && !IsFloat(y.type()) && std::abs(*y.number()) <= 0x1p24;
  const auto single = [](Value v) { return v.type() == kTensorFloat32 || IsNarrow(v.type()); };
  return single(x) && (small || single(y)) ? kTensorFloat32 : kTensorFloat64;
}

Status LowerPow(Node& n) {
  const Value x = n.In(0);
  const Value y = Aligned(n, 1);
  if (y.number() == 2 && (y.rank() == 0 || (y.rank() > 0 && y.rank() <= x.rank()))) {
    return n.Return(x * x);
  }
  const OperandType type = PowerType(x, y);
  const Value power = Cast(Binary(kPow, Cast(x, type), Cast(y, type)), x.type());
  if (y.type() == kTensorInt64 && type == kTensorFloat64) {
    // Every float64 past 2^53 is even, so the sign comes from the exponent's last bit.
    const Value odd = Binary(kEqual, Binary(kBitwiseAnd, y, 1), 1);
    const Value flips = Binary(kLogicalAnd, odd, Binary(kLess, x, 0));
    return n.Return(Select(flips, Unary(kNeg, Unary(kAbs, power)), power));
  }
  if (x.type() != kTensorInt64 || type == kTensorInt64) return n.Return(power);
  // Not even float64 holds every int64, so whole exponents are applied as integers.
  const Value whole = Cast(y, kTensorInt64);
  const Value is_whole = Binary(kEqual, Cast(whole, y.type()), y);
  return n.Return(Select(is_whole, Binary(kPow, x, whole), power));
}

Status LowerBitShift(Node& n) {
  const bool left = n.Choice("direction", {"RIGHT", "LEFT"}) == 1;
  return n.Return(Binary(left ? kShiftLeft : kShiftRight, n.In(0), n.In(1)));
}

Status LowerBitwiseNot(Node& n) { return n.Return(Binary(kBitwiseXor, n.In(0), -1)); }
Status LowerReciprocal(Node& n) { return n.Return(NumberLike(n.In(0), 1) / n.In(0)); }
Status LowerIsNan(Node& n) { return n.Return(Binary(kNotEqual, n.In(0), n.In(0))); }
Status LowerWhere(Node& n) { return n.Return(Select(n.In(0), n.In(1), n.In(2))); }
Status LowerIdentity(Node& n) { return n.Return(n.Stored(0)); }
Status LowerHasElement(Node& n) { return n.Return(Number(n.g(), kTensorBool8, n.Has(0) ? 1 : 0)); }
Status LowerCastLike(Node& n) { return n.Return(Cast(n.In(0), n.Stored(1).type())); }

Status LowerCast(Node& n) {
  const auto to = static_cast<DataType>(n.RequiredInt("to"));
  if (to == DataType::kNotATensor) return BadData("it names no element type");
  if (to == DataType::kFloat) return n.Return(n.scope().CastToFloat(n.In(0)));
  const Value x = to == DataType::kFloat16 ? Cast(n.In(0), kTensorFloat16) : n.In(0);
  return n.Return(Cast(x, n.Type("to", kTensorFloat32)));
}

Status LowerIsInf(Node& n) {
  // Nothing equals NaN.
  const auto equals = [&](std::string_view attribute, double value) {
    return Binary(kEqual, n.In(0), n.Flag(attribute, true) ? value : NAN);
  };
  return n.Return(Binary(kLogicalOr, equals("detect_negative", -INFINITY),
                         equals("detect_positive", INFINITY)));
}

Status LowerDropout(Node& n) {
  if ((n.Has(2) && n.In(2).number() != 0) || !n.Flag("is_test", n.opset() >= 7)) {
    return Unsupported("in training mode");
  }
  const Value kept = Number(n.g(), n.opset() < 10 ? n.In(0).type() : kTensorBool8, 1);
  return n.ReturnAll({n.Stored(0), BroadcastTo(kept, ShapeOf(n.In(0)))});
}

Status LowerClip(Node& n) {
  Value x = n.In(0);
  const auto bound = [&](size_t index, std::string_view attribute) -> std::optional<Value> {
    if (n.Has(index)) return n.In(index);
    if (n.Find(attribute) == nullptr) return {};
    return NumberLike(x, n.Float(attribute, 0));
  };
  const auto low = bound(1, "min");
  const auto high = bound(2, "max");
  if (low && high && low->number() == 0 && high->number() == 6) return n.Return(Unary(kRelu6, x));
  if (low && high && low->number() == -1 && high->number() == 1) return n.Return(Unary(kRelu1, x));
  if (low) x = low->number() == 0 ? Unary(kRelu, x) : Binary(kMaximum, x, *low);
  return n.Return(high ? Binary(kMinimum, x, *high) : x);
}

Status LowerLeakyRelu(Node& n) {
  return n.Return(Binary(kPrelu, n.In(0), n.Float("alpha", 0.01F)));
}

Value Elu(Value x, float alpha) {
  return Emit(kElu, {x, FloatParameter(x.emitter(), alpha, x.type())}, x.Like());
}

Status LowerElu(Node& n) { return n.Return(Elu(n.In(0), n.Float("alpha", 1))); }

Status LowerSelu(Node& n) {
  const bool first = n.opset() < 6;
  return n.Return(Elu(n.In(0), n.Float("alpha", first ? 1.6732F : 1.6732632F)) *
                  n.Float("gamma", first ? 1.0507F : 1.0507010F));
}

Status LowerCelu(Node& n) {
  const float alpha = n.Float("alpha", 1);
  const Value x = n.In(0);
  const Value below = n.Delegate("Expm1", {Binary(kDiv, x, alpha)}) * alpha;
  return n.Return(Unary(kRelu, x) + Binary(kMinimum, below, 0));
}

Status LowerHardSigmoid(Node& n) {
  const Value line = n.In(0) * n.Float("alpha", 0.2F) + n.Float("beta", 0.5F);
  return n.Return(Binary(kMinimum, Unary(kRelu, line), 1));
}

Status LowerThresholdedRelu(Node& n) {
  const Value x = n.In(0);
  return n.Return(Select(Binary(kGreater, x, n.Float("alpha", 1)), x, NumberLike(x, 0)));
}

Status LowerShrink(Node& n) {
  const Value real = AsFloat(n.In(0));
  const float limit = n.Float("lambd", 0.5F);
  const float bias = n.Float("bias", 0);
  const bool whole = !IsFloat(n.In(0).type()) && bias == std::floor(bias);
  const Value x = whole ? Cast(n.In(0), kTensorInt64) : real;
  const Value above = Select(Binary(kGreater, real, limit), x + -bias, NumberLike(x, 0));
  return n.Return(Cast(Select(Binary(kLess, real, -limit), x + bias, above), n.In(0).type()));
}

Status LowerLog1p(Node& n) {
  const Value x = n.In(0);
  const Value sum = x + 1;
  // The last factor undoes the rounding of the sum.
  const Value y = Unary(kLog, sum) * (x / (sum + -1));
  const Value unchanged = Binary(kLogicalOr, Binary(kEqual, sum, 1), Binary(kEqual, x, INFINITY));
  return n.Return(Select(unchanged, x, y));
}

Status LowerExpm1(Node& n) {
  const Value x = n.In(0);
  const Value power = Unary(kExp, x);
  const Value near_zero = Unary(kSinh, x) * (power / (power + 1) * 2);
  return n.Return(Select(Binary(kLess, Unary(kAbs, x), 1), near_zero, power + -1));
}

Status LowerSoftsign(Node& n) { return n.Return(n.In(0) / (Unary(kAbs, n.In(0)) + 1)); }
Status LowerMish(Node& n) { return n.Return(n.In(0) * Unary(kTanh, Unary(kSoftplus, n.In(0)))); }

Value Swish(Value x, float alpha) { return x * Unary(kLogistic, x * alpha); }
Value Gelu(Value x, bool by_tanh) {
  return Emit(kGelu, {x, BoolParameter(x.emitter(), by_tanh)}, x.Like());
}

/// The gated forms multiply by their second input.
Status ReturnGated(Node& n, Value gate) { return n.Return(n.Has(1) ? gate * n.In(1) : gate); }

Status LowerSwish(Node& n) { return ReturnGated(n, Swish(n.In(0), n.Float("alpha", 1))); }
Status LowerQuickGelu(Node& n) { return n.Return(Swish(n.In(0), n.Float("alpha", 1.702F))); }

Status LowerGelu(Node& n) {
  return ReturnGated(n, Gelu(n.In(0), n.Choice("approximate", {"none", "tanh"}) == 1));
}

Status LowerBiasGelu(Node& n) {
  return n.Return(Gelu(n.Has(1) ? n.In(0) + n.In(1) : n.In(0), n.name().ends_with("FastGelu")));
}

constexpr std::string_view kBroadcast = "axis broadcast";

constexpr Operator kElementwiseOperators[] = {
    {"Abs", LowerUnary, "", kAbs},
    {"Acos", LowerFunction, "", kAcos},
    {"Acosh", LowerFunction, "", kAcosh},
    {"Add", LowerArithmetic, kBroadcast, kAdd},
    {"And", LowerBinary, kBroadcast, kLogicalAnd},
    {"Asin", LowerFunction, "", kAsin},
    {"Asinh", LowerFunction, "", kAsinh},
    {"Atan", LowerFunction, "", kAtan},
    {"Atanh", LowerFunction, "", kAtanh},
    {"BitShift", LowerBitShift, "direction"},
    {"BitwiseAnd", LowerBinary, "", kBitwiseAnd},
    {"BitwiseNot", LowerBitwiseNot},
    {"BitwiseOr", LowerBinary, "", kBitwiseOr},
    {"BitwiseXor", LowerBinary, "", kBitwiseXor},
    {"Cast", LowerCast, "to saturate round_mode"},
    {"CastLike", LowerCastLike, "saturate round_mode"},
    {"Ceil", LowerFunction, "", kCeil},
    {"Celu", LowerCelu, "alpha"},
    {"Clip", LowerClip, "min max"},
    {"Cos", LowerFunction, "", kCos},
    {"Cosh", LowerFunction, "", kCosh},
    {"Div", LowerDiv, kBroadcast},
    {"Dropout", LowerDropout, "is_test ratio seed"},
    {"Elu", LowerElu, "alpha"},
    {"Equal", LowerBinary, kBroadcast, kEqual},
    {"Erf", LowerFunction, "", kErf},
    {"Exp", LowerFunction, "", kExp},
    {"Expm1", LowerExpm1},
    {"Floor", LowerFunction, "", kFloor},
    {"GeGLU", LowerGelu, "approximate"},
    {"Gelu", LowerGelu, "approximate"},
    {"Greater", LowerBinary, kBroadcast, kGreater},
    {"GreaterOrEqual", LowerBinary, "", kGreaterEqual},
    {"HardSigmoid", LowerHardSigmoid, "alpha beta"},
    {"HardSwish", LowerFunction, "", kHardSwish},
    {"Identity", LowerIdentity},
    {"IsInf", LowerIsInf, "detect_negative detect_positive"},
    {"IsNaN", LowerIsNan},
    {"LeakyRelu", LowerLeakyRelu, "alpha"},
    {"Less", LowerBinary, kBroadcast, kLess},
    {"LessOrEqual", LowerBinary, "", kLessEqual},
    {"Log", LowerFunction, "", kLog},
    {"Log1p", LowerLog1p},
    {"Max", LowerArithmetic, "", kMaximum},
    {"Mean", LowerMean, "", kAdd},
    {"Min", LowerArithmetic, "", kMinimum},
    {"Mish", LowerMish},
    {"Mod", LowerMod, "fmod"},
    {"Mul", LowerArithmetic, kBroadcast, kMul},
    {"Neg", LowerUnary, "", kNeg},
    {"Not", LowerUnary, "", kLogicalNot},
    {"OptionalGetElement", LowerIdentity},
    {"OptionalHasElement", LowerHasElement},
    {"Or", LowerBinary, kBroadcast, kLogicalOr},
    {"Pow", LowerPow, kBroadcast},
    {"PRelu", LowerPrelu},
    {"Reciprocal", LowerReciprocal},
    {"Relu", LowerUnary, "", kRelu},
    {"Round", LowerFunction, "", kRound},
    {"Selu", LowerSelu, "alpha gamma"},
    {"Shrink", LowerShrink, "bias lambd"},
    {"Sigmoid", LowerFunction, "", kLogistic},
    {"Sign", LowerUnary, "", kSign},
    {"Sin", LowerFunction, "", kSin},
    {"Sinh", LowerFunction, "", kSinh},
    {"Softplus", LowerFunction, "", kSoftplus},
    {"Softsign", LowerSoftsign},
    {"Sqrt", LowerFunction, "", kSqrt},
    {"Sub", LowerArithmetic, kBroadcast, kSub},
    {"Sum", LowerArithmetic, "", kAdd},
    {"SwiGLU", LowerSwish, "alpha"},
    {"Swish", LowerSwish, "alpha"},
    {"Tan", LowerFunction, "", kTan},
    {"Tanh", LowerFunction, "", kTanh},
    {"ThresholdedRelu", LowerThresholdedRelu, "alpha"},
    {"Where", LowerWhere},
    {"Xor", LowerBinary, kBroadcast, kNotEqual},
    {"com.microsoft.BiasGelu", LowerBiasGelu},
    {"com.microsoft.FastGelu", LowerBiasGelu},
    {"com.microsoft.Gelu", LowerGelu},
    {"com.microsoft.QuickGelu", LowerQuickGelu, "alpha"},
};

}  // namespace

std::span<const Operator> ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace nnd::onnx
