#include <algorithm>
#include <bit>

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/gemm/matmul.h"

namespace nnd::tuned::gemm {
namespace {

/// Each panel is packed as it runs, as a convolution's weights are.
class ByteMatMulKernel final : public PreparedKernel {
 public:
  ByteMatMulKernel(const MatMulParams& params, const ProductEncodings& encodings,
                   const Target& target)
      : p_(params),
        isa_(target.isa),
        kernels_(*KernelsFor(isa_)),
        quads_(kernels_.integers.arithmetic == Arithmetic::kQuads),
        words_(RoundUp(DivideUp(p_.depth, quads_ ? 4 : 2), kernels_.integers.word_multiple)),
        panels_(kernels_, 1, p_.columns, kPanelHeaderRows + words_, words_),
        threads_(target.threads) {
    const auto& [a, b, output] = encodings;
    const Element element = quads_ ? Element::kByte : Element::kShort;
    left_ = InputStaging(a, element, kernels_);
    right_ = {.element = element,
              .flip = static_cast<uint8_t>(SignFlip(b) ^ (quads_ ? 0x80 : 0)),
              .zero = b.quantization.zero_point + SignFlip(b)};
    scale_ = static_cast<float>(std::min(
        double{a.quantization.scale} * b.quantization.scale / output.quantization.scale, 0x1p20));
    const Range<int32_t> stored = StoredClamp(kUnbounded, output.type, output.quantization);
    finish_ = {.element = Element::kByte,
               .zero = static_cast<float>(output.quantization.zero_point),
               .bounds = {static_cast<float>(stored.min), static_cast<float>(stored.max)}};

    bands_ = CountMatMulBands(p_, row_bytes(), std::ssize(panels_.panels), threads_);
    for (uint32_t row = 0; row < DivideUp(p_.rows, bands_); ++row) {
      points_.push_back({static_cast<uint32_t>(row * row_bytes()), row});
    }
    const int64_t rows = std::ssize(points_);
    const int64_t width = panels_.widest_row_words;
    const auto place = [&](int64_t size_bytes) {
      return std::exchange(thread_bytes_, thread_bytes_ + RoundUp(size_bytes, kTensorAlignment));
    };
    offsets_ = {.rows = place(rows * row_bytes()),
                .terms = place(rows * kWordBytes),
                .columns = place(width * row_bytes()),
                .ones = place(row_bytes()),
                .panel = place((kPanelHeaderRows + words_) * width * kWordBytes),
                .transposed = place(std::max(rows, width) * p_.depth)};
  }

  std::string_view name() const override { return "matrix product"; }
  uint64_t scratch_bytes() const override { return threads_ * thread_bytes_; }

  Status Run(const Frame& frame) const override {
    const int64_t panels = std::ssize(panels_.panels);
    constexpr int64_t kPackingRows = 24;  // What packing a panel costs.
    const double item_ns =
        kVectorNs * static_cast<double>((std::ssize(points_) + kPackingRows) * (words_ + 4) *
                                        kernels_.max_panel_vectors);
    frame.team().For(p_.batches.elements() * bands_ * panels, item_ns,
                     [&](int64_t begin, int64_t end, int thread) {
                       std::byte* const scratch = frame.scratch() + thread * thread_bytes_;
                       // The end of each column stays 0, so that of a row may hold anything.
                       std::fill(scratch + offsets_.columns, scratch + offsets_.ones, std::byte{0});
                       std::fill_n(scratch + offsets_.ones, row_bytes(), std::byte{1});
                       for (int64_t item = begin; item < end; ++item) {
                         Multiply(frame, item / panels, panels_.panels[item % panels],
                                  item == begin || item % panels == 0, scratch);
                       }
                     });
    return {};
  }

 private:
  static constexpr uint32_t kRun = 0;

  int64_t row_bytes() const { return words_ * kWordBytes; }
  /// What each weight of a quad lacks.
  int32_t weight_offset() const { return quads_ ? 0x80 - right_.zero : 0; }

  /// Stages `count` of a matrix's `lines` from `first` on. If `across`, each lies across its rows.
  void StageLines(Staging staging, const std::byte* matrix, int64_t lines, bool across,
                  int64_t first, int64_t count, std::byte* scratch, int64_t offset) const {
    const std::byte* from = matrix + first * p_.depth;
    if (across) {
      const Plane plane{count, p_.depth, 1, lines, p_.depth, 1};
      from = scratch + offsets_.transposed;
      VectorKernelsFor(isa_).copy_plane(plane, 1)(plane, matrix + first,
                                                  scratch + offsets_.transposed);
    }
    staging.rows = count;
    staging.columns = p_.depth;
    staging.to_row_bytes = row_bytes();
    kernels_.stage(staging, from, scratch + offset);
  }

