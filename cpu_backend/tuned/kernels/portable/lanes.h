// What the kernels of products need beyond vector.h, whose rules this follows.
#pragma once

#if defined(NND_AVX2) || defined(NND_AVX512)
#include "cpu_backend/tuned/kernels/x86/products.h"
#elif defined(NND_NEON)
#include "cpu_backend/tuned/kernels/arm/products.h"
#else
#include "cpu_backend/tuned/kernels/portable/plain_products.h"
#endif

namespace nnd::tuned::gemm {
namespace {

/// Defined by a processor that HasOwnLoop.
template <Arithmetic kArithmetic, int kRows, int kVectors>
struct RunAdder;

NND_INLINE Floats Clamped(Floats value, Bounds bounds) {
  return Clamp(value, Splat(bounds.min), Splat(bounds.max));
}

/// All ones in the first `count` lanes.
NND_INLINE Ints LanesBelow(int64_t count) {
  return LaneNumbers() < static_cast<int32_t>(Min<int64_t>(count, kLanes));
}

}  // namespace
}  // namespace nnd::tuned::gemm
