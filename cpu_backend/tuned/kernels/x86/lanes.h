// What these kernels need of x86 beyond x86/vector.h, whose rules they follow.
#pragma once

#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "cpu_backend/tuned/kernels/x86/vector.h"

#define NND_UNROLL _Pragma("GCC unroll 12")

namespace nnd::tuned::gemm {
namespace {

/// Sums wrap around.
using Words = Vector<uint32_t>;

#if NND_VECTOR_BITS == 512

inline constexpr int kMaxPanelVectors = 4;

/// The first lanes of a vector.
struct FirstLanes {
  NND_INLINE explicit FirstLanes(int64_t count)
      : mask(count >= kLanes ? 0xffff : (1U << count) - 1) {}
  __mmask16 mask;
};

/// Stores the low `kSize` bytes of each lane.
template <int kSize>
NND_INLINE void StoreLanes(Ints value, std::byte* to, FirstLanes lanes) {
  const auto bits = Bits<__m512i>(value);
  if constexpr (kSize == 4) _mm512_mask_storeu_epi32(to, lanes.mask, bits);
  if constexpr (kSize == 2) _mm512_mask_cvtepi32_storeu_epi16(to, lanes.mask, bits);
  if constexpr (kSize == 1) {
    _mm_mask_storeu_epi8(to, lanes.mask, _mm512_maskz_cvtepi32_epi8(0xffff, bits));
  }
}
template <int kSize>
NND_INLINE void StoreLanes(Ints value, std::byte* to) {
  if constexpr (kSize == 4) Store(value, to);
  if constexpr (kSize == 2) Store(_mm512_maskz_cvtepi32_epi16(0xffff, Bits<__m512i>(value)), to);
  if constexpr (kSize == 1) Store(ToBytes(value), to);
}

NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
/// Lanes whose total is that of the bytes.
NND_INLINE Words SumBytes(Octets bytes) {
  return Bits<Words>(_mm512_sad_epu8(Bits<__m512i>(bytes), __m512i{}));
}

#else

inline constexpr int kMaxPanelVectors = 2;

struct FirstLanes {
  NND_INLINE explicit FirstLanes(int64_t lanes) : count(lanes) {}
  int64_t count;
};

template <int kSize>
NND_INLINE auto Narrow(Ints value) {
  if constexpr (kSize == 4) {
    return value;
  } else if constexpr (kSize == 2) {
#if NND_VECTOR_BITS == 256
    const auto wide = Bits<__m256i>(value & 0xffff);
    return _mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
#else
    return __builtin_convertvector(value, Vector<int16_t, kLanes>);
#endif
  } else {
    return ToBytes(value & 0xff);
  }
}
template <int kSize>
NND_INLINE void StoreLanes(Ints value, std::byte* to) {
  Store(Narrow<kSize>(value), to);
}
template <int kSize>
NND_INLINE void StoreLanes(Ints value, std::byte* to, FirstLanes lanes) {
  StoreUpTo(Narrow<kSize>(value), to, lanes.count * kSize);
}

#if NND_VECTOR_BITS == 256
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
NND_INLINE Words SumBytes(Octets bytes) {
  return Bits<Words>(_mm256_sad_epu8(Bits<__m256i>(bytes), __m256i{}));
}
#else
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
NND_INLINE Words MultiplyPairs(Words a, Words b) {
  const auto low = [](Words pairs) { return Bits<Words>(Bits<Ints>(pairs << 16) >> 16); };
  const auto high = [](Words pairs) { return Bits<Words>(Bits<Ints>(pairs) >> 16); };
  return low(a) * low(b) + high(a) * high(b);
}
NND_INLINE Words SumBytes(Octets bytes) {
  const auto words = Bits<Words>(bytes);
  return (words & 0xff) + (words >> 8 & 0xff) + (words >> 16 & 0xff) + (words >> 24);
}
#endif

#endif

NND_INLINE Floats Clamped(Floats value, Bounds bounds) {
  return Clamp(value, Splat(bounds.min), Splat(bounds.max));
}

/// All ones in the first `count` lanes.
NND_INLINE Ints LanesBelow(int64_t count) {
  return LaneNumbers() < static_cast<int32_t>(Min<int64_t>(count, kLanes));
}

}  // namespace
}  // namespace nnd::tuned::gemm
