// Vectors of the widest kind that the including file is compiled for. Code on top of this is
// written once; CMakeLists.txt compiles files named *_avx2.cc, *_avx512.cc and *_avx512vnni.cc for
// those instruction sets.
//
// Such files define everything in an unnamed namespace and call no inline function from elsewhere,
// the standard library included: the linker could otherwise give every caller this file's copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace nnd::tuned {
namespace {

#if defined(__AVX512BW__)
#define NND_VECTOR_BITS 512
#elif defined(__AVX2__)
#define NND_VECTOR_BITS 256
#else
#define NND_VECTOR_BITS 128
#endif

inline constexpr int kVectorBytes = NND_VECTOR_BITS / 8;
inline constexpr int kLanes = kVectorBytes / 4;

template <typename T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
template <typename T, int kCount = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, kCount>::Type;

using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Octets = Vector<uint8_t>;

#define NND_INLINE [[gnu::always_inline]] inline
#define NND_INLINE_LAMBDA __attribute__((always_inline))

template <typename To, typename From>
NND_INLINE To Bits(From value) {
  return __builtin_bit_cast(To, value);
}

/// Both return `a` if it is NaN.
template <typename T>
NND_INLINE T Max(T a, T b) {
  return b > a ? b : a;
}
template <typename T>
NND_INLINE T Min(T a, T b) {
  return b < a ? b : a;
}
#if NND_VECTOR_BITS == 512
NND_INLINE Floats Max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, b, a); }
NND_INLINE Floats Min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, b, a); }
#elif NND_VECTOR_BITS == 256
NND_INLINE Floats Max(Floats a, Floats b) { return _mm256_max_ps(b, a); }
NND_INLINE Floats Min(Floats a, Floats b) { return _mm256_min_ps(b, a); }
#endif
template <typename T>
NND_INLINE T Clamp(T value, T min, T max) {
  return Min(Max(value, min), max);
}

NND_INLINE Floats Splat(float value) { return value - Floats{}; }
NND_INLINE Ints SplatInt(int32_t value) { return value - Ints{}; }
NND_INLINE Floats ToFloats(Ints value) { return __builtin_convertvector(value, Floats); }
/// Towards zero. Requires: the values fit.
NND_INLINE Ints ToInts(Floats value) { return __builtin_convertvector(value, Ints); }

/// 0, 1, 2...
NND_INLINE Ints LaneNumbers() {
  Ints numbers{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

template <typename V = Floats>
NND_INLINE V Load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <typename V>
NND_INLINE void Store(V value, void* to) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// Stores the first `size` bytes of `value`. Requires: `size <= sizeof value`.
template <typename V>
NND_INLINE void StoreFirstBytes(V value, void* to, int64_t size) {
#if NND_VECTOR_BITS == 512
  const uint64_t mask = size >= 64 ? ~uint64_t{0} : (uint64_t{1} << size) - 1;
  if constexpr (sizeof value == 64) {
    _mm512_mask_storeu_epi8(to, mask, Bits<__m512i>(value));
  } else {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), Bits<__m128i>(value));
  }
#else
  // AVX2's masked stores are slower than this on AMD.
  const char* source = reinterpret_cast<const char*>(&value);
  char* target = static_cast<char*>(to);
#pragma GCC unroll 6
  for (size_t piece = sizeof value; piece > 0; piece /= 2) {
    if ((size & piece) == 0) continue;
    __builtin_memcpy(target, source, piece);
    source += piece;
    target += piece;
  }
#endif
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

/// kLanes unsigned bytes, widened.
NND_INLINE Ints LoadBytes(const void* from) {
#if NND_VECTOR_BITS == 512
  return Bits<Ints>(_mm512_maskz_cvtepu8_epi32(0xffff, Load<__m128i>(from)));
#elif NND_VECTOR_BITS == 256
  return Bits<Ints>(_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
#else
  return __builtin_convertvector((Load<Vector<uint8_t, kLanes> >(from)), Ints);
#endif
}

/// Requires: each lane is in [0, 255].
NND_INLINE Vector<uint8_t, kLanes> ToBytes(Ints value) {
  using Narrow = Vector<uint8_t, kLanes>;
#if NND_VECTOR_BITS == 512
  return Bits<Narrow>(_mm512_maskz_cvtepi32_epi8(0xffff, Bits<__m512i>(value)));
#elif NND_VECTOR_BITS == 256
  const auto wide = Bits<__m256i>(value);
  const __m128i words =
      _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
  return Bits<Narrow>(_mm_cvtsi128_si64(_mm_packus_epi16(words, words)));
#else
  return __builtin_convertvector(value, Narrow);
#endif
}

NND_INLINE Floats Abs(Floats x) { return Bits<Floats>(Bits<Ints>(x) & INT32_MAX); }
/// Requires: `magnitude` is not negative.
NND_INLINE Floats WithSignOf(Floats sign, Floats magnitude) {
  return Bits<Floats>(Bits<Ints>(magnitude) | (Bits<Ints>(sign) & INT32_MIN));
}

/// To the nearest integer, and ties to the even one.
NND_INLINE Floats RoundEven(Floats x) {
#if NND_VECTOR_BITS == 512
  return _mm512_maskz_roundscale_ps(0xffff, x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif NND_VECTOR_BITS == 256
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
  const Floats limit = Splat(0x1p23F);
  return Abs(x) < limit ? WithSignOf(x, (Abs(x) + limit) - limit) : x;
#endif
}

NND_INLINE Floats Sqrt(Floats x) {
#if NND_VECTOR_BITS == 512
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif NND_VECTOR_BITS == 256
  return _mm256_sqrt_ps(x);
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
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

/// Whether a comparison holds in any lane.
NND_INLINE bool Any(Ints holds) {
#if NND_VECTOR_BITS == 512
  return _mm512_movepi32_mask(Bits<__m512i>(holds)) != 0;
#elif NND_VECTOR_BITS == 256
  return _mm256_movemask_ps(Bits<__m256>(holds)) != 0;
#else
  const auto halves = Bits<Vector<uint64_t> >(holds);
  return (halves[0] | halves[1]) != 0;
#endif
}

// NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
NND_INLINE Ints IsNan(Floats x) { return x != x; }

}  // namespace
}  // namespace nnd::tuned
