// The primitives of lanes.h, in no processor's own instructions. Those of x86/ and arm/ mean the
// same.
#pragma once

#include "cpu_backend/tuned/kernels/portable/stored_lanes.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr int kMaxPanelVectors = 2;
/// How many pixels a tile of that many vectors has.
constexpr int TileRows(int vectors) { return vectors == kMaxPanelVectors ? 6 : 8; }

/// See IntegerKernels.
inline constexpr uint8_t kInputFlip = 0;
/// Whether a lone row reads its weights faster as one stream that is fetched ahead than as four.
inline constexpr bool kPrefersOneStream = false;
/// Whether this processor has a loop of its own for an arithmetic, as RunAdder. Otherwise each word
/// of input is spread over a vector, for AddProduct.
constexpr bool HasOwnLoop(Arithmetic /*arithmetic*/) { return false; }

using FirstLanes = CountedLanes;
template <int kSize, int kVectors>
NND_INLINE void StoreRow(const Floats (&row)[kVectors], std::byte* to, FirstLanes last) {
  StoreEachVector<kSize>(row, to, last);
}

/// Adds the products of an integer arithmetic to each lane. All three hold the bits of integers.
template <Arithmetic kArithmetic>
NND_INLINE void AddProduct(Floats& sum, Floats input, Floats weights) {
  static_assert(kArithmetic == Arithmetic::kPairs);
  const auto low = [](Floats pairs) {
    return Bits<Words>(Bits<Ints>(Bits<Words>(pairs) << 16) >> 16);
  };
  const auto high = [](Floats pairs) { return Bits<Words>(Bits<Ints>(pairs) >> 16); };
  sum = Bits<Floats>(Bits<Words>(sum) + low(input) * low(weights) + high(input) * high(weights));
}

/// Each lane adds up four unsigned `nibbles`, one to a byte, times four signed `bytes`. Up to eight
/// such products may be added before the total is taken.
struct NibbleSums {
  using Shorts = Vector<int16_t>;
  /// Whether `sums` are the totals, and so can start from any value.
  static constexpr bool kWide = false;

  NND_INLINE void Add(Words nibbles, Words bytes) {
    const auto weights = Bits<Shorts>(nibbles);
    const auto low = Bits<Shorts>(Bits<Vector<uint16_t>>(bytes) << 8) >> 8;
    sums += (weights & 15) * low + (weights >> 8) * (Bits<Shorts>(bytes) >> 8);
  }
  NND_INLINE Ints Total() const {
    return (Bits<Ints>(Bits<Words>(sums) << 16) >> 16) + (Bits<Ints>(sums) >> 16);
  }
  Shorts sums;
};

}  // namespace
}  // namespace nnd::tuned::gemm
