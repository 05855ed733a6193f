#include "cpu_backend/tuned/kernels/byte_matrix.h"

#include <algorithm>

#include "cpu_backend/tuned/weights/recipe.h"

namespace nnd::tuned {

Result<std::shared_ptr<const gemm::Weights>> ByteMatrix::LayOut(const Source& source,
                                                                const Target& target) const {
  const int64_t width = kernels_->panel_columns;
  const int64_t padded = padded_columns();
  const int64_t padded_depth = RoundUp(depth_, 4);
  NND_ASSIGN(gemm::Weights weights,
             gemm::Weights::Allocate(terms_offset() + 2 * padded * sizeof(int32_t), target));
  auto* const terms = reinterpret_cast<int32_t*>(weights.data() + terms_offset());
  const int64_t depth = depth_;
  const int64_t stride = source.depth_stride;
  const uint8_t flip = source.flip;
  for (int64_t index = 0; index < columns_; ++index) {
    const uint8_t* const first = source.parts[index / source.part_columns].as<uint8_t>().data() +
                                 index % source.part_columns * source.column_stride;
    auto* const packed = reinterpret_cast<int8_t*>(weights.data()) +
                         index / width * width * padded_depth + index % width * 4;
    // Weights are kept signed, which takes 128 from unsigned ones.
    const int32_t zero_point = source.zero_points[index] + flip - 128;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int32_t weight = (first[k * stride] ^ flip) - 128;
      packed[(k & ~3) * width + (k & 3)] = static_cast<int8_t>(weight);
      sum += weight - zero_point;
    }
    terms[index] = sum;
    terms[padded + index] = zero_point;
  }
  return std::move(weights).Share(target);
}

Result<ByteMatrix> ByteMatrix::Pack(const Source& source, const Target& target) {
  const auto& [parts, part_columns, depth, column_stride, depth_stride, flip, zero_points] = source;
  ByteMatrix matrix;
  matrix.columns_ = std::ssize(zero_points);
  matrix.depth_ = depth;
  matrix.has_zero_points_ = std::ranges::count(zero_points, 128 - flip) != matrix.columns_;
  matrix.kernels_ = &VectorKernelsFor(target.isa);
  Recipe recipe = Recipe(parts).Then("byte matrix", part_columns, depth, column_stride,
                                     depth_stride, flip, zero_points, target.isa);
  NND_ASSIGN(matrix.packed_, std::move(recipe).FindOrMake<gemm::Weights>(
                                 target, [&] { return matrix.LayOut(source, target); }));
  return matrix;
}

Result<ByteMatrix> ByteMatrix::Pack(std::span<const Operand* const> tensors, const Target& target) {
  Source source{.part_columns = tensors[0]->shape[0],
                .depth = tensors[0]->shape[1],
                .column_stride = tensors[0]->shape[1],
                .depth_stride = 1,
                .flip = SignFlip(*tensors[0])};
  for (const Operand* const tensor : tensors) {
    source.parts.push_back(tensor->value);
    source.zero_points.insert(source.zero_points.end(), source.part_columns,
                              tensor->quantization.zero_point);
  }
  return Pack(source, target);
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
  product.weights = reinterpret_cast<const int8_t*>(packed_->data());
  product.quads = (depth_ + 3) / 4;
  product.columns = columns_;
  product.column_sums = reinterpret_cast<const int32_t*>(packed_->data() + terms_offset());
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
