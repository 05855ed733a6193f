#include "cpu_backend/tuned/kernels/byte_matrix.h"

#include <algorithm>
#include <cstring>

#include "cpu_backend/tuned/weights/recipe.h"

namespace nnd::tuned {

using gemm::kWordBytes;

namespace {

/// One column of a source, as unsigned bytes.
struct ByteColumn {
  ByteColumn(const ByteMatrix::Source& source, int64_t column)
      : first(source.parts[column / source.part_columns].as<uint8_t>().data() +
              column % source.part_columns * source.column_stride),
        stride(source.depth_stride),
        flip(source.flip),
        zero(source.zero_points[column % std::ssize(source.zero_points)] + flip) {}

  int32_t centered(int64_t k) const { return (first[k * stride] ^ flip) - zero; }

  const uint8_t* first;
  int64_t stride;
  uint8_t flip;
  int32_t zero;
};

bool IsNarrow(const ByteMatrix::Source& source, int64_t columns) {
  for (int64_t index = 0; index < columns; ++index) {
    const ByteColumn column(source, index);
    for (int64_t k = 0; k < source.depth; ++k) {
      if (std::abs(column.centered(k)) > 64) return false;
    }
  }
  return true;
}

}  // namespace

Result<std::shared_ptr<const ByteMatrix::Packed>> ByteMatrix::LayOut(const Source& source,
                                                                     const Target& target) const {
  const bool narrow =
      kernels_->integers.multiply_narrow_quads != nullptr && IsNarrow(source, columns_);
  Packed packed{narrow ? gemm::Arithmetic::kNarrowQuads : kernels_->integers.arithmetic};
  packed.words =
      RoundUp(gemm::DivideUp(depth_, packed.quads() ? 4 : 2), kernels_->integers.word_multiple);
  packed.panels = {*kernels_, 1, columns_, gemm::kPanelHeaderRows + packed.words, packed.words};
  for (uint32_t row = 0; row < kBandRows; ++row) {
    packed.points.push_back({static_cast<uint32_t>(row * packed.row_bytes()), row});
  }
  const int64_t term_count = packed.quads() ? 2 * padded_columns() : 0;
  NND_ASSIGN(gemm::Weights weights,
             gemm::Weights::Allocate(packed.panels.size_bytes + term_count * kWordBytes, target));
  auto* const terms = reinterpret_cast<int32_t*>(weights.data() + packed.panels.size_bytes);
  const int64_t depth = depth_;
  for (const gemm::Panel& panel : packed.panels.panels) {
    NND_TRY(target.Checkpoint());
    const int64_t width = panel.row_words;
    for (int64_t i = 0; i < panel.columns; ++i) {
      const ByteColumn column(source, panel.first_column + i);
      std::byte* const to =
          weights.data() + panel.offset_bytes + (gemm::kPanelHeaderRows * width + i) * kWordBytes;
      if (!packed.quads()) {
        for (int64_t k = 0; k < depth; ++k) {
          reinterpret_cast<int16_t*>(to)[(k & ~1) * width + (k & 1)] =
              static_cast<int16_t>(column.centered(k));
        }
        continue;
      }
      // Weights are kept signed, about this zero point.
      const int32_t zero = narrow ? 0 : column.zero - 128;
      int32_t sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const int32_t weight = column.centered(k);
        to[(k & ~3) * width + (k & 3)] = static_cast<std::byte>(weight + zero);
        sum += weight;
      }
      terms[panel.first_column + i] = sum;
      terms[padded_columns() + panel.first_column + i] = zero;
    }
    if (const auto arrange = kernels_->integers.arrange) {
      arrange(weights.data() + panel.offset_bytes + gemm::kPanelHeaderRows * width * kWordBytes,
              packed.words, width);
    }
  }
  packed.weights = std::move(weights).Share(target);
  return std::make_shared<const Packed>(std::move(packed));
}

