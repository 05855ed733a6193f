// Products of two float tensors, such as those of attention.
#include "cpu_backend/tuned/gemm/matmul.h"

#include <algorithm>

#include "core/ops/matrix_product.h"
#include "cpu_backend/tuned/weights/panels.h"

namespace nnd::tuned {
namespace gemm {
namespace {

/// Of the depth and of the columns. It bounds the offsets in a band, and the list of panels.
constexpr int64_t kMaxSide = 1 << 20;

/// For so few rows that packing the right side would take longer than multiplying by it.
class ThinMatMulKernel final : public PreparedKernel {
 public:
  ThinMatMulKernel(const MatMulParams& params, const Target& target)
      : p_(params), kernels_(*KernelsFor(target.isa)) {}

  std::string_view name() const override { return "matrix product"; }

  Status Run(const Frame& frame) const override {
    constexpr int64_t kPartColumns = 512;
    const int64_t parts = DivideUp(p_.columns, kPartColumns);
    const double part_ns = kFarByteNs * kWordBytes * p_.depth * std::min(p_.columns, kPartColumns);
    frame.team().For(p_.batches.elements() * parts, part_ns, [&](int64_t begin, int64_t end, int) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t batch = item / parts;
        const int64_t column = item % parts * kPartColumns;
        kernels_.multiply_thin(
            {.rows = p_.rows,
             .depth = p_.depth,
             .columns = std::min(kPartColumns, p_.columns - column),
             .left =
                 frame.input<float>(0) + p_.SourceBatch(p_.a_batches, batch) * p_.rows * p_.depth,
             .right = frame.input<float>(1) +
                      p_.SourceBatch(p_.b_batches, batch) * p_.depth * p_.columns +
                      column * (p_.transpose_b ? p_.depth : 1),
             .right_stride = p_.transpose_b ? p_.depth : p_.columns,
             .transposed = p_.transpose_b,
             .output = frame.output<float>(0) + batch * p_.rows * p_.columns + column,
             .output_stride = p_.columns});
      }
    });
    return {};
  }

 private:
  const MatMulParams p_;
  const Kernels& kernels_;
};

/// Panels are packed as it runs.
class MatMulKernel final : public PreparedKernel {
 public:
  MatMulKernel(const MatMulParams& params, const Target& target)
      : p_(params),
        isa_(target.isa),
        kernels_(*KernelsFor(isa_)),
        panels_(kernels_, 1, p_.columns, kPanelHeaderRows + p_.depth, p_.depth),
        threads_(target.threads) {
    bands_ = CountMatMulBands(p_, p_.depth * kWordBytes, std::ssize(panels_.panels), threads_);
    for (uint32_t row = 0; row < DivideUp(p_.rows, bands_); ++row) {
      points_.push_back({static_cast<uint32_t>(row * p_.depth * kWordBytes), row});
    }
  }

  std::string_view name() const override { return "matrix product"; }
  uint64_t scratch_bytes() const override { return threads_ * thread_floats() * kWordBytes; }

  Status Run(const Frame& frame) const override {
    const int64_t panels = std::ssize(panels_.panels);
    constexpr int64_t kPackingRows = 8;  // What packing a panel costs.
    const int64_t panel_vectors = panel_floats() / kernels_.lanes;
    const double item_ns =
        kVectorNs * static_cast<double>((std::ssize(points_) + kPackingRows) * panel_vectors);
    frame.team().For(p_.batches.elements() * bands_ * panels, item_ns,
                     [&](int64_t begin, int64_t end, int thread) {
                       float* const scratch = frame.scratch<float>() + thread * thread_floats();
                       for (int64_t item = begin; item < end; ++item) {
                         Multiply(frame, item / panels, panels_.panels[item % panels],
                                  item == begin || item % panels == 0, scratch);
                       }
                     });
    return {};
  }

 private:
  int64_t panel_floats() const { return (kPanelHeaderRows + p_.depth) * panels_.widest_row_words; }
  /// A panel, then a band of `a` if that is transposed.
  int64_t thread_floats() const {
    return RoundUp(panel_floats() + (p_.transpose_a ? std::ssize(points_) * p_.depth : 0),
                   kTensorAlignment / kWordBytes);
  }

