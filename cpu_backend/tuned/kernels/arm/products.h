// The primitives of portable/plain_products.h, for NEON, with dot products or i8mm or neither.
#pragma once

#include "cpu_backend/tuned/kernels/arm/run_adder.h"
#include "cpu_backend/tuned/kernels/portable/stored_lanes.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr int kMaxPanelVectors = 4;
/// The sums, a vector of input for each row, and two vectors of weights fill the 32 registers.
constexpr int TileRows(int vectors) { return vectors > 2 ? 6 : 8; }

inline constexpr uint8_t kInputFlip = 0x80;
inline constexpr bool kPrefersOneStream = false;
constexpr bool HasOwnLoop(Arithmetic arithmetic) {
  return arithmetic != Arithmetic::kGapped && arithmetic != Arithmetic::kLanes;
}

using FirstLanes = CountedLanes;

/// Narrows two vectors with one instruction.
template <int kSize, int kVectors>
NND_INLINE void StoreRow(const Floats (&row)[kVectors], std::byte* to, FirstLanes last) {
  if constexpr (kSize < 4 && kVectors % 2 == 0) {
    if (__builtin_expect(last.count >= kLanes, 1)) {
      const auto shorts = [&](int v) NND_INLINE_LAMBDA {
        return vuzp1q_u16(Bits<uint16x8_t>(row[v]), Bits<uint16x8_t>(row[v + 1]));
      };
      if constexpr (kSize == 2) {
        NND_UNROLL for (int v = 0; v < kVectors; v += 2) Store(shorts(v), to + v * kLanes * kSize);
      } else if constexpr (kVectors == 2) {
        Store(vmovn_u16(shorts(0)), to);
      } else {
        Store(vuzp1q_u8(Bits<Octets>(shorts(0)), Bits<Octets>(shorts(2))), to);
      }
      return;
    }
  }
  if constexpr (kSize == 4 && kVectors == 4) {
    if (__builtin_expect(last.count >= kLanes, 1)) {
      asm("stp %q2, %q3, [%1]\nstp %q4, %q5, [%1, 32]"
          : "=m"(*reinterpret_cast<std::byte(*)[4 * kVectorBytes]>(to))
          : "r"(to), "w"(row[0]), "w"(row[1]), "w"(row[2]), "w"(row[3]));
      return;
    }
  }
  StoreEachVector<kSize>(row, to, last);
}

/// RunAdder has every integer product.
template <Arithmetic kArithmetic>
void AddProduct(Floats& sum, Floats input, Floats weights);

#if defined(__ARM_FEATURE_DOTPROD)
struct NibbleSums {
  static constexpr bool kWide = true;

  NND_INLINE void Add(Words nibbles, Words bytes) {
    sums = vdotq_s32(sums, Bits<int8x16_t>(nibbles), Bits<int8x16_t>(bytes));
  }
  NND_INLINE Ints Total() const { return sums; }
  Ints sums;
};
#else
struct NibbleSums {
  static constexpr bool kWide = false;

  NND_INLINE void Add(Words nibbles, Words bytes) {
    const auto a = Bits<int8x16_t>(nibbles);
    const auto b = Bits<int8x16_t>(bytes);
    sums += vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
  }
  NND_INLINE Ints Total() const { return vpaddlq_s16(sums); }
  int16x8_t sums;
};
#endif

}  // namespace
}  // namespace nnd::tuned::gemm
