#include "cpu_backend/tuned/kernels/byte_matrix.h"

#include <algorithm>

namespace nnd::tuned {

Result<ByteMatrix> ByteMatrix::Pack(int64_t columns, int64_t depth, uint8_t flip,
                                    const std::function<Column(int64_t)>& column_at,
                                    const Target& target) {
  ByteMatrix matrix;
  matrix.columns_ = columns;
  matrix.depth_ = depth;
  matrix.kernels_ = &VectorKernelsFor(target.isa);
  const int64_t width = matrix.kernels_->panel_columns;
  const int64_t padded = matrix.padded_columns();
  const int64_t padded_depth = RoundUp(depth, 4);
  NND_ASSIGN(matrix.weights_, Buffer::Allocate(padded * padded_depth, target.account, "weights"));
  NND_ASSIGN(matrix.terms_,
             Buffer::Allocate(2 * padded * sizeof(int32_t), target.account, "weights"));
  // Weights are kept signed, which takes 128 from unsigned ones.
  const int32_t shift = flip - 128;
  for (int64_t index = 0; index < columns; ++index) {
    const auto [first, stride, stored_zero_point] = column_at(index);
    auto* const packed =
        matrix.weights_.as<int8_t>() + index / width * width * padded_depth + index % width * 4;
    const int32_t zero_point = stored_zero_point + shift;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int32_t weight = (first[k * stride] ^ flip) - 128;
      packed[(k & ~3) * width + (k & 3)] = static_cast<int8_t>(weight);
      sum += weight - zero_point;
    }
    matrix.terms_.as<int32_t>()[index] = sum;
    matrix.terms_.as<int32_t>()[padded + index] = zero_point;
    matrix.has_zero_points_ |= zero_point != 0;
  }
  return matrix;
}

Result<ByteMatrix> ByteMatrix::Pack(std::span<const Operand* const> tensors, const Target& target) {
  const int64_t units = tensors[0]->shape[0];
  const int64_t depth = tensors[0]->shape[1];
  const auto column_at = [&](int64_t index) {
    const Operand& tensor = *tensors[index / units];
    return Column{&tensor.value.as<uint8_t>()[index % units * depth], 1,
                  tensor.quantization.zero_point};
  };
  return Pack(std::ssize(tensors) * units, depth, SignFlip(*tensors[0]), column_at, target);
}

ByteRow ByteMatrix::Describe(const uint8_t* row, uint8_t flip, int32_t zero_point) const {
  ByteRow terms{zero_point};
  if (!has_zero_points_) return terms;
  // A loop of fixed length, which the compiler makes vector code of.
  constexpr int64_t kBlock = 16;
  int64_t k = 0;
  for (; k + kBlock <= depth_; k += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) terms.sum += row[k + i] ^ flip;
  }
  for (; k < depth_; ++k) terms.sum += row[k] ^ flip;
  return terms;
}

void ByteMatrix::Multiply(ByteProduct product, Team& team) const {
  product.weights = weights_.as<int8_t>();
  product.quads = (depth_ + 3) / 4;
  product.columns = columns_;
  product.column_sums = terms_.as<int32_t>();
  product.column_zero_points = product.column_sums + padded_columns();
  product.input_stride = depth_;
  // A band of rows stays in the second-level cache while the panels pass.
  constexpr int64_t kBandRows = 64;
  const int64_t panels = padded_columns() / kernels_->panel_columns;
  const int64_t bands = (product.rows + kBandRows - 1) / kBandRows;
  const double item_ns =
      0.003 * depth_ * kernels_->panel_columns * (2 + std::min(product.rows, kBandRows));
  team.For(bands * panels, item_ns, [&](int64_t begin, int64_t end, int) {
    ByteProduct band = product;
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item / panels * kBandRows;
      band.rows = std::min(kBandRows, product.rows - row);
      band.input = product.input + row * depth_;
      band.row_terms = product.row_terms + row;
      band.output = static_cast<int32_t*>(product.output) + row * columns_;
      kernels_->multiply_bytes(band, item % panels);
    }
  });
}

}  // namespace nnd::tuned
