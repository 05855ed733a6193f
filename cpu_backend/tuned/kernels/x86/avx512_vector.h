// The primitives of portable/plain_vector.h, for AVX-512.
#pragma once

#include <immintrin.h>

#define NND_VECTOR_BYTES 64
#include "cpu_backend/tuned/kernels/portable/vector_types.h"

namespace nnd::tuned {
namespace {

inline constexpr int kVectorRegisters = 32;

template <typename V>
NND_INLINE void KeepInRegister(V& value) {
  asm volatile("" : "+v"(value));
}

NND_INLINE Floats Max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, b, a); }
NND_INLINE Floats Min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, b, a); }
NND_INLINE Floats Clamp(Floats value, Floats min, Floats max) { return Min(Max(value, min), max); }
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

template <typename V>
NND_INLINE void StoreFirstBytes(V value, void* to, int64_t size) {
  const uint64_t mask = size >= 64 ? ~uint64_t{0} : (uint64_t{1} << size) - 1;
  if constexpr (sizeof value == 64) {
    _mm512_mask_storeu_epi8(to, mask, Bits<__m512i>(value));
  } else if constexpr (sizeof value == 32) {
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), Bits<__m256i>(value));
  } else {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), Bits<__m128i>(value));
  }
}

NND_INLINE Ints LoadBytes(const void* from) {
  return Bits<Ints>(_mm512_maskz_cvtepu8_epi32(0xffff, Load<__m128i>(from)));
}
NND_INLINE LaneBytes ToBytes(Ints value) {
  return Bits<LaneBytes>(_mm512_maskz_cvtepi32_epi8(0xffff, Bits<__m512i>(value)));
}
NND_INLINE LaneBytes LowBytes(Ints value) { return ToBytes(value); }
NND_INLINE auto LowShorts(Ints value) {
  return _mm512_maskz_cvtepi32_epi16(0xffff, Bits<__m512i>(value));
}

NND_INLINE Floats FromHalves(Halves halves) {
  return _mm512_maskz_cvtph_ps(0xffff, Bits<__m256i>(halves));
}
NND_INLINE Halves ToHalves(Floats x) {
  return Bits<Halves>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
}

NND_INLINE Floats RoundEven(Floats x) {
  return _mm512_maskz_roundscale_ps(0xffff, x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
NND_INLINE Floats Sqrt(Floats x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
NND_INLINE bool Any(Ints holds) { return _mm512_movepi32_mask(Bits<__m512i>(holds)) != 0; }
NND_INLINE Floats Permuted(Floats values, Ints indices) {
  return _mm512_maskz_permutexvar_ps(0xffff, Bits<__m512i>(indices), values);
}
NND_INLINE Words SumBytes(Octets bytes) {
  return Bits<Words>(_mm512_sad_epu8(Bits<__m512i>(bytes), __m512i{}));
}

/// A permutation of shorts looks up the pair of entries that an index lies in.
struct ByteTable {
  using Shorts = Vector<uint16_t>;

  NND_INLINE explicit ByteTable(const uint8_t* table) {
    NND_UNROLL for (int i = 0; i < 4; ++i) pairs[i] = Load<Shorts>(table + i * kVectorBytes);
  }
  NND_INLINE Octets operator()(Octets indices) const {
    const auto both = Bits<Shorts>(indices);
    return Bits<Octets>((LookUpLow(both) & 0xff) | LookUpLow(both >> 8) << 8);
  }
  NND_INLINE Shorts LookUpLow(Shorts index) const {
    const auto among = [&](int first) NND_INLINE_LAMBDA {
      return Bits<Shorts>(_mm512_permutex2var_epi16(
          Bits<__m512i>(pairs[first]), Bits<__m512i>(index >> 1), Bits<__m512i>(pairs[first + 1])));
    };
    return ((index & 128) != 0 ? among(2) : among(0)) >> ((index & 1) << 3);
  }
  Shorts pairs[4];
};

}  // namespace
}  // namespace nnd::tuned
