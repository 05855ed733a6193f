// Functions of each element, arithmetic and comparisons.
#include <algorithm>
#include <cmath>

#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

/// Applies `type` to `a`, `b` and `parameters`, for the node's own type and scale.
Value Combine(const Node& n, OpType type, Value a, Value b, List<Value> parameters = {}) {
  const int64_t rank = std::min(a.rank(), b.rank()) < 0 ? kNoRank : std::max(a.rank(), b.rank());
  Values inputs{a, b};
  for (Value& input : inputs) {
    // NNAPI has no tensors of rank 0.
    if (input.constant() && input.rank() == 0 && rank > 0) input = Reshape(input, {1});
  }
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return Emit(type, inputs, n.out(rank));
}

Value Apply(const Node& n, OpType type, List<Value> parameters = {}) {
  Values inputs{n.in(0)};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return Emit(type, inputs, n.out(inputs[0].shape()));
}

Results Function(const Node& n) { return Apply(n, n.type()); }
Results Elu(const Node& n) { return Apply(n, kElu, {FloatParameter(n.g(), 1, n.in(0).type())}); }
Results Gelu(const Node& n) { return Apply(n, kGelu, {n.Bool(n.options().approximate)}); }
Results Square(const Node& n) { return Combine(n, kMul, n.in(0), n.in(0), {n.Int(0)}); }

Value Clamp(Value x, double min, double max) {
  return Binary(kMinimum, Binary(kMaximum, x, min), max);
}

Results UnitRelu(const Node& n) { return n.Requantized(Clamp(n.real(0), 0, 1)); }

Results LeakyRelu(const Node& n) {
  const Value x = n.in(0);
  const float alpha = n.options().alpha;
  if (alpha == 0) return Apply(n, kRelu);
  if (!IsNarrow(x.type())) return Combine(n, kPrelu, x, NumberLike(x, alpha));
  // The slope is one step of its own scale, up or down from the zero point.
  const int32_t zero_point = x.type() == kTensorQuant8Asymm ? 1 : 0;
  const Value step = NumberLike(x, zero_point + (alpha > 0 ? 1 : -1));
  return Combine(n, kPrelu, x, Reinterpret(step, std::abs(alpha), zero_point));
}

Results Pairwise(const Node& n) { return Combine(n, n.type(), n.in(0), n.in(1)); }

/// The quantized divisor of DIV, by way of an integer division that fails where it stands for zero.
Value NonzeroDivisor(const Node& n) {
  const Value b = n.in(1);
  const Value steps =
      n.dequantized() ? Cast(Unary(kSign, b), kTensorInt32) : Widen(b) + -b.Like().zero_point;
  const Value ones = steps / steps;
  if (n.dequantized()) return b * Cast(ones, b.type());
  return Emit(kCast, {Widen(b) * ones}, b.Like());
}

Results Arithmetic(const Node& n) {
  const Value a = n.in(0);
  if (ElementBytes(a.type()) <= 2 || IsFloat(a.type())) {
    const bool checked = n.type() == kDiv && (n.dequantized() || IsNarrow(n.in(1).type()));
    return Combine(n, n.type(), a, checked ? NonzeroDivisor(n) : n.in(1), {n.Activation()});
  }
  return n.Activated(n.type() == kDiv ? a / n.in(1) : Binary(n.type(), a, n.in(1)));
}

Results FloorDiv(const Node& n) {
  const Value a = n.in(0);
  const Value b = n.in(1);
  if (a.type() != b.type()) return n.Refuse("a mix of types");
  if (IsFloat(a.type())) {
    // In float32, a quotient just below a whole number would round up to it.
    return Cast(Unary(kFloor, Cast(a, kTensorFloat64) / Cast(b, kTensorFloat64)), a.type());
  }
  // NNAPI's DIV on int32 refuses a divisor of zero only if it is a constant.
  const OperandType type = b.constant() && a.type() != kTensorInt64 ? kTensorInt32 : kTensorInt64;
  return Cast(Binary(kDiv, Cast(a, type), Cast(b, type)), a.type());
}

Results FloorMod(const Node& n) {
  return Binary(kMod, Plain(n.in(0)), Plain(n.in(1)), {n.Bool(true)});
}

Results SquaredDifference(const Node& n) {
  // LiteRT ignores the scale of an int32.
  const Value difference =
      n.in(0).type() == kTensorInt32 ? n.in(0) - n.in(1) : n.real(0) - n.real(1);
  const Value square = difference * difference;
  return n.in(0).type() == kTensorFloat16 ? Cast(square, kTensorFloat16) : n.Requantized(square);
}

Results AddAll(const Node& n) {
  Value sum = n.in(0);
  for (size_t i = 1; i < n.input_count(); ++i) sum = sum + n.in(i);
  return sum;
}

