#include "core/ops/block_product.h"

#include <algorithm>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"

namespace nnd::tuned {
namespace {

/// The scratch holds a band of staged rows.
class BlockProductKernel final : public PreparedKernel {
 public:
  BlockProductKernel(const KernelRequest& request, const BlockProductParams& params)
      : kernels_(gemm::TransformerKernelsFor(request.target.isa)),
        product_{
            params.rows,       params.depth,    params.units,        params.bits,
            params.block_size, params.blocks(), params.rounds_input, params.rows >= kMinPanelRows},
        byte_zero_points_(request.input(3).type != OperandType::kTensorFloat32) {
    product_.staged_row_bytes = kernels_.staged_row_bytes(product_);
    const int64_t most_rows = std::max(kBandBytes / product_.staged_row_bytes, kMinBandRows);
    const int64_t bands = std::max<int64_t>((params.rows + most_rows - 1) / most_rows, 1);
    band_rows_ = std::min<int64_t>(RoundUp((params.rows + bands - 1) / bands, 4), params.rows);
  }

  std::string_view name() const override { return "block product"; }
  uint64_t scratch_bytes() const override { return band_rows_ * product_.staged_row_bytes; }
  uint64_t thread_scratch_bytes() const override {
    return product_.in_panels
               ? product_.blocks * product_.block_size * panel_units() * sizeof(float)
               : 0;
  }

  Status Run(const Frame& frame) const override {
    gemm::BlockProduct band = product_;
    band.weights = frame.input<uint8_t>(1);
    band.scales = frame.input<float>(2);
    band.byte_zero_points = byte_zero_points_ ? frame.input<uint8_t>(3) : nullptr;
    band.float_zero_points = byte_zero_points_ ? nullptr : frame.input<float>(3);
    band.bias = frame.input<float>(4);
    band.staged = frame.scratch();
    for (int64_t first = 0; first < product_.rows && !frame.team().interrupted();
         first += band_rows_) {
      if (first > 0) NND_TRY(frame.team().Checkpoint());
      band.rows = std::min(band_rows_, product_.rows - first);
      band.output = frame.output<float>(0) + first * band.units;
      RunBand(band, frame.input<float>(0) + first * band.depth, frame);
    }
    return {};
  }

 private:
  static constexpr int64_t kMinPanelRows = 4;
  /// A band stays in the second-level cache while every panel passes.
  static constexpr int64_t kBandBytes = 256 << 10;
  static constexpr int64_t kMinBandRows = 48;

  int64_t panel_units() const { return 2 * kernels_.lanes; }

  void RunBand(const gemm::BlockProduct& band, const float* input, const Frame& frame) const {
    const auto depth = static_cast<double>(band.depth);
    frame.team().For(band.rows, 0.5 * depth, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        kernels_.stage_row(band, input + row * band.depth,
                           band.staged + row * band.staged_row_bytes);
      }
    });
    const int64_t units = panel_units();
    const double weight_ns =
        0.06 + (band.rounds_input ? 0.02 : 0.04) * static_cast<double>(band.rows);
    frame.team().For(
        (band.units + units - 1) / units, weight_ns * depth * static_cast<double>(units),
        [&](int64_t begin, int64_t end, int thread) {
          kernels_.multiply_blocks(band, begin * units, std::min(end * units, band.units),
                                   frame.thread_scratch().of(thread));
        });
  }

  const gemm::TransformerKernels& kernels_;
  gemm::BlockProduct product_;
  const bool byte_zero_points_;
  int64_t band_rows_ = 0;
};

}  // namespace

MadeKernel MakeBlockProductKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<BlockProductParams> params = ParseBlockProduct(*op);
  if (!params.ok()) return nullptr;
  return std::make_unique<BlockProductKernel>(request, *params);
}

}  // namespace nnd::tuned
