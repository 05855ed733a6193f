#include "cpu_backend/reference/matrix.h"

#include <Eigen/Core>
#include <algorithm>

namespace nnd {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kTileElements = 1 << 19;
constexpr int64_t kMaxTileRows = 64;
constexpr int64_t kMaxTileColumns = 512;

void LoadRows(const MatrixMultiplier::Source& source, int64_t first, int64_t count, int64_t depth,
              std::span<double> tile) {
  for (int64_t row = 0; row < count; ++row) source(first + row, tile.subspan(row * depth, depth));
}

}  // namespace

Result<MatrixMultiplier> MatrixMultiplier::Create(const KernelContext& op, int64_t rows,
                                                  int64_t columns, int64_t depth) {
  const int64_t fitting = kTileElements / (depth + 1) + 1;
  MatrixMultiplier m;
  m.op_ = &op;
  m.rows_ = rows;
  m.columns_ = columns;
  m.depth_ = depth;
  m.tile_rows_ = std::min({rows, fitting, kMaxTileRows});
  // Wide tiles save loading rows again, which is no gain if they are few.
  m.tile_columns_ = std::min({columns, fitting, 16 * m.tile_rows_, kMaxTileColumns});
  NND_ASSIGN(m.left_, op.Scratch<double>(m.tile_rows_ * depth));
  NND_ASSIGN(m.right_, op.Scratch<double>(m.tile_columns_ * depth));
  NND_ASSIGN(m.sums_, op.Scratch<double>(m.tile_rows_ * m.tile_columns_));
  return m;
}

Status MatrixMultiplier::Multiply(const Source& left, const Source& right, const Sink& sink) const {
  for (int64_t column = 0; column < columns_; column += tile_columns_) {
    const int64_t width = std::min(tile_columns_, columns_ - column);
    LoadRows(right, column, width, depth_, right_);
    for (int64_t row = 0; row < rows_; row += tile_rows_) {
      NND_TRY(op_->Checkpoint());
      const int64_t height = std::min(tile_rows_, rows_ - row);
      if (column == 0 || rows_ > tile_rows_) LoadRows(left, row, height, depth_, left_);
      Matrix<double>::Map(sums_.data(), height, width).noalias() =
          Eigen::Map<const Matrix<double>>(left_.data(), height, depth_) *
          Eigen::Map<const Matrix<double>>(right_.data(), width, depth_).transpose();
      for (int64_t i = 0; i < height; ++i) sink(row + i, column, sums_.subspan(i * width, width));
    }
  }
  return {};
}

void AddMatrixTimesVector(const float* matrix, std::span<const float> vector,
                          std::span<float> sums) {
  Eigen::VectorXf::Map(sums.data(), std::ssize(sums)).noalias() +=
      Eigen::Map<const Matrix<float>>(matrix, std::ssize(sums), std::ssize(vector)) *
      Eigen::VectorXf::Map(vector.data(), std::ssize(vector));
}

}  // namespace nnd
