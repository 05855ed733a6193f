// The kernel of ThinProduct. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

/// The rounding error of a float sum grows with its length, so a long one is made in blocks.
inline constexpr int64_t kThinBlock = 256;

/// The matrix is read once, from small pages, and the processor's own prefetching stops at each.
inline void PrefetchAhead(const float* from, int64_t count) {
  constexpr int64_t kAheadBytes = 4096;
  constexpr int64_t kLineBytes = 64;
  NND_UNROLL for (int64_t at = 0; at < count * 4; at += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(from) + kAheadBytes + at);
  }
}

/// Adds up rows of the matrix, for `kVectors` vectors of columns from `column` on.
template <int kRows, int kVectors>
void CombineRows(const ThinProduct& p, int64_t column) {
  // An initializer would keep these out of registers.
  const auto clear = [](Floats(&all)[kRows][kVectors]) NND_INLINE_LAMBDA {
    NND_UNROLL for (int i = 0; i < kRows * kVectors; ++i) all[i / kVectors][i % kVectors] =
        Floats{};
  };
  Floats totals[kRows][kVectors];
  clear(totals);
  for (int64_t begin = 0; begin < p.depth; begin += kThinBlock) {
    Floats sums[kRows][kVectors];
    clear(sums);
    const int64_t end = Min(begin + kThinBlock, p.depth);
    for (int64_t k = begin; k < end; ++k) {
      const float* const right = p.right + k * p.right_stride + column;
      PrefetchAhead(right, kVectors * kLanes);
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats left = Splat(p.left[r * p.depth + k]);
        NND_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = MultiplyAdd(left, Load(right + v * kLanes), sums[r][v]);
        }
      }
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      NND_UNROLL for (int v = 0; v < kVectors; ++v) totals[r][v] += sums[r][v];
    }
  }
  for (int r = 0; r < kRows; ++r) {
    for (int64_t at = column; at < column + kVectors * kLanes; at += kLanes) {
      StoreUpTo(totals[r][(at - column) / kLanes], p.output + r * p.output_stride + at,
                p.columns - at);
    }
  }
}

template <int kRows>
void CombineAllRows(const ThinProduct& p) {
  // With 32 registers, a usual head is read in one pass.
  constexpr int kVectors = kVectorRegisters == 32 && kRows > 2 ? 4 : 8 / kRows;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= p.columns; column += kVectors * kLanes) {
    CombineRows<kRows, kVectors>(p, column);
  }
  for (; column < p.columns; column += kLanes) CombineRows<kRows, 1>(p, column);
}

/// One dot product for each lane.
template <bool kWhole>
void DotWithRows(const ThinProduct& p, int64_t row, int64_t column) {
  const float* const left = p.left + row * p.depth;
  const float* const right = p.right + column * p.right_stride;
  const int64_t last = kWhole ? kLanes - 1 : p.columns - 1 - column;
  const auto right_at = [&](int64_t lane, int64_t k) {
    return Load(right + Min(lane, last) * p.right_stride + k);
  };
  Floats sums[kLanes];
#pragma GCC unroll 16
  for (Floats& sum : sums) sum = Floats{};
  int64_t k = 0;
  for (; k + kLanes <= p.depth; k += kLanes) {
    const Floats values = Load(left + k);
    if (row == 0 && p.right_stride == p.depth) PrefetchAhead(right + k * kLanes, kLanes * kLanes);
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[lane] = MultiplyAdd(values, right_at(lane, k), sums[lane]);
    }
  }
  if (k < p.depth) {
    // Both sides are cleared, since what lies beyond may be NaN.
    const Ints present = LanesBelow(p.depth - k);
    const auto cleared = [&](Floats x) { return Bits<Floats>(Bits<Ints>(x) & present); };
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[lane] = MultiplyAdd(cleared(Load(left + k)), cleared(right_at(lane, k)), sums[lane]);
    }
  }
  StoreUpTo(FoldEach(sums, [](Floats a, Floats b) { return a + b; }),
            p.output + row * p.output_stride + column, last + 1);
}

inline void MultiplyThin(const ThinProduct& p) {
  if (p.transposed) {
    for (int64_t column = 0; column < p.columns; column += kLanes) {
      const auto dot = column + kLanes <= p.columns ? DotWithRows<true> : DotWithRows<false>;
      for (int64_t row = 0; row < p.rows; ++row) dot(p, row, column);
    }
    return;
  }
  switch (p.rows) {
    case 1: return CombineAllRows<1>(p);
    case 2: return CombineAllRows<2>(p);
    case 3: return CombineAllRows<3>(p);
    default: return CombineAllRows<ThinProduct::kMaxRows>(p);
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
