// Vectors of the widest kind that the including file is compiled for. Code on top of this is
// written once; CMakeLists.txt compiles a file whose name ends in that of an instruction set, such
// as *_avx2.cc or *_neon.cc, for that set.
//
// Such files define everything in an unnamed namespace and call no inline function from elsewhere,
// the standard library included: the linker could otherwise give every caller this file's copy.
#pragma once

#if defined(NND_AVX512)
#include "cpu_backend/tuned/kernels/x86/avx512_vector.h"
#elif defined(NND_AVX2)
#include "cpu_backend/tuned/kernels/x86/avx2_vector.h"
#elif defined(NND_NEON)
#include "cpu_backend/tuned/kernels/arm/neon_vector.h"
#else
#include "cpu_backend/tuned/kernels/portable/plain_vector.h"
#endif

namespace nnd::tuned {
namespace {

template <typename T>
NND_INLINE T Clamp(T value, T min, T max) {
  return Min(Max(value, min), max);
}

/// Stores as many lanes as `room`, if that is not all.
template <typename V, typename T>
NND_INLINE void StoreUpTo(V value, T* to, int64_t room) {
  if (__builtin_expect(room * sizeof(T) >= sizeof value, 1)) {
    Store(value, to);
  } else {
    StoreFirstBytes(value, to, room * sizeof(T));
  }
}

/// Interleaves the low or high halves of two vectors.
template <int kHalf, typename V, size_t... kLane>
NND_INLINE V Zip(V a, V b, std::index_sequence<kLane...> /*lanes*/) {
  constexpr size_t kCount = sizeof...(kLane);
  return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kLane / 2 + kLane % 2 * kCount)...);
}

/// Lane i of the result combines all lanes of `vectors[i]`, which are overwritten.
template <typename V, typename Combine>
NND_INLINE V FoldEach(V (&vectors)[kLanes], Combine combine) {
  constexpr auto kAll = std::make_index_sequence<kLanes>();
#pragma GCC unroll 4
  for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < half; ++i) {
      vectors[i] = combine(Zip<0>(vectors[i], vectors[i + half], kAll),
                           Zip<1>(vectors[i], vectors[i + half], kAll));
    }
  }
  return vectors[0];
}

/// Combines all lanes of `value` into one.
template <typename T, int kCount = kLanes, typename Combine>
NND_INLINE T Fold(Vector<T, kCount> value, Combine combine) {
  if constexpr (kCount == 16) {
    return Fold<T, 8>(combine(__builtin_shufflevector(value, value, 0, 1, 2, 3, 4, 5, 6, 7),
                              __builtin_shufflevector(value, value, 8, 9, 10, 11, 12, 13, 14, 15)),
                      combine);
  } else if constexpr (kCount == 8) {
    return Fold<T, 4>(combine(__builtin_shufflevector(value, value, 0, 1, 2, 3),
                              __builtin_shufflevector(value, value, 4, 5, 6, 7)),
                      combine);
  } else {
    value = combine(value, __builtin_shufflevector(value, value, 2, 3, 0, 1));
    return combine(value, __builtin_shufflevector(value, value, 1, 0, 3, 2))[0];
  }
}

// NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
NND_INLINE Ints IsNan(Floats x) { return x != x; }

}  // namespace
}  // namespace nnd::tuned
