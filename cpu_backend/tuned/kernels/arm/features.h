#pragma once

#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned {

inline constexpr Isa kNeonFeature{1};
inline constexpr Isa kDotProductFeature{2};
inline constexpr Isa kI8mmFeature{4};

inline constexpr Isa kNeon = kNeonFeature;
inline constexpr Isa kNeonDot = kNeon | kDotProductFeature;
inline constexpr Isa kNeonI8mm = kNeonDot | kI8mmFeature;

}  // namespace nnd::tuned
