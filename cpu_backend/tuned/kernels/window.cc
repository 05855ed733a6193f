// Pools, and reductions over axes other than the last.
#include <algorithm>
#include <tuple>

#include "core/ops/lanes.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/long_reduction.h"

namespace nnd::tuned {
namespace {

WindowReduction DescribeReduction(const KernelRequest& request, Combiner combiner,
                                  Range<float> clamp) {
  WindowReduction window{.combiner = combiner, .bytes = IsQuant8(request.input(0))};
  if (window.bytes) window.params.a_flip = SignFlip(request.input(0));
  SetOutputRange(window.params, request.output(0), clamp);
  return window;
}

/// Turns the sum of some stored values into the stored value of their sum or mean.
class SumScaling {
 public:
  SumScaling(const Operand& input, const Operand& output, bool mean) : mean_(mean) {
    if (!IsQuant8(input)) return;
    ratio_ = input.quantization.scale / output.quantization.scale;
    input_zero_ = input.quantization.zero_point + SignFlip(input);
    output_zero_ = UnsignedZeroPoint(output);
  }

  void Apply(WindowReduction& window) const {
    if (window.combiner != Combiner::kSum) return;
    const int64_t count = window.rows * window.columns;
    // The zero points come off in integers: a float would round their sum, and the difference.
    window.initial_sum = static_cast<int32_t>(-count * input_zero_);
    window.params.scale = mean_ ? ratio_ / static_cast<float>(count) : ratio_;
    window.params.offset = output_zero_;
  }

 private:
  bool mean_;
  float ratio_ = 1;
  int32_t input_zero_ = 0;
  float output_zero_ = 0;
};

class PoolingKernel final : public PreparedKernel {
 public:
  PoolingKernel(const KernelRequest& request, const Pooling& params)
      : params_(params),
        window_(DescribeReduction(request, params.combiner, FloatRange(params.activation))),
        scaling_(request.input(0), request.output(0), true),
        element_bytes_(ElementBytes(request.input(0).type)),
        kernels_(request.kernels()) {
    const int64_t channels = params.input.channels;
    window_.channels = window_.column_stride = window_.output_step = channels;
    window_.row_stride = params.input.width * channels;
    window_.input_step = params.window.x.stride * channels;
  }

  std::string_view name() const override { return "pool"; }

  Status Run(const Frame& frame) const override {
    const double row_ns = 0.05 * params_.output.width * (params_.input.channels + 8) *
                          params_.window.y.size * params_.window.x.size;
    const int64_t rows = params_.output.batches * params_.output.height;
    if (row_ns > kMaxReductionItemNs) {
      // A failure is final, and ends the execution after this kernel.
      const auto in_parts = [&](const WindowReduction& window, const std::byte* from,
                                std::byte* to) {
        std::ignore = ReduceInParts(kernels_, window, from, to, frame.team());
      };
      for (int64_t row = 0; row < rows && !frame.team().interrupted(); ++row)
        PoolRow(frame, row, in_parts);
      return {};
    }
    frame.team().For(rows, row_ns, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) PoolRow(frame, row, kernels_.reduce_window);
    });
    return {};
  }

 private:
  template <typename Reduce>
  void PoolRow(const Frame& frame, int64_t row, const Reduce& reduce) const {
    const auto& [input, output, geometry, activation] = params_;
    const int64_t batch = row / output.height;
    const int64_t y = row % output.height;
    const int64_t top = geometry.y.position(y, 0);
    WindowReduction window = window_;
    window.rows = std::min(top + geometry.y.size, input.height) - std::max<int64_t>(top, 0);
    for (int64_t x = 0; x < output.width; x += window.positions) {
      const int64_t left = geometry.x.position(x, 0);
      const int64_t room = input.width - left - geometry.x.size;
      window.columns = geometry.x.size + std::min<int64_t>(left, 0) + std::min<int64_t>(room, 0);
      // The windows that touch no padding go in one call.
      window.positions =
          left < 0 || room < 0 ? 1 : std::min(room / geometry.x.stride + 1, output.width - x);
      scaling_.Apply(window);
      const int64_t from =
          input.offset(batch, std::max<int64_t>(top, 0), std::max<int64_t>(left, 0));
      reduce(window, frame.input(0) + from * element_bytes_,
             frame.output(0) + output.offset(batch, y, x) * element_bytes_);
    }
  }

  const PoolingParams params_;
  WindowReduction window_;
  const SumScaling scaling_;
  const int64_t element_bytes_;
  const VectorKernels& kernels_;
};

class ReductionKernel final : public PreparedKernel {
 public:
  ReductionKernel(const KernelRequest& request, const Reduction& reduction, const Lanes& lanes)
      : lanes_(lanes),
        window_(DescribeReduction(request, reduction.combiner, kUnbounded)),
        element_bytes_(ElementBytes(request.input(0).type)),
        kernels_(request.kernels()) {
    window_.columns = lanes.size;
    window_.channels = window_.column_stride = window_.output_step = lanes.inner;
    window_.input_step = lanes.size * lanes.inner;
    SumScaling(request.input(0), request.output(0), reduction.mean).Apply(window_);
  }

  std::string_view name() const override { return "reduce"; }

  Status Run(const Frame& frame) const override {
    const double item_ns = 0.05 * lanes_.size * (lanes_.inner + 8);
    if (item_ns > kMaxReductionItemNs) {
      WindowReduction window = window_;
      window.positions = lanes_.outer;
      return ReduceInParts(kernels_, window, frame.input(0), frame.output(0), frame.team());
    }
    frame.team().For(lanes_.outer, item_ns, [&](int64_t begin, int64_t end, int) {
      WindowReduction window = window_;
      window.positions = end - begin;
      kernels_.reduce_window(window, frame.input(0) + begin * window.input_step * element_bytes_,
                             frame.output(0) + begin * window.output_step * element_bytes_);
    });
    return {};
  }

 private:
  const Lanes lanes_;
  WindowReduction window_;
  const int64_t element_bytes_;
  const VectorKernels& kernels_;
};

}  // namespace

MadeKernel MakePoolingKernel(const KernelRequest& request) {
  const auto* pooling = request.node.as<Pooling>();
  if (pooling == nullptr) return nullptr;
  return std::make_unique<PoolingKernel>(request, *pooling);
}

MadeKernel MakeReductionKernel(const KernelRequest& request) {
  const auto* reduction = request.node.as<Reduction>();
  if (reduction == nullptr) return nullptr;
  const auto [outer, size, inner] = *reduction->lanes();
  return std::make_unique<ReductionKernel>(request, *reduction,
                                           Lanes{outer.Fix(), size.Fix(), inner.Fix()});
}

}  // namespace nnd::tuned
