// Elementary functions of vectors. Unless one says otherwise, its relative error is below 1e-6,
// and it treats NaN and infinities as the C library does. functions_test.cc holds them to that.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector.h"

namespace nnd::tuned {
namespace {

inline constexpr float kInfinity = __builtin_inff();
/// ln 2 in two parts; the first has so few bits that its multiples are exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

/// Coefficients come lowest power first.
template <typename... Rest>
NND_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return Polynomial(x, rest...) * x + first;
  }
}

/// e^x = (1 + fraction) * 2 * half_power. Halving the power lets it reach 2^128.
struct ExpParts {
  Floats fraction;
  Floats half_power;
};

/// Its exponential is near the least normal number.
inline constexpr float kLeastExponent = -86.5F;

/// Requires: x is in [kLeastExponent, 89] or NaN.
NND_INLINE ExpParts SplitExp(Floats x) {
  // Adding this leaves the rounded quotient, biased as an exponent, in the low bits.
  constexpr float kShift = 0x1.8p23F + 126;
  const Floats shifted = x * 1.44269504F + kShift;
  const Floats n = shifted - kShift;
  const Floats r = (x - n * kLn2High) - n * kLn2Low;
  const Floats tail =
      Polynomial(r, 0.49999994F, 0.166665211F, 4.16683890e-2F, 8.36871006e-3F, 1.38146128e-3F);
  return {r + r * r * tail, Bits<Floats>(Bits<Vector<uint32_t>>(shifted) << 23)};
}

/// Requires: x is not below kLeastExponent.
NND_INLINE Floats NormalExp(Floats x) {
  const ExpParts parts = SplitExp(Min(x, Splat(89)));
  return (parts.fraction * 2.0F + 2.0F) * parts.half_power;
}

NND_INLINE Floats Exp(Floats x) {
  const Ints small = x < Splat(kLeastExponent);
  if (__builtin_expect(!Any(small), 1)) return NormalExp(x);
  // e^(x + 32) e^-32. A product that underflows is slow, so one that would round to 0 is avoided.
  const Floats vanishing = Splat(-104);
  const Floats factor = x < vanishing ? Floats{} : Splat(1.26641655e-14F);
  return NormalExp(small ? Max(x, vanishing) + 32.0F : x) * (small ? factor : Splat(1));
}

/// Results below 3e-38 are 0: subnormal numbers slow some processors a hundredfold.
/// Requires: x is not positive.
NND_INLINE Floats ExpOfNegative(Floats x) {
  const Floats lowest = Splat(kLeastExponent);
  const ExpParts parts = SplitExp(Max(x, lowest));
  const Floats power = parts.half_power + parts.half_power;
  return x < lowest ? Floats{} : parts.fraction * power + power;
}

/// Requires: |x| is at most 20, or NaN.
NND_INLINE Floats ExpMinusOne(Floats x) {
  const ExpParts parts = SplitExp(x);
  const Floats power = parts.half_power * 2.0F;
  return parts.fraction * power + (power - 1.0F);
}

/// Results below 3e-39 are 0.
NND_INLINE Floats Logistic(Floats x) {
  return 1.0F / (1.0F + NormalExp(Max(-x, Splat(kLeastExponent))));
}

NND_INLINE Floats Tanh(Floats x) {
  const Floats rise = ExpMinusOne(2.0F * Clamp(x, Splat(-10), Splat(10)));
  return rise / (rise + 2.0F);
}

NND_INLINE Floats Elu(Floats x, float alpha) {
  return x < Floats{} ? alpha * ExpMinusOne(Clamp(x, Splat(-20), Floats{})) : x;
}

/// max(x, 0) + ln(1 + p) with p = e^-|x|. The logarithm is 2 atanh(p / (2 + p)), since 1 + p would
/// round a small p away.
NND_INLINE Floats Softplus(Floats x) {
  const Floats power = Exp(-Abs(Min(x, Splat(20))));
  const Floats u = power / (1.0F + 0.5F * power);
  return Max(x, Floats{}) + u * Polynomial(u * u, 1.0F, 1.0F / 12, 1.0F / 80, 1.0F / 448,
                                           1.0F / 2304, 1.0F / 11264, 1.0F / 53248);
}

/// ln x = exponent * ln 2 + rest, with a whole exponent.
struct LogParts {
  Floats exponent;
  Floats rest;
};

/// Finite for any x, and meaningful for a positive and finite one.
NND_INLINE LogParts SplitLog(Floats x) {
  constexpr int32_t kSqrtHalfBits = 0x3f3504f3;
  const auto subnormal = x < Splat(0x1p-126F);
  const Ints bits = (Bits<Ints>(subnormal ? x * 0x1p24F : x) & INT32_MAX) - kSqrtHalfBits;
  const Floats mantissa = Bits<Floats>((bits & 0x7fffff) + kSqrtHalfBits);
  // ln m = 2 atanh((m - 1) / (m + 1)), whose series is short for m within sqrt 2 of 1.
  const Floats s = (mantissa - 1.0F) / (mantissa + 1.0F);
  return {ToFloats(bits >> 23) - (subnormal ? Splat(24) : Floats{}),
          s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9)};
}

NND_INLINE Floats Log(Floats x) {
  const LogParts parts = SplitLog(x);
  Floats result = (parts.rest + parts.exponent * kLn2Low) + parts.exponent * kLn2High;
  result = x < Splat(kInfinity) ? result : x;
  result = x == Floats{} ? Splat(-kInfinity) : result;
  return x < Floats{} ? Splat(__builtin_nanf("")) : result;
}

