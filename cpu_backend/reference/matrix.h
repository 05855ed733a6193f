// Matrix products, on Eigen. They are summed in double, which is exact for quantized values and
// keeps float results closer to the truth than those of the devices that are compared with them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// Multiplies a [rows, depth] matrix by the transpose of a [columns, depth] one, tile by tile, so
/// that neither they nor the result need exist as a whole.
class MatrixMultiplier {
 public:
  /// Fills in the `depth` values of a row of either matrix.
  using Source = std::function<void(int64_t row, std::span<double> values)>;
  /// Takes consecutive results of one row, and may overwrite them.
  using Sink = std::function<void(int64_t row, int64_t first_column, std::span<double> sums)>;

  /// `op` is borrowed, and provides the working memory. Requires: `rows` and `columns` are not 0.
  static Result<MatrixMultiplier> Create(const KernelContext& op, int64_t rows, int64_t columns,
                                         int64_t depth);

  /// Fails only at a checkpoint.
  Status Multiply(const Source& left, const Source& right, const Sink& sink) const;

 private:
  MatrixMultiplier() = default;

  const KernelContext* op_ = nullptr;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t depth_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  std::span<double> left_;
  std::span<double> right_;
  std::span<double> sums_;
};

/// Adds `matrix`, which has `sums.size()` rows of `vector.size()`, times `vector` to `sums`.
void AddMatrixTimesVector(const float* matrix, std::span<const float> vector,
                          std::span<float> sums);

}  // namespace nnd
