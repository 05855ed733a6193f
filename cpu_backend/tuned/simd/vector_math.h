// Elementary functions of vectors. Unless one says otherwise, its relative error is below 1e-6,
// and it treats NaN and infinities as the C library does.
#pragma once

#include "cpu_backend/tuned/simd/vector.h"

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

/// Requires: x is in [-86.5, 89] or NaN.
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

/// Results below 3e-38 are 0: subnormal numbers slow some processors a hundredfold.
NND_INLINE Floats Exp(Floats x) {
  const Floats lowest = Splat(-86.5F);
  const ExpParts parts = SplitExp(Clamp(x, lowest, Splat(89)));
  return x < lowest ? Floats{} : (parts.fraction * 2.0F + 2.0F) * parts.half_power;
}

NND_INLINE Floats Logistic(Floats x) { return 1.0F / (1.0F + Exp(-x)); }

NND_INLINE Floats Tanh(Floats x) {
  const ExpParts parts = SplitExp(2.0F * Clamp(x, Splat(-10), Splat(10)));
  const Floats power = parts.half_power * 2.0F;
  const Floats exp_minus_one = parts.fraction * power + (power - 1.0F);
  return exp_minus_one / (exp_minus_one + 2.0F);
}

NND_INLINE Floats Log(Floats x) {
  constexpr int32_t kSqrtHalfBits = 0x3f3504f3;
  const auto subnormal = x < Splat(0x1p-126F);
  const Ints bits = (Bits<Ints>(subnormal ? x * 0x1p24F : x) & INT32_MAX) - kSqrtHalfBits;
  const Floats exponent = ToFloats(bits >> 23) - (subnormal ? Splat(24) : Floats{});
  const Floats mantissa = Bits<Floats>((bits & 0x7fffff) + kSqrtHalfBits);
  // ln m = 2 atanh((m - 1) / (m + 1)), whose series is short for m within sqrt 2 of 1.
  const Floats s = (mantissa - 1.0F) / (mantissa + 1.0F);
  Floats result = s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  result = (result + exponent * kLn2Low) + exponent * kLn2High;
  result = x < Splat(kInfinity) ? result : x;
  result = x == Floats{} ? Splat(-kInfinity) : result;
  return x < Floats{} ? Splat(__builtin_nanf("")) : result;
}

/// 1 - erf |x|, within 3e-7: Abramowitz and Stegun, 7.1.26.
NND_INLINE Floats ErfTail(Floats x) {
  const Floats t = 1.0F / (1.0F + 0.3275911F * Abs(x));
  return t * Polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         Exp(-x * x);
}

NND_INLINE Floats Erf(Floats x) {
  const Floats series =
      x * 1.12837917F * Polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216);
  return Abs(x) < Splat(0.4F) ? series : WithSignOf(x, 1.0F - ErfTail(x));
}

/// Within 2e-7 |x|.
NND_INLINE Floats Gelu(Floats x) {
  const Floats tail = 0.5F * ErfTail(x * 0.70710678F);
  return x * (x < Floats{} ? tail : 1.0F - tail);
}

NND_INLINE Floats TanhGelu(Floats x) {
  return x * Logistic(x * Polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
}

/// To the nearest integer, and ties away from zero. Requires: |x| < 2^23.
NND_INLINE Ints RoundAway(Floats x) { return ToInts(x + WithSignOf(x, Splat(0.49999997F))); }

}  // namespace
}  // namespace nnd::tuned
