#include <algorithm>
#include <cmath>
#include <functional>

#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/visit.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

LoopNest NestOf(const KernelContext& op) {
  const Shape& shape = op.output(0).shape;
  return LoopNest::Broadcasting(shape, {shape, op.input(0).shape, op.input(1).shape});
}

/// Rounds towards zero. Requires: `b != 0`.
int64_t Quotient(int64_t a, int64_t b) { return b == -1 ? WideSub(0, a) : a / b; }

/// Has the sign of `a`.
int64_t Remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }
template <std::floating_point T>
T Remainder(T a, T b) {
  return std::fmod(a, b);
}

/// Has the sign of `b`.
template <typename T>
T Modulo(T a, T b) {
  const T remainder = Remainder(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

template <std::floating_point T>
T Divide(T a, T b) {
  return a / b;
}
int64_t Divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return Quotient(a, b) - (Remainder(a, b) != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <std::floating_point T>
T Power(T base, T exponent) {
  return std::pow(base, exponent);
}
int64_t Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (; exponent != 0; exponent /= 2, base = WideMul(base, base)) {
    if (exponent % 2 != 0) power = WideMul(power, base);
  }
  return power;
}

int64_t ShiftLeft(int64_t a, int64_t count) { return count < 0 || count > 63 ? 0 : a << count; }
int64_t ShiftRight(int64_t a, int64_t count) { return a >> (count < 0 || count > 63 ? 63 : count); }

bool RefusesZeroDivisor(const KernelContext& op) {
  if (op.type() != kDiv) return op.type() == kMod || op.type() == kTruncateDiv;
  const Operand& divisor = *op.input(1).operand;
  return divisor.type != OperandType::kTensorInt32 || divisor.lifetime == Lifetime::kConstant;
}

/// The operands of one operation, as the wide type T.
template <typename T>
struct Operands {
  LoopNest nest;
  T* out;
  const T* a;
  const T* b;

  template <typename Function>
  void Map(Function function) const {
    MapPairs(nest, out, a, b, function);
  }
};

template <std::floating_point T>
void ComputeOwn(OpType type, const Operands<T>& operands) {
  if (type == kAtan2) return operands.Map([](T a, T b) { return std::atan2(a, b); });
  operands.Map([](T a, T b) { return std::trunc(a / b); });
}

void ComputeOwn(OpType type, const Operands<int64_t>& operands) {
  switch (type) {
    case kBitwiseAnd: return operands.Map([](int64_t a, int64_t b) { return a & b; });
    case kBitwiseOr: return operands.Map([](int64_t a, int64_t b) { return a | b; });
    case kBitwiseXor: return operands.Map([](int64_t a, int64_t b) { return a ^ b; });
    case kShiftLeft: return operands.Map(ShiftLeft);
    case kShiftRight: return operands.Map(ShiftRight);
    default: return operands.Map(Quotient);
  }
}

template <typename T>
void Compute(OpType type, bool sign_of_divisor, const Operands<T>& operands) {
  switch (type) {
    case kAdd: return operands.Map([](T a, T b) { return WideAdd(a, b); });
    case kSub: return operands.Map([](T a, T b) { return WideSub(a, b); });
    case kMul: return operands.Map([](T a, T b) { return WideMul(a, b); });
    case kDiv: return operands.Map([](T a, T b) { return Divide(a, b); });
    case kPow: return operands.Map([](T a, T b) { return Power(a, b); });
    case kMaximum: return operands.Map([](T a, T b) { return WideMax(a, b); });
    case kMinimum: return operands.Map([](T a, T b) { return WideMin(a, b); });
    case kPrelu: return operands.Map([](T a, T b) { return a < 0 ? WideMul(a, b) : a; });
    case kMod:
      return operands.Map(
          [=](T a, T b) { return sign_of_divisor ? Modulo(a, b) : Remainder(a, b); });
    default: return ComputeOwn(type, operands);
  }
}

template <typename T>
Status RunWide(const KernelContext& op, Activation activation = Activation::kNone) {
  bool sign_of_divisor = false;
  if (op.type() == kMod) {
    NND_ASSIGN(sign_of_divisor, op.Bool(2));
  }
  NND_ASSIGN(const T* const a, WideInput<T>(op, 0));
  NND_ASSIGN(const T* const b, WideInput<T>(op, 1));
  NND_ASSIGN(T* const out, WideStorage<T>(op, op.output(0)));
  if constexpr (std::is_integral_v<T>) {
    if (RefusesZeroDivisor(op) &&
        std::any_of(b, b + op.input(1).elements(), Paced(std::logical_not()))) {
      return BadData("input 1 holds 0: an integer division by zero");
    }
  }
  Compute<T>(op.type(), sign_of_divisor, {NestOf(op), out, a, b});
  if constexpr (std::is_floating_point_v<T>) {
    if (activation != Activation::kNone) {
      const Range<T> range{FloatRange(activation).min, FloatRange(activation).max};
      EachPaced(std::span(out, op.output(0).elements()),
                [&](T& value) { value = range.Clamp(value); });
    }
  }
  StoreWide(out, op.output(0));
  return {};
}

/// ADD, SUB and MUL in TFLite's fixed-point arithmetic, so that whole models round as they do
/// there.
template <typename T>
void RunQuant8(const KernelContext& op, Activation activation) {
  const Tensor& a = op.input(0);
  const Tensor& b = op.input(1);
  const Tensor& out = op.output(0);
  const auto map = [&](double factor, auto combine) {
    MapPairs(NestOf(op), out.as<T>(), a.as<T>(), b.as<T>(),
             [combine, a_zero = a.zero_point(), b_zero = b.zero_point(), zero = out.zero_point(),
              multiplier = FixedPointMultiplier::From(factor / out.scale()),
              range = QuantizedRange(activation, out)](T x, T y) {
               return static_cast<T>(
                   Requantize(combine(x - a_zero, y - b_zero), multiplier, zero, range));
             });
  };
  if (op.type() == kMul) {
    return map(double{a.scale()} * b.scale(), [](int32_t x, int32_t y) { return x * y; });
  }
  // Both terms are brought to one scale, with 20 bits to spare below the point.
  constexpr int32_t kOne = 1 << 20;
  const double common = 2.0 * std::max(a.scale(), b.scale());
  const auto a_factor = FixedPointMultiplier::From(a.scale() / common);
  const auto b_factor = FixedPointMultiplier::From(b.scale() / common);
  map(common / kOne, [=, sign = op.type() == kSub ? -1 : 1](int32_t x, int32_t y) {
    return a_factor.Apply(x * kOne) + sign * b_factor.Apply(y * kOne);
  });
}

Status RunFused(const KernelContext& op) {
  NND_ASSIGN(const Activation activation, ParseActivation(op, 2));
  const OperandType type = op.input(0).type();
  if (kQuant8Tensors.contains(type) && op.type() != kDiv) {
    VisitQuant8(type, [&]<typename T>() { RunQuant8<T>(op, activation); });
    return {};
  }
  return VisitWide(type, [&]<typename T>() { return RunWide<T>(op, activation); });
}

Status RunUnfused(const KernelContext& op) {
  return VisitWide(op.input(0).type(), [&]<typename T>() { return RunWide<T>(op); });
}

Status RunUnscaled(const KernelContext& op) {
  return VisitWideStored(op.input(0).type(), [&]<typename T>() { return RunWide<T>(op); });
}

constexpr Kernel kArithmeticKernels[] = {
    {kAdd, RunFused},           {kSub, RunFused},           {kMul, RunFused},
    {kDiv, RunFused},           {kPow, RunUnfused},         {kMaximum, RunUnfused},
    {kMinimum, RunUnfused},     {kPrelu, RunUnfused},       {kTruncateDiv, RunUnscaled},
    {kMod, RunUnscaled},        {kAtan2, RunUnscaled},      {kBitwiseAnd, RunUnscaled},
    {kBitwiseOr, RunUnscaled},  {kBitwiseXor, RunUnscaled}, {kShiftLeft, RunUnscaled},
    {kShiftRight, RunUnscaled},
};

}  // namespace

std::span<const Kernel> ArithmeticKernels() { return kArithmeticKernels; }

}  // namespace nnd
