// Products of 4-bit weights and signed bytes. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/x86/lanes.h"

namespace nnd::tuned::gemm {
namespace {

/// Each lane adds up four unsigned `nibbles`, one to a byte, times four signed `bytes`. Up to eight
/// such products may be added before the total is taken.
struct NibbleSums {
#if defined(__AVX512VNNI__)
  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums = Bits<Ints>(
        _mm512_dpbusd_epi32(Bits<__m512i>(sums), Bits<__m512i>(nibbles), Bits<__m512i>(bytes)));
  }
  NND_INLINE Ints Total() const { return sums; }
  Ints sums;
#else
  using Shorts = Vector<int16_t>;
#if NND_VECTOR_BITS == 512
  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums += Bits<Shorts>(_mm512_maddubs_epi16(Bits<__m512i>(nibbles), Bits<__m512i>(bytes)));
  }
  NND_INLINE Ints Total() const {
    return Bits<Ints>(_mm512_madd_epi16(Bits<__m512i>(sums), _mm512_set1_epi16(1)));
  }
#elif NND_VECTOR_BITS == 256
  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums += Bits<Shorts>(_mm256_maddubs_epi16(Bits<__m256i>(nibbles), Bits<__m256i>(bytes)));
  }
  NND_INLINE Ints Total() const {
    return Bits<Ints>(_mm256_madd_epi16(Bits<__m256i>(sums), _mm256_set1_epi16(1)));
  }
#else
  NND_INLINE void Add(Words nibbles, Words bytes) {
    const auto weights = Bits<Shorts>(nibbles);
    const auto low = Bits<Shorts>(Bits<Vector<uint16_t> >(bytes) << 8) >> 8;
    sums += (weights & 15) * low + (weights >> 8) * (Bits<Shorts>(bytes) >> 8);
  }
  NND_INLINE Ints Total() const {
    return (Bits<Ints>(Bits<Words>(sums) << 16) >> 16) + (Bits<Ints>(sums) >> 16);
  }
#endif
  Shorts sums;
#endif

  /// `start`, and two products.
  NND_INLINE static Ints AddTwo(Ints start, Words first, Words first_bytes, Words second,
                                Words second_bytes) {
    NibbleSums both{};
#if defined(__AVX512VNNI__)
    both.sums = start;
    start = Ints{};
#endif
    both.Add(first, first_bytes);
    both.Add(second, second_bytes);
    return start + both.Total();
  }

  /// An initializer would keep an array of these out of registers.
  NND_INLINE void Clear() { sums = decltype(sums){}; }

  /// Keeps the compiler from regrouping the sums, which would spill them.
  NND_INLINE void Pin() {
#if defined(__x86_64__) && !defined(__AVX512VNNI__)
    auto pinned = sums;
    asm("" : "+v"(pinned));
    sums = pinned;
#endif
  }
};

NND_INLINE Words LowNibbles(Words bytes) { return bytes & 0x0f0f0f0f; }
NND_INLINE Words HighNibbles(Words bytes) { return bytes >> 4 & 0x0f0f0f0f; }

/// Lane i is `values[indices[i]]`.
NND_INLINE Floats Permuted(Floats values, Ints indices) {
#if NND_VECTOR_BITS == 512
  return _mm512_maskz_permutexvar_ps(0xffff, Bits<__m512i>(indices), values);
#elif NND_VECTOR_BITS == 256
  return _mm256_permutevar8x32_ps(values, Bits<__m256i>(indices));
#else
  return Floats{values[indices[0]], values[indices[1]], values[indices[2]], values[indices[3]]};
#endif
}

}  // namespace
}  // namespace nnd::tuned::gemm
