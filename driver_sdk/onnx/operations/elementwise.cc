// Functions of each element, arithmetic, comparisons and selection.
#include <algorithm>

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// The operator that means the same, where there is one.
std::string_view OperatorOf(OpType type) {
  static const std::map<OpType, std::string_view> kOperators = {{kAbs, "Abs"},
                                                                {kAcos, "Acos"},
                                                                {kAcosh, "Acosh"},
                                                                {kAdd, "Add"},
                                                                {kAsin, "Asin"},
                                                                {kAsinh, "Asinh"},
                                                                {kAtan, "Atan"},
                                                                {kAtanh, "Atanh"},
                                                                {kBitwiseAnd, "BitwiseAnd"},
                                                                {kBitwiseOr, "BitwiseOr"},
                                                                {kBitwiseXor, "BitwiseXor"},
                                                                {kCeil, "Ceil"},
                                                                {kCos, "Cos"},
                                                                {kCosh, "Cosh"},
                                                                {kDiv, "Div"},
                                                                {kEqual, "Equal"},
                                                                {kErf, "Erf"},
                                                                {kExp, "Exp"},
                                                                {kFloor, "Floor"},
                                                                {kGreater, "Greater"},
                                                                {kGreaterEqual, "GreaterOrEqual"},
                                                                {kHardSwish, "HardSwish"},
                                                                {kLess, "Less"},
                                                                {kLessEqual, "LessOrEqual"},
                                                                {kLog, "Log"},
                                                                {kLogicalAnd, "And"},
                                                                {kLogicalNot, "Not"},
                                                                {kLogicalOr, "Or"},
                                                                {kLogistic, "Sigmoid"},
                                                                {kMaximum, "Max"},
                                                                {kMinimum, "Min"},
                                                                {kMul, "Mul"},
                                                                {kNeg, "Neg"},
                                                                {kPow, "Pow"},
                                                                {kRound, "Round"},
                                                                {kSign, "Sign"},
                                                                {kSin, "Sin"},
                                                                {kSinh, "Sinh"},
                                                                {kSoftplus, "Softplus"},
                                                                {kSqrt, "Sqrt"},
                                                                {kSub, "Sub"},
                                                                {kTan, "Tan"},
                                                                {kTanh, "Tanh"}};
  return kOperators.at(type);
}

Result<Value> FunctionOf(const OpWriter& op, Draft& draft, Value x) {
  switch (op.type()) {
    case kRsqrt: return draft.Emit("Reciprocal", {draft.Emit("Sqrt", {x})});
    case kElu: {
      NND_ASSIGN(const float alpha, op.Float(1));
      return draft.Emit("Elu", {x}, {{"alpha", alpha}});
    }
    case kGelu: {
      NND_ASSIGN(const bool by_tanh, op.Bool(1));
      return draft.Emit("Gelu", {x}, {{"approximate", by_tanh ? "tanh" : "none"}});
    }
    default: return draft.Emit(OperatorOf(op.type()), {x});
  }
}

/// A quantized result is 0 where the function has no value, and QuantizeLinear leaves that open.
Value Defined(const OpWriter& op, Draft& draft, Value y) {
  if (!op.quantized()) return y;
  const bool negative = op.input(0).zero_point() > StoredRange(op.input(0).type()).min;
  const OpType type = op.type();
  const bool partial =
      type == kAcos || type == kAcosh || type == kAsin || type == kAtanh || type == kDiv ||
      (negative && (type == kLog || type == kPow || type == kRsqrt || type == kSqrt));
  return partial ? draft.Where(draft.Test("Equal", y, y), y, draft.Scalar(y.type, 0)) : y;
}

Status WriteFunctionOfEach(const OpWriter& op, Draft& draft) {
  const Layout layout = op.CommonLayout(1);
  NND_ASSIGN(const Value y, FunctionOf(op, draft, op.Real(0, layout)));
  return op.Set(Defined(op, draft, y), layout);
}

