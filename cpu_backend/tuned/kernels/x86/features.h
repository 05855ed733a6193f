#pragma once

#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned {

inline constexpr Isa kAvx2Feature{1};    ///< With FMA and F16C.
inline constexpr Isa kAvx512Feature{2};  ///< F, BW, DQ and VL.
inline constexpr Isa kVnniFeature{4};

inline constexpr Isa kAvx2 = kAvx2Feature;
inline constexpr Isa kAvx512 = kAvx2 | kAvx512Feature;
inline constexpr Isa kAvx512Vnni = kAvx512 | kVnniFeature;

}  // namespace nnd::tuned
