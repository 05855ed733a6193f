#include "cpu_backend/tuned/kernels/nan_repair.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace nnd::tuned {
namespace {

/// The scratch holds the sum of each input pixel, which is finite only if all its channels are.
/// Then comes room for a copy of the input.
class NanRepairKernel final : public PreparedKernel {
 public:
  NanRepairKernel(std::unique_ptr<PreparedKernel> kernel, const KernelRequest& request,
                  Bytes weights)
      : kernel_(std::move(kernel)),
        c_(*request.node.as<Convolution>()),
        weights_(std::move(weights)),
        pixels_(c_.input.shape().elements(0, 3)),
        sum_rows_(request.kernels().span(Function::kRowSum)) {}

  std::string_view name() const override { return kernel_->name(); }
  uint64_t scratch_bytes() const override {
    return pixels_ * (1 + c_.input.channels) * sizeof(float) + kTensorTailBytes;
  }

  Status Run(const Frame& frame) const override {
    float total = 0;
    sum_rows_(frame.input(0), nullptr, nullptr, &total, 1,
              {.columns = pixels_ * c_.input.channels});
    if (std::isfinite(total)) return kernel_->Run(frame);
    NND_TRY(RunOnFiniteCopy(frame));
    sum_rows_(frame.input(0), nullptr, nullptr, frame.scratch(), pixels_,
              {.columns = c_.input.channels});
    const double pixel_ns = 1.0 * c_.output.channels * c_.taps() * (c_.group_inputs() + 4);
    frame.team().For(c_.output.shape().elements(0, 3), pixel_ns,
                     [&](int64_t begin, int64_t end, int /*thread*/) {
                       for (int64_t pixel = begin; pixel < end; ++pixel) Repair(frame, pixel);
                     });
    return {};
  }

 private:
  Status RunOnFiniteCopy(const Frame& frame) const {
    const auto* const input = frame.input<float>(0);
    float* const copy = frame.scratch<float>() + pixels_;
    std::replace_copy_if(
        input, input + pixels_ * c_.input.channels, copy, [](float x) { return !std::isfinite(x); },
        0.0F);
    const uintptr_t base = 0;
    const Place from{.offset = reinterpret_cast<uintptr_t>(copy)};
    const Place to{.offset = reinterpret_cast<uintptr_t>(frame.output(0))};
    return kernel_->Run({&base, &from, &to, nullptr, frame.team()});
  }

  /// The input position that `tap` joins to output position `at`, or -1.
  int64_t Source(const WindowAxis& axis, int64_t at, int64_t tap, int64_t input_size) const {
    int64_t position = axis.position(at, tap);
    if (c_.transposed) {
      const int64_t offset = at - axis.position(0, tap);
      position = offset % axis.stride == 0 ? offset / axis.stride : -1;
    }
    return position >= 0 && position < input_size ? position : -1;
  }

  /// Calls `visit(tap, input pixel)` for the window of an output pixel.
  void VisitWindow(int64_t pixel, const auto& visit) const {
    const int64_t row = pixel / c_.output.width;
    const int64_t first_row = row / c_.output.height * c_.input.height;
    for (int64_t down = 0; down < c_.window.y.size; ++down) {
      const int64_t y = Source(c_.window.y, row % c_.output.height, down, c_.input.height);
      for (int64_t across = 0; y >= 0 && across < c_.window.x.size; ++across) {
        const int64_t x = Source(c_.window.x, pixel % c_.output.width, across, c_.input.width);
        if (x >= 0) visit(down * c_.window.x.size + across, (first_row + y) * c_.input.width + x);
      }
    }
  }

  void Repair(const Frame& frame, int64_t pixel) const {
    float total = 0;
    VisitWindow(pixel, [&](int64_t, int64_t source) { total += frame.scratch<float>()[source]; });
    if (std::isfinite(total)) return;
    const int64_t depth = c_.group_inputs();
    for (int64_t channel = 0; channel < c_.output.channels; ++channel) {
      const float* const group = frame.input<float>(0) + channel / c_.group_outputs() * depth;
      float sum = c_.bias.as<float>()[channel];
      VisitWindow(pixel, [&](int64_t tap, int64_t source) {
        const float* const weights = &weights_.as<float>()[(channel * c_.taps() + tap) * depth];
        sum = std::inner_product(weights, weights + depth, group + source * c_.input.channels, sum);
      });
      frame.output<float>(0)[pixel * c_.output.channels + channel] = c_.clamp.Clamp(sum);
    }
  }

  const std::unique_ptr<PreparedKernel> kernel_;
  const Convolution c_;
  const Bytes weights_;
  const int64_t pixels_;  // Of the input.
  const SpanKernel sum_rows_;
};

}  // namespace

std::unique_ptr<PreparedKernel> WithNanRepair(std::unique_ptr<PreparedKernel> kernel,
                                              const KernelRequest& request, Bytes weights) {
  return std::make_unique<NanRepairKernel>(std::move(kernel), request, std::move(weights));
}

}  // namespace nnd::tuned
