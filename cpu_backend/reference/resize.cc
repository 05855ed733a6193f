#include "core/ops/resize.h"

#include <algorithm>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

ResizeSample Sample(const KernelContext& op, const ResizeParams& params, int64_t input_size,
                    int64_t output_size, int64_t at) {
  if (op.type() == OpType::kResizeBilinear) {
    return BilinearSample(params, input_size, output_size, at);
  }
  const int64_t nearest = NearestSample(params, input_size, output_size, at);
  return {nearest, nearest, 0};
}

Status Resize(const KernelContext& op) {
  NND_ASSIGN(const ResizeParams params, ParseResize(op));
  const ImageDims& in = params.input;
  const ImageDims& out = params.output;
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(in.channels));
  NND_ASSIGN(const std::span<double> totals, op.Scratch<double>(in.channels));
  for (int64_t row = 0; row < out.batches * out.height; ++row) {
    const int64_t batch = row / out.height;
    const auto add = [&](int64_t y, int64_t x, double weight) {
      // Skipping these also keeps an infinite neighbour from turning the result into NaN.
      if (weight == 0) return;
      LoadStored(op.input(0), {in.offset(batch, y, x), in.channel_stride()}, values);
      ForPaced(in.channels, [&](int64_t c) { totals[c] += weight * values[c]; });
    };
    const ResizeSample y = Sample(op, params, in.height, out.height, row % out.height);
    for (int64_t column = 0; column < out.width; ++column) {
      Pace(in.channels);
      const ResizeSample x = Sample(op, params, in.width, out.width, column);
      FillPaced(totals.data(), totals.size(), 0);
      add(y.low, x.low, (1.0 - y.weight) * (1.0 - x.weight));
      add(y.low, x.high, (1.0 - y.weight) * x.weight);
      add(y.high, x.low, y.weight * (1.0 - x.weight));
      add(y.high, x.high, double{y.weight} * x.weight);
      StoreRescaled(totals, op.input(0), Activation::kNone, op.output(0),
                    {out.offset(batch, row % out.height, column), out.channel_stride()});
    }
  }
  return {};
}

constexpr Kernel kResizeKernels[] = {
    {OpType::kResizeBilinear, Resize, true},
    {OpType::kResizeNearestNeighbor, Resize, true},
};

}  // namespace

std::span<const Kernel> ResizeKernels() { return kResizeKernels; }

}  // namespace nnd