Result<ByteMatrix> ByteMatrix::Pack(const Source& source, const Target& target) {
  const auto& [parts, part_columns, depth, column_stride, depth_stride, flip, zero_points] = source;
  ByteMatrix matrix;
  matrix.columns_ = std::ssize(parts) * part_columns;
  matrix.depth_ = depth;
  matrix.kernels_ = &gemm::IntegerKernelsFor(target.isa);
  Recipe recipe = Recipe(parts).Then("byte matrix", part_columns, depth, column_stride,
                                     depth_stride, flip, zero_points, target.isa);
  NND_ASSIGN(matrix.packed_, std::move(recipe).FindOrMake<Packed>(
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

uint64_t ByteMatrix::ScratchBytes(int64_t rows) const {
  return RoundUp(rows * packed_->row_bytes(), kTensorAlignment);
}

void ByteMatrix::StageRow(const ByteProduct& product, int64_t row) const {
  std::byte* const staged = product.scratch + row * packed_->row_bytes();
  const uint8_t input_flip = kernels_->integers.input_flip;
  kernels_->stage({.element = packed_->quads() ? gemm::Element::kByte : gemm::Element::kShort,
                   .flip = static_cast<uint8_t>(product.flip ^ input_flip),
                   .zero = product.row_terms[row].zero_point,
                   .rows = 1,
                   .columns = depth_},
                  reinterpret_cast<const std::byte*>(product.input + row * depth_), staged);
  if (!packed_->quads() || packed_->narrow()) return;
  const uint32_t sum = kernels_->sum_bytes(staged, depth_, input_flip) - input_flip * depth_;
  std::memcpy(staged + packed_->words * kWordBytes, &sum, sizeof sum);
}

void ByteMatrix::MultiplyBand(const ByteProduct& product, int64_t first,
                              const gemm::Panel& panel) const {
  static constexpr uint32_t kRun = 0;
  static constexpr gemm::Finish kAsTheyAre;
  const gemm::PanelSet& panels = packed_->panels;
  const std::byte* const weights = packed_->weights->data();
  const int64_t rows = std::min(kBandRows, product.rows - first);
  auto* const output = static_cast<int32_t*>(product.output) + panel.first_column;
  (packed_->narrow() ? kernels_->integers.multiply_narrow_quads : kernels_->integers.multiply)(
      {.input = product.scratch + first * packed_->row_bytes(),
       .points = packed_->points.data(),
       .point_count = rows,
       .runs = &kRun,
       .run_count = 1,
       .run_bytes = packed_->words * kWordBytes,
       .panel = weights + panel.offset_bytes,
       .columns = panel.columns,
       .next_panel = &panel != &panels.panels.back() ? weights + (&panel)[1].offset_bytes : nullptr,
       .finish = &kAsTheyAre,
       .output = reinterpret_cast<std::byte*>(output + first * columns_),
       .output_pixel_bytes = columns_ * kWordBytes});
}

void ByteMatrix::CorrectBand(const ByteProduct& product, int64_t first, int64_t column,
                             int64_t columns) const {
  if (!packed_->quads() && product.scales == nullptr) return;
  gemm::SumCorrection correction{.columns = columns,
                                 .bounds = {product.clamp.min, product.clamp.max}};
  if (packed_->quads()) {
    const std::byte* const terms = packed_->weights->data() + packed_->panels.size_bytes;
    correction.column_sums = reinterpret_cast<const int32_t*>(terms) + column;
    if (!packed_->narrow())
      correction.column_zero_points = correction.column_sums + padded_columns();
  }
  if (product.scales != nullptr) {
    correction.scales = product.scales + column;
    correction.biases = product.biases + column;
  }
  auto* const output = static_cast<int32_t*>(product.output) + column;
  for (int64_t row = first; row < std::min(first + kBandRows, product.rows); ++row) {
    correction.zero_point = product.row_terms[row].zero_point - kernels_->integers.input_flip;
    correction.scale = product.row_terms[row].scale;
    std::memcpy(&correction.sum, product.scratch + (row + 1) * packed_->row_bytes() - kWordBytes,
                kWordBytes);
    kernels_->correct_sums(correction, output + row * columns_);
  }
}

void ByteMatrix::Multiply(const ByteProduct& product, Team& team) const {
  team.For(product.rows, 10 + 0.05 * depth_, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) StageRow(product, row);
  });
  const std::vector<gemm::Panel>& panels = packed_->panels.panels;
  const int64_t count = std::ssize(panels);
  const double item_ns = gemm::kVectorNs * packed_->words * kernels_->max_panel_vectors *
                         (2 + std::min(product.rows, kBandRows));
  team.For(gemm::DivideUp(product.rows, kBandRows) * count, item_ns,
           [&](int64_t begin, int64_t end, int) {
             constexpr int64_t kCorrectedColumns = 256;
             int64_t columns = 0;
             for (int64_t item = begin; item < end; ++item) {
               const int64_t first = item / count * kBandRows;
               const gemm::Panel& panel = panels[item % count];
               MultiplyBand(product, first, panel);
               columns += panel.columns;
               if (columns < kCorrectedColumns && item + 1 < end && &panel != &panels.back())
                 continue;
               CorrectBand(product, first, panel.first_column + panel.columns - columns, columns);
               columns = 0;
             }
           });
}

}  // namespace nnd::tuned