  void Pack(const std::byte* b, const Panel& panel, std::byte* scratch) const {
    auto* const header = reinterpret_cast<uint32_t*>(scratch + offsets_.panel);
    uint32_t* const weights = header + kPanelHeaderRows * panel.row_words;
    StageLines(right_, b, p_.columns, !p_.transpose_b, panel.first_column, panel.columns, scratch,
               offsets_.columns);
    CopyWords(isa_, scratch + offsets_.columns, words_, panel.row_words, 1, words_, weights,
              panel.row_words);
    if (const auto arrange = kernels_.integers.arrange) {
      arrange(reinterpret_cast<std::byte*>(weights), words_, panel.row_words);
    }
    std::fill_n(header, panel.row_words, static_cast<uint32_t>(weight_offset() * p_.depth));
    std::fill_n(header + panel.row_words, panel.row_words, std::bit_cast<uint32_t>(scale_));
    if (!quads_) return;
    // A row of ones gives the sums of the columns, which the input's zero point multiplies.
    static constexpr Finish kAsTheyAre;
    Product ones = ProductOf(scratch + offsets_.ones, 1, panel, scratch);
    ones.finish = &kAsTheyAre;
    ones.output = scratch + offsets_.panel;
    kernels_.integers.multiply(ones);
    const auto factor = static_cast<uint32_t>(kernels_.integers.input_flip - left_.zero);
    for (uint32_t& sum : std::span(header, panel.row_words)) sum *= factor;
  }

  Product ProductOf(const std::byte* input, int64_t rows, const Panel& panel,
                    const std::byte* scratch) const {
    return {.input = input,
            .points = points_.data(),
            .point_count = rows,
            .runs = &kRun,
            .run_count = 1,
            .run_bytes = row_bytes(),
            .panel = scratch + offsets_.panel,
            .columns = panel.columns,
            .finish = &finish_,
            .output_pixel_bytes = p_.columns};
  }

  void Multiply(const Frame& frame, int64_t band, const Panel& panel, bool new_band,
                std::byte* scratch) const {
    const int64_t batch = band / bands_;
    const int64_t first = p_.rows * (band % bands_) / bands_;
    const int64_t rows = p_.rows * (band % bands_ + 1) / bands_ - first;
    auto* const terms = reinterpret_cast<int32_t*>(scratch + offsets_.terms);
    Product product = ProductOf(scratch + offsets_.rows, rows, panel, scratch);
    if (new_band) {
      StageLines(left_, frame.input(0) + p_.SourceBatch(p_.a_batches, batch) * p_.rows * p_.depth,
                 p_.rows, p_.transpose_a, first, rows, scratch, offsets_.rows);
      if (weight_offset() != 0) kernels_.sum_windows(product, p_.depth, weight_offset(), terms);
    }
    Pack(frame.input(1) + p_.SourceBatch(p_.b_batches, batch) * p_.depth * p_.columns, panel,
         scratch);
    product.point_terms = weight_offset() != 0 ? terms : nullptr;
    product.output = frame.output(0) + (batch * p_.rows + first) * p_.columns + panel.first_column;
    kernels_.integers.multiply(product);
  }

  const MatMulParams p_;
  const Isa isa_;
  const Kernels& kernels_;
  const bool quads_;
  const int64_t words_;
  const PanelSet panels_;
  const int threads_;
  Staging left_;
  Staging right_;
  float scale_ = 0;
  Finish finish_;
  int64_t bands_ = 0;  // Of rows, in each matrix.
  std::vector<OutputPoint> points_;
  struct {
    int64_t rows, terms, columns, ones, panel, transposed;
  } offsets_{};  // In a thread's scratch.
  int64_t thread_bytes_ = 0;
};

}  // namespace

std::unique_ptr<PreparedKernel> MakeByteMatMul(const MatMulParams& params,
                                               const ProductEncodings& encodings,
                                               const Target& target) {
  return std::make_unique<ByteMatMulKernel>(params, encodings, target);
}

}  // namespace nnd::tuned::gemm