/// x^0.5, which differs from the square root at -0 and at minus infinity.
NND_INLINE Floats HalfPower(Floats x) { return Sqrt(x == Splat(-kInfinity) ? -x : x + 0.0F); }

/// Requires: 0 < |power| < 1.
NND_INLINE Floats FractionalPower(Floats x, float power) {
  const LogParts parts = SplitLog(x);
  // The power's first bits times the exponent are exact, so the whole part of that comes off clean.
  const auto high = Bits<float>(Bits<int32_t>(power) & ~0xfff);
  const Floats whole = RoundEven(parts.exponent * high);
  const Floats fraction = (parts.exponent * high - whole) + parts.exponent * (power - high);
  const auto two_to = [](Ints n) NND_INLINE_LAMBDA { return Bits<Floats>((n + 127) << 23); };
  const Ints half = ToInts(whole) >> 1;
  Floats result = NormalExp(fraction * 0.693147181F + parts.rest * power) * two_to(half) *
                  two_to(ToInts(whole) - half);
  result = x > Floats{} ? result : Splat(__builtin_nanf(""));
  result = x == Floats{} ? Splat(power > 0 ? 0 : kInfinity) : result;
  return Abs(x) == Splat(kInfinity) ? Splat(power > 0 ? kInfinity : 0) : result;
}

/// A minimax fit of a rational function, up to where the result rounds to 1. Its bias is below
/// the rounding error, since a bias adds up over a transformer's layer.
NND_INLINE Floats Erf(Floats x) {
  const Floats square = x * x;
  const Floats ratio = Polynomial(square, 1.12837911F, 0.19040741F, 0.0527488515F, 3.76565871e-3F,
                                  2.84883921e-4F, 2.05008314e-6F) /
                       Polynomial(square, 1.0F, 0.502076924F, 0.114109501F, 0.0149692995F,
                                  1.1625461e-3F, 3.80917372e-5F);
  return WithSignOf(x, Abs(x) > Splat(3.92F) ? Splat(1) : Min(Abs(x) * ratio, Splat(1)));
}

/// Within 1e-6 + 4e-8 x^2, which is what rounding the square costs. The normal distribution's tail
/// is e^(-x^2 / 2) times a minimax fit, since 1 + erf would cancel.
NND_INLINE Floats Gelu(Floats x) {
  const Floats t = 1.0F / (1.0F + 0.3F * Abs(x));
  const Floats tail = t * ExpOfNegative(x * x * -0.5F) *
                      Polynomial(t, 0.119625166F, 0.120816888F, 0.0995230545F, 0.129843575F,
                                 -0.0560964313F, 0.20896547F, -0.158714288F, 0.0360365055F);
  return x * (x < Floats{} ? tail : 1.0F - tail);
}

/// Within 1e-6 + 2e-7 x^2, for a like reason.
NND_INLINE Floats TanhGelu(Floats x) {
  return x * Logistic(x * Polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
}

NND_INLINE Floats ErfGelu(Floats x) { return x * (Erf(x * 0.707106781F) * 0.5F + 0.5F); }

/// 0 where the logistic function is.
NND_INLINE Floats Swish(Floats x, float beta) {
  return x / (1.0F + NormalExp(Max(x * -beta, Splat(kLeastExponent))));
}

/// The sine of x plus `kQuarters` right angles. Multiples of pi come off in double precision, which
/// leaves a result near 0 its digits.
template <int kQuarters>
NND_INLINE Floats Sine(Floats x) {
  using Doubles = Vector<double, kLanes>;
  // The first part has so few bits that its multiples are exact.
  constexpr double kPiHigh = 0x1.921fb54p1;
  constexpr double kPiLow = 0x1.10b4611a62633p-29;
  if (__builtin_expect(Any(Abs(x) > Splat(0x1p20F)), 0)) {
    for (int lane = 0; lane < kLanes; ++lane) {
      x[lane] = kQuarters == 0 ? __builtin_sinf(x[lane]) : __builtin_cosf(x[lane]);
    }
    return x;
  }
  const Floats whole = RoundEven(x * 0.318309886F + 0.5F * kQuarters);
  const auto turns = __builtin_convertvector(whole - 0.5F * kQuarters, Doubles);
  const auto rest = __builtin_convertvector(
      (__builtin_convertvector(x, Doubles) - turns * kPiHigh) - turns * kPiLow, Floats);
  const Floats sine = rest * Polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040,
                                        1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800.0F);
  return Bits<Floats>(Bits<Words>(sine) ^ Bits<Words>(whole + 0x1.8p23F) << 31);
}

/// The series is summed about 0, 1 or infinity, whichever is nearest in angle.
NND_INLINE Floats Atan(Floats x) {
  const Floats size = Abs(x);
  const Ints steep = size > Splat(2.41421356F);
  const Ints middle = size > Splat(0.414213562F);
  const Floats t = (steep    ? Splat(-1)
                    : middle ? size - 1.0F
                             : size) /
                   (steep    ? size
                    : middle ? size + 1.0F
                             : Splat(1));
  const Floats base = steep ? Splat(1.57079633F) : middle ? Splat(0.785398163F) : Floats{};
  return WithSignOf(x, base + t * Polynomial(t * t, 1.0F, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9,
                                             -1.0F / 11, 1.0F / 13, -1.0F / 15));
}

/// To the nearest integer, and ties away from zero. Requires: |x| < 2^23.
NND_INLINE Ints RoundAway(Floats x) { return ToInts(x + WithSignOf(x, Splat(0.49999997F))); }

}  // namespace
}  // namespace nnd::tuned
