#include "cpu_backend/reference/matrix.h"

#include <Eigen/Core>
#include <algorithm>

#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kTileElements = 1 << 19;
/// About a millisecond.
constexpr int64_t kProductsAtOnce = 1 << 22;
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
      auto sums = Matrix<double>::Map(sums_.data(), height, width);
      const Eigen::Map<const Matrix<double>> a(left_.data(), height, depth_);
      const Eigen::Map<const Matrix<double>> b(right_.data(), width, depth_);
      sums.setZero();
      const int64_t slice = kProductsAtOnce / (height * width);
      for (int64_t first = 0; first < depth_; first += slice) {
        const int64_t count = std::min(slice, depth_ - first);
        sums.noalias() += a.middleCols(first, count) * b.middleCols(first, count).transpose();
        Pace(height * width * count);
      }
      for (int64_t i = 0; i < height; ++i) sink(row + i, column, sums_.subspan(i * width, width));
    }
  }
  return {};
}

void AddMatrixTimesVector(const float* matrix, std::span<const float> vector,
                          std::span<float> sums) {
  const int64_t depth = std::ssize(vector);
  const int64_t band = kTileElements / (depth + 1) + 1;
  for (int64_t row = 0; row < std::ssize(sums); row += band) {
    const int64_t height = std::min(band, std::ssize(sums) - row);
    InPieces(depth, [&](int64_t begin, int64_t end) {
      Eigen::VectorXf::Map(sums.data() + row, height).noalias() +=
          Eigen::Map<const Matrix<float>>(matrix + row * depth, height, depth)
              .middleCols(begin, end - begin) *
          Eigen::VectorXf::Map(vector.data() + begin, end - begin);
    });
    Pace(height * depth);
  }
}

}  // namespace nnd