Status WriteActivation(const OpWriter& op, Draft& /*draft*/) {
  Activation activation = Activation::kRelu;
  if (op.type() != kRelu)
    activation = op.type() == kRelu1 ? Activation::kRelu1 : Activation::kRelu6;
  const Layout layout = op.CommonLayout(1);
  return op.Set(op.Real(0, layout), layout, activation);
}

/// A runtime may trap on the other integer divisions.
Status RequireSafeDivisor(const OpWriter& op) {
  const Result<Longs> values = op.Ints(1);
  const auto traps = [](int64_t value) { return value == 0 || value == -1; };
  if (values.ok() && std::ranges::none_of(*values, traps)) return {};
  return Unsupported("ONNX leaves integer division open, unless by constants other than 0 and -1");
}

Result<Value> IntegerDivision(const OpWriter& op, Draft& draft, Value a, Value b) {
  NND_TRY(RequireSafeDivisor(op));
  if (op.type() == kMod) {
    NND_ASSIGN(const bool like_divisor, op.Bool(2));
    if (like_divisor) return draft.Emit("Mod", {a, b});
  }
  const Value truncated = draft.Emit("Div", {a, b});
  if (op.type() == kTruncateDiv) return truncated;
  const Value rest = draft.Emit("Sub", {a, draft.Emit("Mul", {truncated, b})});
  if (op.type() == kMod) return rest;
  const Value signed_rest = draft.Emit("Mul", {rest, draft.Emit("Sign", {b})});
  const Value too_high = draft.Test("Less", signed_rest, draft.Scalar(a.type, 0));
  return draft.Emit("Sub", {truncated, draft.Cast(too_high, a.type)});
}

Result<Value> RealDivision(const OpWriter& op, Draft& draft, Value a, Value b) {
  if (op.type() == kDiv) return draft.Emit("Div", {a, b});
  if (op.quantized()) return Unsupported("ONNX leaves a division by 0 of these integers open");
  const Value zero = draft.Scalar(a.type, 0);
  if (op.type() == kTruncateDiv) {
    const Value q = draft.Emit("Div", {a, b});
    return draft.Where(draft.Test("Less", q, zero), draft.Emit("Ceil", {q}),
                       draft.Emit("Floor", {q}));
  }
  NND_ASSIGN(const bool like_divisor, op.Bool(2));
  const Value rest = draft.Emit("Mod", {a, b}, {{"fmod", 1}});
  if (!like_divisor) return rest;
  const Value differ = draft.Test("Less", draft.Emit("Mul", {rest, draft.Emit("Sign", {b})}), zero);
  return draft.Where(differ, draft.Emit("Add", {rest, b}), rest);
}

/// PRelu lets only the slope broadcast.
bool SlopeFits(const Shape& x, const Shape& slope) {
  if (!x.has_rank() || !slope.known() || slope.rank() > x.rank()) return false;
  return std::equal(slope.begin(), slope.end(), x.end() - slope.rank(),
                    [](int64_t own, int64_t other) { return own == 1 || own == other; });
}

Result<Value> ArithmeticOf(const OpWriter& op, Draft& draft, Value a, Value b) {
  switch (op.type()) {
    case kDiv:
    case kTruncateDiv:
    case kMod:
      return IsFloat(a.type) ? RealDivision(op, draft, a, b) : IntegerDivision(op, draft, a, b);
    case kPow:
      if (!IsFloat(a.type)) return Unsupported("ONNX leaves integer powers that overflow open");
      break;
    case kPrelu:
      if (IsFloat(a.type) && SlopeFits(op.input(0).shape, op.input(1).shape)) {
        return draft.Emit("PRelu", {a, b});
      }
      return draft.Where(draft.Test("Less", a, draft.Scalar(a.type, 0)), draft.Emit("Mul", {a, b}),
                         a);
    default: break;
  }
  return draft.Emit(OperatorOf(op.type()), {a, b});
}

Status WriteArithmetic(const OpWriter& op, Draft& draft) {
  Activation activation{};
  if (op.inputs().size() == 3 && op.type() != kMod) {
    NND_ASSIGN(activation, ParseActivation(op, 2));
  }
  const Layout layout = op.CommonLayout(2);
  const Value a = op.Real(0, layout);
  NND_ASSIGN(const Value y, ArithmeticOf(op, draft, a, op.Real(1, layout)));
  return op.Set(Defined(op, draft, y), layout, activation);
}

