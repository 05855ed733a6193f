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

/// Requires: x is not positive.
NND_INLINE Floats ExpOfNegative(Floats x) {
  const Floats lowest = Splat(-86.5F);
  const ExpParts parts = SplitExp(Max(x, lowest));
  const Floats power = parts.half_power + parts.half_power;
  return x < lowest ? Floats{} : parts.fraction * power + power;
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

/// Within 3e-7 |x|.
NND_INLINE Floats Gelu(Floats x) { return x * (0.5F * Erf(x * 0.70710678F) + 0.5F); }

NND_INLINE Floats TanhGelu(Floats x) {
  return x * Logistic(x * Polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
}

/// To the nearest integer, and ties away from zero. Requires: |x| < 2^23.
NND_INLINE Ints RoundAway(Floats x) { return ToInts(x + WithSignOf(x, Splat(0.49999997F))); }

}  // namespace
}  // namespace nnd::tuned