/// SELECT's condition may be a vector along the first axis; SELECT_V2's broadcasts as usual.
Results SelectRows(const Node& n) {
  Value condition = n.in(0);
  const Value x = n.in(1);
  if (condition.rank() == 1 && x.rank() > 1) {
    condition = Unsqueeze(condition, AxisRange(1, x.rank()));
  }
  return Select(condition, x, n.in(2));
}

Results SelectElements(const Node& n) { return Select(n.in(0), n.in(1), n.in(2)); }

Results FakeQuantize(const Node& n) {
  const Options& options = n.options();
  if (options.bits < 2 || options.bits > 16 || !(options.min < options.max)) {
    return n.Refuse("an empty range, or not 2 to 16 bits");
  }
  // The range is nudged so that 0 is one of its steps.
  const auto steps = static_cast<float>((1 << options.bits) - 1);
  const float scale = (options.max - options.min) / steps;
  const float zero_point = std::round(std::clamp(-options.min / scale, 0.F, steps));
  const float min = -zero_point * scale;
  const Value level = (Clamp(n.in(0), min, (steps - zero_point) * scale) + -min) * (1 / scale);
  return Unary(kFloor, level + 0.5) * scale + min;
}

Results Bucketize(const Node& n) {
  // LiteRT, too, rounds an integer to float32 to compare it.
  const OperandType type = n.in(0).type() == kTensorFloat64 ? kTensorFloat64 : kTensorFloat32;
  const Value x = Unsqueeze(Cast(n.in(0), type), {-1});
  const Value passed =
      Binary(kGreaterEqual, x, Cast(Float32s(n.g(), n.options().boundaries), type));
  return Reduce(kReduceSum, Cast(passed, kTensorInt32), {-1}, false);
}

constexpr Operator kElementwiseOperators[] = {
    {"ABS", Real<Function>, kAbs},
    {"CEIL", Real<Function>, kCeil},
    {"COS", Real<Function>, kCos},
    {"EXP", Real<Function>, kExp},
    {"FLOOR", Real<Function>, kFloor},
    {"HARD_SWISH", Real<Function>, kHardSwish},
    {"LOG", Real<Function>, kLog},
    {"LOGICAL_NOT", Real<Function>, kLogicalNot},
    {"LOGISTIC", Real<Function>, kLogistic},
    {"NEG", Real<Function>, kNeg},
    {"RELU", Real<Function>, kRelu},
    {"RELU6", Real<Function>, kRelu6},
    {"RELU_N1_TO_1", Real<Function>, kRelu1},
    {"ROUND", Real<Function>, kRound},
    {"RSQRT", Real<Function>, kRsqrt},
    {"SIGN", Real<Function>, kSign},
    {"SIN", Real<Function>, kSin},
    {"SQRT", Real<Function>, kSqrt},
    {"TANH", Real<Function>, kTanh},
    {"ELU", Real<Elu>},
    {"GELU", Real<Gelu>},
    {"LEAKY_RELU", Real<LeakyRelu>},
    {"RELU_0_TO_1", UnitRelu},
    {"SQUARE", Real<Square>},
    {"ADD", Real<Arithmetic>, kAdd},
    {"DIV", Real<Arithmetic>, kDiv},
    {"MUL", Real<Arithmetic>, kMul},
    {"SUB", Real<Arithmetic>, kSub},
    {"ATAN2", Pairwise, kAtan2},
    {"BITWISE_XOR", Pairwise, kBitwiseXor},
    {"EQUAL", Pairwise, kEqual},
    {"GREATER", Pairwise, kGreater},
    {"GREATER_EQUAL", Pairwise, kGreaterEqual},
    {"LESS", Pairwise, kLess},
    {"LESS_EQUAL", Pairwise, kLessEqual},
    {"LOGICAL_AND", Pairwise, kLogicalAnd},
    {"LOGICAL_OR", Pairwise, kLogicalOr},
    {"MAXIMUM", Pairwise, kMaximum},
    {"MINIMUM", Pairwise, kMinimum},
    {"NOT_EQUAL", Pairwise, kNotEqual},
    {"POW", Pairwise, kPow},
    {"PRELU", Real<Pairwise>, kPrelu},
    {"RIGHT_SHIFT", Pairwise, kShiftRight},
    {"ADD_N", AddAll},
    {"FLOOR_DIV", FloorDiv},
    {"FLOOR_MOD", FloorMod},
    {"SQUARED_DIFFERENCE", SquaredDifference},
    {"SELECT", SelectRows},
    {"SELECT_V2", SelectElements},
    {"BUCKETIZE", Bucketize},
    {"FAKE_QUANT", FakeQuantize},
};

}  // namespace

std::span<const Operator> ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace nnd::tflite
