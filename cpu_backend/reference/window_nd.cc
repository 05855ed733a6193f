#include "core/ops/window_nd.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

/// One element of a window, by its offsets within a kernel and within a channel.
struct WindowTap {
  int64_t kernel = 0;
  int64_t position = 0;
};

/// Lists the taps of each window that lie inside the tensor. The work follows their number, however
/// much of a kernel hangs over the padding.
class Windows {
 public:
  static Result<Windows> Create(const KernelContext& op, const WindowNdParams& params) {
    Windows windows;
    windows.axes_ = params.axes;
    int64_t most_taps = 1;
    for (const SpatialAxis& axis : params.axes) {
      windows.count_ *= axis.windows;
      windows.extent_ *= axis.extent;
      most_taps *= std::min(axis.kernel, axis.extent);
    }
    NND_ASSIGN(windows.taps_, op.Scratch<WindowTap>(most_taps));
    return windows;
  }

  int64_t count() const { return count_; }
  /// The elements in one channel of the tensor that the taps lie in.
  int64_t extent() const { return extent_; }
  /// How many taps of the window last listed lie inside the padded tensor.
  double padded_taps() const { return padded_taps_; }

  std::span<const WindowTap> List(int64_t window) {
    taps_[0] = {};
    int64_t listed = 1;
    int64_t inner_windows = count_;
    padded_taps_ = 1;
    for (const SpatialAxis& axis : axes_) {
      inner_windows /= axis.windows;
      const int64_t start = window / inner_windows % axis.windows * axis.stride - axis.pad_begin;
      const auto taps_before = [&](int64_t limit) {
        return std::clamp<int64_t>((limit - start + axis.dilation - 1) / axis.dilation, 0,
                                   axis.kernel);
      };
      const int64_t first = taps_before(0);
      const int64_t inside = taps_before(axis.extent) - first;
      padded_taps_ *= static_cast<double>(taps_before(axis.extent + axis.pad_end));
      // Backwards, so that each entry is read before its expansion overwrites it.
      for (int64_t at = listed * inside - 1; at >= 0; --at) {
        Pace(1);
        const WindowTap outer = taps_[at / inside];
        const int64_t k = first + at % inside;
        // Unsigned: a pool's kernel may have more elements than fit, and ignores this offset.
        taps_[at] = {static_cast<int64_t>(static_cast<uint64_t>(outer.kernel) * axis.kernel + k),
                     outer.position * axis.extent + start + k * axis.dilation};
      }
      listed *= inside;
    }
    return taps_.first(listed);
  }

 private:
  std::span<const SpatialAxis> axes_;
  std::span<WindowTap> taps_;
  int64_t count_ = 1;
  int64_t extent_ = 1;
  double padded_taps_ = 1;
};

template <typename T>
void FillWithBias(const KernelContext& op) {
  const Tensor& y = op.output(0);
  const int64_t plane = y.shape.elements(2, y.rank());
  for (int64_t at = 0; at < y.shape.elements(0, 2); ++at) {
    const T bias = op.has_input(2) ? op.input(2).as<T>()[at % y.shape[1]] : 0;
    FillPaced(y.as<T>() + at * plane, plane, bias);
  }
}

