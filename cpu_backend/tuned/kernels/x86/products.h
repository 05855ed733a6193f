// The primitives of portable/plain_products.h, for AVX2 and AVX-512.
#pragma once

#include "cpu_backend/tuned/kernels/portable/stored_lanes.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr int kMaxPanelVectors = kVectorRegisters / 8;
constexpr int TileRows(int vectors) { return vectors == kMaxPanelVectors ? 6 : 8; }

inline constexpr uint8_t kInputFlip = 0;
/// As a Zen 5 does, unlike a Zen 3.
inline constexpr bool kPrefersOneStream = kVectorBytes == 64;
constexpr bool HasOwnLoop(Arithmetic /*arithmetic*/) { return false; }

#if defined(NND_AVX512)
struct FirstLanes {
  NND_INLINE explicit FirstLanes(int64_t count)
      : mask(count >= kLanes ? 0xffff : (1U << count) - 1) {}
  template <int kSize>
  NND_INLINE void Store(Ints value, std::byte* to) const {
    const auto bits = Bits<__m512i>(value);
    if constexpr (kSize == 4) _mm512_mask_storeu_epi32(to, mask, bits);
    if constexpr (kSize == 2) _mm512_mask_cvtepi32_storeu_epi16(to, mask, bits);
    if constexpr (kSize == 1) _mm_mask_storeu_epi8(to, mask, Bits<__m128i>(LowBytes(value)));
  }
  __mmask16 mask;
};
#else
using FirstLanes = CountedLanes;
#endif

template <int kSize, int kVectors>
NND_INLINE void StoreRow(const Floats (&row)[kVectors], std::byte* to, FirstLanes last) {
  StoreEachVector<kSize>(row, to, last);
}

inline constexpr Words kPairsOfOnes = Words{} + 0x10001;

/// With intrinsics, the compiler would copy the sums around, or reorder them until they spill.
template <Arithmetic kArithmetic>
NND_INLINE void AddProduct(Floats& sum, Floats input, Floats weights) {
  [[maybe_unused]] Floats products;
  if constexpr (kArithmetic == Arithmetic::kQuads) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(input), "v"(weights));
  } else if constexpr (kArithmetic == Arithmetic::kNarrowQuads) {
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(input), "v"(weights), "m"(kPairsOfOnes));
  } else {
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(input), "v"(weights));
  }
}

#if defined(__AVX512VNNI__)
struct NibbleSums {
  static constexpr bool kWide = true;

  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums = Bits<Ints>(
        _mm512_dpbusd_epi32(Bits<__m512i>(sums), Bits<__m512i>(nibbles), Bits<__m512i>(bytes)));
  }
  NND_INLINE Ints Total() const { return sums; }
  Ints sums;
};
#else
struct NibbleSums {
  using Shorts = Vector<int16_t>;
  static constexpr bool kWide = false;

#if defined(NND_AVX512)
  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums += Bits<Shorts>(_mm512_maddubs_epi16(Bits<__m512i>(nibbles), Bits<__m512i>(bytes)));
  }
  NND_INLINE Ints Total() const {
    return Bits<Ints>(_mm512_madd_epi16(Bits<__m512i>(sums), _mm512_set1_epi16(1)));
  }
#else
  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums += Bits<Shorts>(_mm256_maddubs_epi16(Bits<__m256i>(nibbles), Bits<__m256i>(bytes)));
  }
  NND_INLINE Ints Total() const {
    return Bits<Ints>(_mm256_madd_epi16(Bits<__m256i>(sums), _mm256_set1_epi16(1)));
  }
#endif
  Shorts sums;
};
#endif

}  // namespace
}  // namespace nnd::tuned::gemm
