#include "core/ops/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

/// The part of the window at `at` that is not padding, as [min, max).
Range<int64_t> Covered(const WindowAxis& axis, int64_t at, int64_t size) {
  const int64_t first = axis.position(at, 0);
  return {std::max<int64_t>(first, 0), std::min(first + axis.size, size)};
}

// These work on stored values, which is what rounds a quantized average as TFLite does.
struct Average {
  static constexpr double kStart = 0;
  static double Add(double total, double value, double /*zero*/) { return total + value; }
  static double Finish(double total, double count, double /*zero*/) { return total / count; }
};

struct RootMeanSquare {
  static constexpr double kStart = 0;
  static double Add(double total, double value, double zero) {
    return total + (value - zero) * (value - zero);
  }
  static double Finish(double total, double count, double zero) {
    return std::sqrt(total / count) + zero;
  }
};

/// NaN only if the window holds nothing else.
struct Maximum {
  static constexpr double kStart = std::numeric_limits<double>::quiet_NaN();
  static double Add(double total, double value, double /*zero*/) {
    return std::isnan(total) ? value : std::max(total, value);
  }
  static double Finish(double total, double /*count*/, double /*zero*/) { return total; }
};

template <typename Reduction>
Status PoolWindows(const KernelContext& op) {
  NND_ASSIGN(const PoolingParams params, ParsePooling(op));
  const ImageDims& in = params.input;
  const ImageDims& out = params.output;
  const double zero = op.input(0).zero_point();
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(in.channels));
  NND_ASSIGN(const std::span<double> totals, op.Scratch<double>(in.channels));
  for (int64_t row = 0; row < out.batches * out.height; ++row) {
    const int64_t batch = row / out.height;
    const Range<int64_t> ys = Covered(params.window.y, row % out.height, in.height);
    for (int64_t column = 0; column < out.width; ++column) {
      const Range<int64_t> xs = Covered(params.window.x, column, in.width);
      const int64_t count = (ys.max - ys.min) * (xs.max - xs.min);

      FillPaced(totals.data(), totals.size(), Reduction::kStart);
      for (int64_t y = ys.min; y < ys.max; ++y) {
        for (int64_t x = xs.min; x < xs.max; ++x) {
          LoadStored(op.input(0), {in.offset(batch, y, x), in.channel_stride()}, values);
          ForPaced(in.channels,
                   [&](int64_t c) { totals[c] = Reduction::Add(totals[c], values[c], zero); });
        }
      }
      EachPaced(totals, [&](double& total) { total = Reduction::Finish(total, count, zero); });
      StoreRescaled(totals, op.input(0), params.activation, op.output(0),
                    {out.offset(batch, row % out.height, column), out.channel_stride()});
    }
  }
  return {};
}

constexpr Kernel kPoolingKernels[] = {
    {OpType::kAveragePool2d, PoolWindows<Average>, true},
    {OpType::kL2Pool2d, PoolWindows<RootMeanSquare>, true},
    {OpType::kMaxPool2d, PoolWindows<Maximum>, true},
};

}  // namespace

std::span<const Kernel> PoolingKernels() { return kPoolingKernels; }

}  // namespace nnd