/// Weights are [window channels, tap channels per group, kernel...] in both directions: a
/// convolution gathers each window from its taps, and a transposed one scatters it to them.
template <typename T>
Status Convolve(const KernelContext& op) {
  NND_ASSIGN(const WindowNdParams params, ParseWindowNd(op));
  NND_ASSIGN(Windows windows, Windows::Create(op, params));
  FillWithBias<T>(op);
  const bool transposed = op.type() == OpType::kTransposeConvNd;
  T* const window_data = (transposed ? op.input(0) : op.output(0)).template as<T>();
  T* const tap_data = (transposed ? op.output(0) : op.input(0)).template as<T>();
  const Shape& shape = op.input(1).shape;
  const int64_t kernel_size = shape.elements(2, shape.rank());
  const int64_t rows = op.input(0).shape[0] * shape[0];
  for (int64_t window = 0; window < windows.count(); ++window) {
    Pace(8);
    const std::span<const WindowTap> taps = windows.List(window);
    for (int64_t row = 0; row < rows; ++row) {
      T& value = window_data[row * windows.count() + window];
      const int64_t group = row / (shape[0] / params.groups);
      T* plane = tap_data + group * shape[1] * windows.extent();
      const T* kernel = op.input(1).as<T>() + row % shape[0] * shape[1] * kernel_size;
      T sum = 0;
      for (int64_t c = 0; c < shape[1]; ++c, plane += windows.extent(), kernel += kernel_size) {
        Pace(1);
        if (transposed) {
          EachPaced(taps, [&](const WindowTap& tap) {
            plane[tap.position] += value * kernel[tap.kernel];
          });
        } else {
          EachPaced(taps,
                    [&](const WindowTap& tap) { sum += plane[tap.position] * kernel[tap.kernel]; });
        }
      }
      if (!transposed) value += sum;
    }
  }
  return {};
}

Status ConvolveNd(const KernelContext& op) {
  // Unsigned arithmetic has the bits of signed, and may wrap.
  if (op.input(0).type() == OperandType::kTensorInt32) return Convolve<uint32_t>(op);
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return Convolve<T>(op); });
}

int64_t ColumnMajor(int64_t position, std::span<const SpatialAxis> axes) {
  int64_t result = 0;
  for (size_t i = axes.size(); i-- > 0; position /= axes[i].extent) {
    result = result * axes[i].extent + position % axes[i].extent;
  }
  return result;
}

/// The position of the first maximum, or -1 if there are no taps. Any number beats NaN.
template <typename T>
int64_t FindMaximum(const T* plane, std::span<const WindowTap> taps) {
  int64_t best = -1;
  EachPaced(taps, [&](const WindowTap& tap) {
    const T value = plane[tap.position];
    if (best < 0 || value > plane[best] || (std::isnan(plane[best]) && !std::isnan(value))) {
      best = tap.position;
    }
  });
  return best;
}

template <typename T>
Status PoolNdAs(const KernelContext& op) {
  NND_ASSIGN(const WindowNdParams params, ParseWindowNd(op));
  NND_ASSIGN(Windows windows, Windows::Create(op, params));
  const int64_t planes = op.input(0).shape.elements(0, 2);
  for (int64_t window = 0; window < windows.count(); ++window) {
    Pace(8);
    const std::span<const WindowTap> taps = windows.List(window);
    const double divisor = params.kind == PoolKind::kSum       ? 1
                           : params.kind == PoolKind::kAverage ? static_cast<double>(taps.size())
                                                               : windows.padded_taps();
    for (int64_t index = 0; index < planes; ++index) {
      Pace(1);
      const T* plane = op.input(0).as<T>() + index * windows.extent();
      const int64_t at = index * windows.count() + window;
      T& result = op.output(0).as<T>()[at];
      if (params.kind >= PoolKind::kAverage) {
        double sum = 0;
        EachPaced(taps, [&](const WindowTap& tap) { sum += plane[tap.position]; });
        result = taps.empty() ? 0 : static_cast<T>(sum / divisor);
        continue;
      }
      int64_t best = FindMaximum(plane, taps);
      result = best < 0 ? std::numeric_limits<T>::lowest() : plane[best];
      if (op.outputs().size() == 1) continue;
      if (best > 0 && params.kind != PoolKind::kMax) best = ColumnMajor(best, params.axes);
      op.output(1).as<int64_t>()[at] = best < 0 ? -1 : index * windows.extent() + best;
    }
  }
  return {};
}

Status PoolNd(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return PoolNdAs<T>(op); });
}

constexpr Kernel kWindowNdKernels[] = {
    {OpType::kConvNd, ConvolveNd, true},
    {OpType::kTransposeConvNd, ConvolveNd, true},
    {OpType::kPoolNd, PoolNd, true},
};

}  // namespace

std::span<const Kernel> WindowNdKernels() { return kWindowNdKernels; }

}  // namespace nnd
