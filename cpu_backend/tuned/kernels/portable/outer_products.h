// See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

struct FloatPair {
  Floats half[2];
};

/// Scalars that are read where they lie.
struct StridedMatrix {
  const float* values;
  int64_t row_stride;
  int64_t depth_stride;
};

/// Calls `finish(row, sums)` for each of `rows`, with the sum over k of `left(row, k) * right[k]`.
template <int kRows = 6, typename Finisher>
NND_INLINE void SumOuterProducts(StridedMatrix left, int64_t rows, const FloatPair* right,
                                 int64_t depth, const Finisher& finish, int64_t row = 0) {
  for (; row + kRows <= rows; row += kRows) {
    Floats sums[kRows][2] = {};
    const float* column = left.values + row * left.row_stride;
    for (int64_t k = 0; k < depth; ++k, column += left.depth_stride) {
      const Floats first = right[k].half[0];
      const Floats second = right[k].half[1];
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats value = Splat(column[r * left.row_stride]);
        sums[r][0] = MultiplyAdd(value, first, sums[r][0]);
        sums[r][1] = MultiplyAdd(value, second, sums[r][1]);
      }
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r) finish(row + r, FloatPair{{sums[r][0], sums[r][1]}});
  }
  if constexpr (kRows > 1)
    SumOuterProducts<kRows == 6 ? 4 : 1>(left, rows, right, depth, finish, row);
}

}  // namespace
}  // namespace nnd::tuned::gemm