  void Pack(const float* b, const Panel& panel, float* to) const {
    // Stray denormals in unused columns would slow some processors down.
    const int64_t cleared = kPanelHeaderRows + (panel.columns < panel.row_words ? p_.depth : 0);
    std::fill_n(to, cleared * panel.row_words, 0.0F);
    const int64_t column_stride = p_.transpose_b ? p_.depth : 1;
    CopyWords(isa_, b + panel.first_column * column_stride, p_.depth, panel.columns,
              p_.transpose_b ? 1 : p_.columns, column_stride,
              to + kPanelHeaderRows * panel.row_words, panel.row_words);
  }

  void Multiply(const Frame& frame, int64_t band, const Panel& panel, bool new_band,
                float* scratch) const {
    static constexpr uint32_t kRun = 0;
    static constexpr Finish kAsTheyAre{.bounds = {kUnbounded.min, kUnbounded.max}};
    const int64_t batch = band / bands_;
    const int64_t first = p_.rows * (band % bands_) / bands_;
    const int64_t rows = p_.rows * (band % bands_ + 1) / bands_ - first;
    const float* a =
        frame.input<float>(0) + p_.SourceBatch(p_.a_batches, batch) * p_.rows * p_.depth;
    if (p_.transpose_a) {
      float* const copy = scratch + panel_floats();
      if (new_band) CopyWords(isa_, a + first, rows, p_.depth, 1, p_.rows, copy, p_.depth);
      a = copy;
    } else {
      a += first * p_.depth;
    }
    Pack(frame.input<float>(1) + p_.SourceBatch(p_.b_batches, batch) * p_.depth * p_.columns, panel,
         scratch);
    kernels_.multiply_floats(
        {.input = reinterpret_cast<const std::byte*>(a),
         .points = points_.data(),
         .point_count = rows,
         .runs = &kRun,
         .run_count = 1,
         .run_bytes = p_.depth * kWordBytes,
         .panel = reinterpret_cast<const std::byte*>(scratch),
         .columns = panel.columns,
         .finish = &kAsTheyAre,
         .output = frame.output(0) +
                   ((batch * p_.rows + first) * p_.columns + panel.first_column) * kWordBytes,
         .output_pixel_bytes = p_.columns * kWordBytes});
  }

  const MatMulParams p_;
  const Isa isa_;
  const Kernels& kernels_;
  const PanelSet panels_;
  const int threads_;
  int64_t bands_ = 0;  // Of rows, in each matrix.
  std::vector<OutputPoint> points_;
};

}  // namespace

int64_t CountMatMulBands(const MatMulParams& params, int64_t row_bytes, int64_t panels,
                         int threads) {
  constexpr int64_t kMinBandRows = 48;
  constexpr int64_t kMaxBandRows = 512;
  const int64_t fitting = CoreCacheBytes() / 2 / row_bytes;
  const int64_t bands = DivideUp(params.rows, std::clamp(fitting, kMinBandRows, kMaxBandRows));
  if (params.batches.elements() * panels >= threads) return bands;
  return std::min(DivideUp(bands, threads) * threads, params.rows);
}

}  // namespace gemm

bool HasMatMul(const MatMulParams& params, const ProductEncodings& encodings, Isa isa) {
  const auto& [a, b, output] = encodings;
  return gemm::KernelsFor(isa) != nullptr &&
         std::max(params.depth, params.columns) <= gemm::kMaxSide &&
         (IsFloat32(a) ||
          (IsQuant8(a) && IsQuant8(b) && IsQuant8(output) && params.depth <= kMaxByteDepth));
}

std::unique_ptr<PreparedKernel> MakeMatMul(const MatMulParams& params,
                                           const ProductEncodings& encodings,
                                           const Target& target) {
  if (!HasMatMul(params, encodings, target.isa)) return nullptr;
  if (!IsFloat32(encodings.a)) return gemm::MakeByteMatMul(params, encodings, target);
  if (params.rows <= gemm::ThinProduct::kMaxRows && (!params.transpose_a || params.rows == 1)) {
    return std::make_unique<gemm::ThinMatMulKernel>(params, target);
  }
  return std::make_unique<gemm::MatMulKernel>(params, target);
}

MadeKernel MakeMatMulKernel(const KernelRequest& request) {
  const Result<MatMulParams> params = ParseMatMul(*NodeOperation(request.network, request.node));
  if (!params.ok()) return nullptr;
  return MakeMatMul(*params, {request.input(0), request.input(1), request.output(0)},
                    request.target);
}

}  // namespace nnd::tuned