Status WriteBitwise(const OpWriter& op, Draft& draft) {
  return op.SetStored(draft.Emit(OperatorOf(op.type()), {op.Stored(0), op.Stored(1)}));
}

Status WriteComparison(const OpWriter& op, Draft& draft) {
  const Layout layout = op.CommonLayout(2);
  Value a = op.Real(0, layout);
  Value b = op.Real(1, layout);
  if (op.type() == kNotEqual) return op.Set(draft.Emit("Not", {draft.Test("Equal", a, b)}), layout);
  if (a.type == Element::kBool && op.type() != kEqual) {
    a = draft.Cast(a, Element::kInt32);
    b = draft.Cast(b, Element::kInt32);
  }
  return op.Set(draft.Test(OperatorOf(op.type()), a, b), layout);
}

Status WriteSelect(const OpWriter& op, Draft& draft) {
  const Layout layout = op.CommonLayout(3);
  const std::vector<Value> inputs{op.Real(0, layout), op.Real(1, layout), op.Real(2, layout)};
  return op.Set(draft.Where(inputs[0], inputs[1], inputs[2]), layout);
}

constexpr Writer kElementwiseWriters[] = {
    {kAbs, WriteFunctionOfEach},      {kAcos, WriteFunctionOfEach},
    {kAcosh, WriteFunctionOfEach},    {kAsin, WriteFunctionOfEach},
    {kAsinh, WriteFunctionOfEach},    {kAtan, WriteFunctionOfEach},
    {kAtanh, WriteFunctionOfEach},    {kCeil, WriteFunctionOfEach},
    {kCos, WriteFunctionOfEach},      {kCosh, WriteFunctionOfEach},
    {kElu, WriteFunctionOfEach},      {kErf, WriteFunctionOfEach},
    {kExp, WriteFunctionOfEach},      {kFloor, WriteFunctionOfEach},
    {kGelu, WriteFunctionOfEach},     {kHardSwish, WriteFunctionOfEach},
    {kLog, WriteFunctionOfEach},      {kLogicalNot, WriteFunctionOfEach},
    {kLogistic, WriteFunctionOfEach}, {kNeg, WriteFunctionOfEach},
    {kRelu, WriteActivation},         {kRelu1, WriteActivation},
    {kRelu6, WriteActivation},        {kRound, WriteFunctionOfEach},
    {kRsqrt, WriteFunctionOfEach},    {kSign, WriteFunctionOfEach},
    {kSin, WriteFunctionOfEach},      {kSinh, WriteFunctionOfEach},
    {kSoftplus, WriteFunctionOfEach}, {kSqrt, WriteFunctionOfEach},
    {kTan, WriteFunctionOfEach},      {kTanh, WriteFunctionOfEach},
    {kAdd, WriteArithmetic},          {kDiv, WriteArithmetic},
    {kLogicalAnd, WriteArithmetic},   {kLogicalOr, WriteArithmetic},
    {kMaximum, WriteArithmetic},      {kMinimum, WriteArithmetic},
    {kMod, WriteArithmetic},          {kMul, WriteArithmetic},
    {kPow, WriteArithmetic},          {kPrelu, WriteArithmetic},
    {kSub, WriteArithmetic},          {kTruncateDiv, WriteArithmetic},
    {kBitwiseAnd, WriteBitwise},      {kBitwiseOr, WriteBitwise},
    {kBitwiseXor, WriteBitwise},      {kEqual, WriteComparison},
    {kGreater, WriteComparison},      {kGreaterEqual, WriteComparison},
    {kLess, WriteComparison},         {kLessEqual, WriteComparison},
    {kNotEqual, WriteComparison},     {kSelect, WriteSelect},
};

}  // namespace

std::span<const Writer> ElementwiseWriters() { return kElementwiseWriters; }

}  // namespace nnd::onnx_writer
