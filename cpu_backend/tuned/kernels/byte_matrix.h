// Constant 8-bit weights, for inputs whose quantization is known only when they arrive, or whose
// sums are wanted as they are.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/weights/panels.h"
#include "cpu_backend/tuned/weights/weights.h"

namespace nnd::tuned {

/// Of one row of bytes, seen as unsigned.
struct ByteRow {
  int32_t zero_point = 0;
  float scale = 1;
};

/// Dense rows of bytes times a ByteMatrix, each less its zero points, in exact 32-bit sums.
struct ByteProduct {
  int64_t rows = 0;
  const uint8_t* input = nullptr;
  uint8_t flip = 0;
  const ByteRow* row_terms = nullptr;
  /// ByteMatrix::ScratchBytes, aligned to kTensorAlignment.
  std::byte* scratch = nullptr;

  /// [rows][columns] of int32 or, with `scales`, of floats: the sum times the row's and the
  /// column's scales, plus the bias, clamped. Both have ByteMatrix::padded_columns.
  void* output = nullptr;
  const float* scales = nullptr;
  const float* biases = nullptr;
  Range<float> clamp = kUnbounded;
};

/// It runs on the integer kernel of the convolutions.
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
    std::vector<int32_t> zero_points;  ///< As stored: one for all, or one for each column.
  };

  static Result<ByteMatrix> Pack(const Source& source, const Target& target);
  /// The same from tensors of [columns, depth] of one shape and type, side by side.
  static Result<ByteMatrix> Pack(std::span<const Operand* const> tensors, const Target& target);

  int64_t columns() const { return columns_; }
  int64_t depth() const { return depth_; }
  /// `columns()` in whole vectors.
  int64_t padded_columns() const { return RoundUp(columns_, kernels_->lanes); }

  uint64_t ScratchBytes(int64_t rows) const;
  void Multiply(const ByteProduct& product, Team& team) const;

 private:
  /// A band of rows stays in the second-level cache while the panels pass.
  static constexpr int64_t kBandRows = 96;

  struct Packed {
    gemm::Arithmetic arithmetic{};
    int64_t words = 0;  // Of a row.
    gemm::PanelSet panels;
    std::vector<gemm::OutputPoint> points;  // Of a band.
    /// The panels. For quads, then the columns' sums and their zero points.
    std::shared_ptr<const gemm::Weights> weights;

    /// If so, the kernel multiplies the stored input. Otherwise that is first centered.
    bool quads() const { return arithmetic != gemm::Arithmetic::kPairs; }
    bool narrow() const { return arithmetic == gemm::Arithmetic::kNarrowQuads; }
    /// In the scratch, where a staged row is followed by the sum of its bytes.
    int64_t row_bytes() const { return (words + 1) * gemm::kWordBytes; }
  };

  Result<std::shared_ptr<const Packed>> LayOut(const Source& source, const Target& target) const;
  void StageRow(const ByteProduct& product, int64_t row) const;
  /// For the band that begins at row `first`.
  void MultiplyBand(const ByteProduct& product, int64_t first, const gemm::Panel& panel) const;
  void CorrectBand(const ByteProduct& product, int64_t first, int64_t column,
                   int64_t columns) const;

  int64_t columns_ = 0;
  int64_t depth_ = 0;
  const gemm::Kernels* kernels_ = nullptr;
  std::shared_ptr<const Packed> packed_;
};

}  // namespace nnd::tuned
