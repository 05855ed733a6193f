// Bilinear GRID_SAMPLE of float images, padded by zeros or by their borders.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/resample.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

class GridSampleKernel final : public PreparedKernel {
 public:
  GridSampleKernel(const KernelRequest& request, bool border, bool align_corners)
      : image_(request.input(0).shape),
        points_(request.output(0).shape.elements(2, 4)),
        border_(border),
        align_corners_(align_corners) {}

  std::string_view name() const override { return "grid sample"; }

  Status Run(const Frame& frame) const override {
    const int64_t blocks = (points_ + kBlock - 1) / kBlock;
    const double block_ns = kBlock * (10.0 + image_[1]);
    frame.team().For(image_[0] * blocks, block_ns, [&](int64_t begin, int64_t end, int) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block % blocks * kBlock;
        Sample(frame, block / blocks, first, std::min(kBlock, points_ - first));
      }
    });
    return {};
  }

 private:
  static constexpr int64_t kBlock = 256;

  struct Neighbour {
    int32_t index = 0;
    float weight = 0;
  };
  /// Those of no weight are left out, since an infinity there must not give NaN.
  struct Neighbours {
    std::array<Neighbour, 4> taps;
    int count = 0;
  };

  std::array<Neighbour, 2> Along(double coordinate, int64_t size) const {
    const auto length = static_cast<double>(size);
    double x =
        align_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    x = x > -2 ? std::min(x, length + 1) : -2;
    if (border_) x = std::clamp(x, 0.0, length - 1);
    // Scaled to -1..1 and back, a whole pixel is off by a few of float64's last bits.
    const double slack = length * 1e-15;
    const int32_t low = static_cast<int32_t>(x + slack + 2) - 2;
    const double share = x - low < slack ? 0 : x - low;
    const auto tap = [&](int32_t index, double weight) {
      return index < 0 || index >= size ? Neighbour{}
                                        : Neighbour{index, static_cast<float>(weight)};
    };
    return {tap(low, 1 - share), tap(low + 1, share)};
  }

  void Sample(const Frame& frame, int64_t batch, int64_t first, int64_t count) const {
    std::array<Neighbours, kBlock> all;
    const float* const grid = frame.input<float>(1) + 2 * (batch * points_ + first);
    for (int64_t point = 0; point < count; ++point) {
      const auto columns = Along(grid[2 * point], image_[3]);
      for (const Neighbour& y : Along(grid[2 * point + 1], image_[2])) {
        for (const Neighbour& x : columns) {
          if (x.weight == 0 || y.weight == 0) continue;
          all[point].taps[all[point].count++] = {
              static_cast<int32_t>(y.index * image_[3] + x.index), y.weight * x.weight};
        }
      }
    }
    for (int64_t row = batch * image_[1]; row < (batch + 1) * image_[1]; ++row) {
      const float* const plane = frame.input<float>(0) + row * image_[2] * image_[3];
      float* const output = frame.output<float>(0) + row * points_ + first;
      for (int64_t point = 0; point < count; ++point) {
        const Neighbours& near = all[point];
        const auto term = [&](int i) { return near.taps[i].weight * plane[near.taps[i].index]; };
        float sum = 0;
        if (near.count == 4) {
          sum = (term(0) + term(1)) + (term(2) + term(3));
        } else {
          for (int i = 0; i < near.count; ++i) sum += term(i);
        }
        output[point] = sum;
      }
    }
  }

  const Shape image_;
  const int64_t points_;
  const bool border_;
  const bool align_corners_;
};

}  // namespace

MadeKernel MakeGridSampleKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<int64_t> interpolation = (*op).Int(2);
  const Result<int64_t> padding = (*op).Int(3);
  const Result<bool> align_corners = (*op).Bool(4);
  const Shape& image = request.input(0).shape;
  if (!IsFloat32(request.input(0)) || !IsFloat32(request.input(1)) || image.rank() != 4 ||
      image.elements() == 0 || image.elements(2, 4) > (1 << 30) || !interpolation.ok() ||
      !padding.ok() || !align_corners.ok() ||
      static_cast<Interpolation>(*interpolation) != Interpolation::kLinear ||
      static_cast<GridPadding>(*padding) == GridPadding::kReflection) {
    return nullptr;
  }
  return std::make_unique<GridSampleKernel>(
      request, static_cast<GridPadding>(*padding) == GridPadding::kBorder, *align_corners);
}

}  // namespace nnd::tuned
