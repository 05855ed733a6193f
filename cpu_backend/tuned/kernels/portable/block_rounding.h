// Rounds a row's blocks to bytes. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/nibbles.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"

namespace nnd::tuned::gemm {
namespace {

inline int64_t PaddedDepth(const BlockProduct& p) { return p.blocks * p.block_size; }
inline int64_t WeightRowBytes(const BlockProduct& p) { return PaddedDepth(p) * p.bits / 8; }

/// Zeros past the end of the row.
NND_INLINE Floats LoadWithin(const BlockProduct& p, const float* row, int64_t k) {
  if (k + kLanes <= p.depth) return Load(row + k);
  return k < p.depth ? Bits<Floats>(Load<Ints>(row + k) & LanesBelow(p.depth - k)) : Floats{};
}

/// Calls `store(k, bytes, scale)` for each sixteen values of the padded row.
template <typename StoreSixteen>
NND_INLINE void RoundBlocks(const BlockProduct& p, const float* row, const StoreSixteen& store) {
  for (int64_t first = 0; first < PaddedDepth(p); first += p.block_size) {
    // As integers, an infinity and then NaN are the largest.
    Ints magnitudes{};
    for (int64_t k = first; k < first + p.block_size; k += kLanes) {
      magnitudes = Max(magnitudes, Bits<Ints>(Abs(LoadWithin(p, row, k))));
    }
    const auto largest =
        Bits<float>(Fold<int32_t>(magnitudes, [](auto a, auto b) { return Max(a, b); }));
    const bool finite = largest <= __FLT_MAX__;
    const float inverse = finite && largest >= 1e-30F ? 127 / largest : 0;
    const float scale = finite ? largest / 127 : __builtin_nanf("");
    for (int64_t k = first; k < first + p.block_size; k += 16) {
      int8_t bytes[16];
      NND_UNROLL for (int i = 0; i < 16; i += kLanes) {
        // The client may have changed the values meanwhile.
        const Floats level = Min(Splat(127), Max(Splat(-127), LoadWithin(p, row, k + i) * inverse));
        StoreLanes<1>(ToInts(RoundEven(level)), reinterpret_cast<std::byte*>(bytes + i));
      }
      store(k, Load<Vector<int8_t, 16> >(bytes), scale);
    }
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
