// Arithmetic on quantized values. Everything here saturates, and is defined for every input.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/ops/activation.h"

namespace nnd {

/// The value of the integer type T nearest to `value`, after dropping any fraction. NaN gives 0.
template <typename T, typename From>
constexpr T Saturate(From value) {
  constexpr T kMin = std::numeric_limits<T>::min();
  constexpr T kMax = std::numeric_limits<T>::max();
  if constexpr (std::is_floating_point_v<From>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(kMin)) return kMin;
    return value >= static_cast<From>(kMax) ? kMax : static_cast<T>(value);
  } else {
    return static_cast<T>(std::clamp<int64_t>(value, kMin, kMax));
  }
}

/// Rounds halves away from zero, as NNAPI does. NaN gives the zero point.
template <typename T>
T Quantize(float real, float scale, int32_t zero_point) {
  return Saturate<T>(int64_t{Saturate<int32_t>(std::round(real / scale))} + zero_point);
}

inline float Dequantize(int32_t stored, float scale, int32_t zero_point) {
  return scale * static_cast<float>(int64_t{stored} - zero_point);
}

/// a * b / 2^31, rounded to nearest with halves upwards.
inline int32_t RoundingDoublingHighMul(int32_t a, int32_t b) {
  return Saturate<int32_t>((int64_t{a} * b + (int64_t{1} << 30)) >> 31);
}

/// value / 2^exponent, rounded to nearest with halves away from zero. Requires: 0 to 62.
inline int32_t RoundingShiftRight(int32_t value, int exponent) {
  if (exponent == 0) return value;
  const int64_t half = int64_t{1} << (exponent - 1);
  return static_cast<int32_t>((value + half - (value < 0 ? 1 : 0)) >> exponent);
}

/// A real factor as `mantissa` / 2^31 * 2^`shift`. It rounds twice, to match TFLite bit for bit.
struct FixedPointMultiplier {
  int32_t mantissa = 0;
  int32_t shift = 0;  ///< From -31 to 31.

  /// A factor too small to matter, or NaN, becomes 0; one too large saturates every product.
  static FixedPointMultiplier From(double real) {
    constexpr double kOne = 1U << 31;
    if (std::abs(real) >= kOne - 1) return {real > 0 ? INT32_MAX : -INT32_MAX, 31};
    if (std::isnan(real)) return {};
    int exponent = 0;
    double rounded = std::round(std::frexp(real, &exponent) * kOne);
    if (rounded == kOne) {
      rounded /= 2;
      ++exponent;
    }
    if (exponent < -31) return {};
    return {static_cast<int32_t>(rounded), exponent};
  }

  int32_t Apply(int32_t value) const {
    const auto scaled = Saturate<int32_t>(int64_t{value} << std::max(shift, 0));
    return RoundingShiftRight(RoundingDoublingHighMul(scaled, mantissa), std::max(-shift, 0));
  }
};

/// An accumulator as a stored output value within `range`.
inline int32_t Requantize(int64_t accumulator, FixedPointMultiplier multiplier, int32_t zero_point,
                          Range<int32_t> range) {
  const int64_t scaled = multiplier.Apply(Saturate<int32_t>(accumulator));
  return static_cast<int32_t>(std::clamp<int64_t>(scaled + zero_point, range.min, range.max));
}

}  // namespace nnd
