// Constant 8-bit weights, for inputs whose quantization is known only when they arrive, or whose
// sums are wanted as they are.
#pragma once

#include <functional>
#include <span>

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

class ByteMatrix {
 public:
  /// Sums of this many products fit an int32.
  static constexpr int64_t kMaxDepth = 1 << 15;

  /// Where the weights of one column lie, and their stored zero point.
  struct Column {
    const uint8_t* first = nullptr;
    int64_t stride = 1;
    int32_t zero_point = 0;
  };

  /// `flip` is the SignFlip of the weights. Requires: `depth` is from 1 to kMaxDepth.
  static Result<ByteMatrix> Pack(int64_t columns, int64_t depth, uint8_t flip,
                                 const std::function<Column(int64_t)>& column_at,
                                 const Target& target);
  /// The same from tensors of [columns, depth] of one shape and type, side by side.
  static Result<ByteMatrix> Pack(std::span<const Operand* const> tensors, const Target& target);

  int64_t columns() const { return columns_; }
  int64_t depth() const { return depth_; }
  /// `columns()` in whole panels.
  int64_t padded_columns() const { return RoundUp(columns_, kernels_->panel_columns); }

  /// The terms of a row of `depth()` bytes, whose zero point is given as it is after `flip`.
  ByteRow Describe(const uint8_t* row, uint8_t flip, int32_t zero_point) const;
  /// `product` says all but what this matrix does. Its rows are dense.
  void Multiply(ByteProduct product, Team& team) const;

 private:
  int64_t columns_ = 0;
  int64_t depth_ = 0;
  bool has_zero_points_ = false;
  const VectorKernels* kernels_ = nullptr;
  Buffer weights_;
  Buffer terms_;  // The columns' sums, then their zero points.
};

}  // namespace nnd::tuned
