// Stores of sums, a vector at a time. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector.h"
#include "cpu_backend/tuned/kernels/product_kernels.h"

namespace nnd::tuned::gemm {
namespace {

/// The low `kSize` bytes of each lane.
template <int kSize>
NND_INLINE auto Narrow(Ints value) {
  if constexpr (kSize == 4) return value;
  if constexpr (kSize == 2) return LowShorts(value);
  if constexpr (kSize == 1) return LowBytes(value);
}

template <int kSize>
NND_INLINE void StoreLanes(Ints value, std::byte* to) {
  Store(Narrow<kSize>(value), to);
}

/// Stores those bytes of the first `count` lanes.
struct CountedLanes {
  NND_INLINE explicit CountedLanes(int64_t lanes) : count(lanes) {}
  template <int kSize>
  NND_INLINE void Store(Ints value, std::byte* to) const {
    StoreUpTo(Narrow<kSize>(value), to, count * kSize);
  }
  int64_t count;
};

/// The same of adjacent vectors. Only the `last` may be a part.
template <int kSize, int kVectors>
NND_INLINE void StoreEachVector(const Floats (&row)[kVectors], std::byte* to, auto last) {
  NND_UNROLL for (int v = 0; v < kVectors - 1; ++v, to += kLanes * kSize) {
    StoreLanes<kSize>(Bits<Ints>(row[v]), to);
  }
  last.template Store<kSize>(Bits<Ints>(row[kVectors - 1]), to);
}

}  // namespace
}  // namespace nnd::tuned::gemm
