// Constant 8-bit weights, for inputs whose quantization is known only when they arrive, or whose
// sums are wanted as they are.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/weights/weights.h"

namespace nnd::tuned {

class ByteMatrix {
 public:
  /// Sums of this many products fit an int32.
  static constexpr int64_t kMaxDepth = 1 << 15;

  /// Constants of one shape, whose columns stand side by side. Strides count elements.
  struct Source {
    std::vector<Bytes> parts;
    int64_t part_columns = 0;
    int64_t depth = 0;  ///< From 1 to kMaxDepth.
    int64_t column_stride = 0;
    int64_t depth_stride = 0;
    uint8_t flip = 0;                  ///< See SignFlip.
    std::vector<int32_t> zero_points;  ///< As stored, for each column.
  };

  static Result<ByteMatrix> Pack(const Source& source, const Target& target);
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
  int64_t terms_offset() const { return padded_columns() * RoundUp(depth_, 4); }
  Result<std::shared_ptr<const gemm::Weights>> LayOut(const Source& source,
                                                      const Target& target) const;

  int64_t columns_ = 0;
  int64_t depth_ = 0;
  bool has_zero_points_ = false;
  const VectorKernels* kernels_ = nullptr;
  // The panels, the columns' sums, then their zero points.
  std::shared_ptr<const gemm::Weights> packed_;
};

}  // namespace nnd::tuned
