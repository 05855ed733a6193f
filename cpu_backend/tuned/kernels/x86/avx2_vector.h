// The primitives of portable/plain_vector.h, for AVX2 with FMA.
#pragma once

#include <immintrin.h>

#define NND_VECTOR_BYTES 32
#include "cpu_backend/tuned/kernels/portable/vector_types.h"

namespace nnd::tuned {
namespace {

inline constexpr int kVectorRegisters = 16;

template <typename V>
NND_INLINE void KeepInRegister(V& value) {
  asm volatile("" : "+v"(value));
}

NND_INLINE Floats Max(Floats a, Floats b) { return _mm256_max_ps(b, a); }
NND_INLINE Floats Min(Floats a, Floats b) { return _mm256_min_ps(b, a); }
NND_INLINE Floats Clamp(Floats value, Floats min, Floats max) { return Min(Max(value, min), max); }
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

/// Masked stores are slower than this on AMD.
template <typename V>
NND_INLINE void StoreFirstBytes(V value, void* to, int64_t size) {
  StoreInPieces(value, to, size);
}

NND_INLINE Ints LoadBytes(const void* from) {
  return Bits<Ints>(_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
}
NND_INLINE LaneBytes ToBytes(Ints value) {
  const auto wide = Bits<__m256i>(value);
  const __m128i words =
      _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
  return Bits<LaneBytes>(_mm_cvtsi128_si64(_mm_packus_epi16(words, words)));
}
NND_INLINE LaneBytes LowBytes(Ints value) { return ToBytes(value & 0xff); }
NND_INLINE auto LowShorts(Ints value) {
  const auto wide = Bits<__m256i>(value & 0xffff);
  return _mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
}

NND_INLINE Floats FromHalves(Halves halves) { return _mm256_cvtph_ps(Bits<__m128i>(halves)); }
NND_INLINE Halves ToHalves(Floats x) {
  return Bits<Halves>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

NND_INLINE Floats RoundEven(Floats x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
NND_INLINE Floats Sqrt(Floats x) { return _mm256_sqrt_ps(x); }
NND_INLINE bool Any(Ints holds) { return _mm256_movemask_ps(Bits<__m256>(holds)) != 0; }
NND_INLINE Floats Permuted(Floats values, Ints indices) {
  return _mm256_permutevar8x32_ps(values, Bits<__m256i>(indices));
}
NND_INLINE Words SumBytes(Octets bytes) {
  return Bits<Words>(_mm256_sad_epu8(Bits<__m256i>(bytes), __m256i{}));
}

/// A shuffle looks up 16 entries, and gives 0 for an index whose top bit is set. The three bits
/// between then choose among eight results.
struct ByteTable {
  NND_INLINE explicit ByteTable(const uint8_t* table) : entries(table) {}
  NND_INLINE Octets operator()(Octets indices) const {
    return Bits<Octets>(Among<3>(entries, Bits<__m256i>(indices), Bits<__m256i>(indices ^ 0x80)));
  }
  template <int kBits>
  NND_INLINE static __m256i Among(const uint8_t* first, __m256i low, __m256i high) {
    if constexpr (kBits == 0) {
      return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Load<__m128i>(first)), low) |
             _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Load<__m128i>(first + 128)), high);
    } else {
      return _mm256_blendv_epi8(Among<kBits - 1>(first, low, high),
                                Among<kBits - 1>(first + (8 << kBits), low, high),
                                _mm256_slli_epi16(low, 4 - kBits));
    }
  }
  const uint8_t* entries;
};

}  // namespace
}  // namespace nnd::tuned
