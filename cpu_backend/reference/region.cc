#include "core/ops/region.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "cpu_backend/reference/boxes.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

/// A region along one axis of the feature map.
struct Extent {
  double low = 0;
  double high = 0;
};

Result<Extent> ToFeatureMap(const RegionAxis& axis, double low, double high) {
  // In float, where a box that ends at the image's edge also ends at the map's.
  const auto scaled = [&](double pixels) { return static_cast<float>(pixels / axis.stride); };
  const Extent extent{scaled(low), scaled(high)};
  constexpr double kSlack = 1 + std::numeric_limits<float>::epsilon();
  if (extent.low >= 0 && extent.high <= static_cast<double>(axis.size) * kSlack) return extent;
  return BadData("input 1 has a region from {} to {}, expected within 0 to {}", low, high,
                 static_cast<double>(axis.size) * axis.stride);
}

/// The elements along one axis that make a bin, from `first` on.
struct Footprint {
  int64_t first = 0;
  std::span<double> weights;  ///< ROI_POOLING uses only their number.
};

/// The mean of samples that are interpolated linearly, as a weight for each element.
Footprint AlignedBin(const RegionAxis& axis, Extent extent, int64_t bin, std::span<double> room) {
  const double length = std::max(extent.high - extent.low, 1.0) / static_cast<double>(axis.bins);
  const int64_t samples = axis.samples > 0 ? axis.samples : static_cast<int64_t>(std::ceil(length));
  const double share = 1 / static_cast<double>(samples);
  const auto position = [&](int64_t sample) {
    const double bins = static_cast<double>(bin) + (static_cast<double>(sample) + 0.5) * share;
    return std::min(extent.low + bins * length, static_cast<double>(axis.size - 1));
  };
  const auto first = static_cast<int64_t>(position(0));
  const auto last = static_cast<int64_t>(std::ceil(position(samples - 1)));
  const std::span<double> weights = room.first(last - first + 1);
  FillPaced(weights.data(), weights.size(), 0);
  ForPaced(samples, [&](int64_t sample) {
    const double at = position(sample);
    const double fraction = at - std::floor(at);
    weights[static_cast<int64_t>(at) - first] += share * (1 - fraction);
    weights[static_cast<int64_t>(std::ceil(at)) - first] += share * fraction;
  });
  return {first, weights};
}

/// Every element that the bin touches, once the region is rounded to whole ones. There may be none.
Footprint RoundedBin(const RegionAxis& axis, Extent extent, int64_t bin, std::span<double> room) {
  const int64_t low = std::llround(extent.low);
  const int64_t length = std::llround(extent.high) - low + 1;
  const int64_t first = std::min(low + bin * length / axis.bins, axis.size);
  const int64_t end = std::min(low + ((bin + 1) * length + axis.bins - 1) / axis.bins, axis.size);
  return {first, room.first(end - first)};
}

/// Gives `results` each channel's weighted sum or maximum over a bin. `pixel` is working memory.
void ReduceBin(const OpContext& op, const ImageDims& dims, int64_t batch, const Footprint& rows,
               const Footprint& columns, std::span<double> pixel, std::span<double> results) {
  FillPaced(results.data(), results.size(), 0);
  for (int64_t y = 0; y < std::ssize(rows.weights); ++y) {
    for (int64_t x = 0; x < std::ssize(columns.weights); ++x) {
      const int64_t offset = dims.offset(batch, rows.first + y, columns.first + x);
      LoadReal(op.input(0), {offset, dims.channel_stride()}, pixel);
      ForPaced(pixel.size(), [&](int64_t channel) {
        if (op.type() == OpType::kRoiAlign) {
          results[channel] += rows.weights[y] * columns.weights[x] * pixel[channel];
        } else if (x + y == 0 || pixel[channel] > results[channel]) {
          results[channel] = pixel[channel];
        }
      });
    }
  }
}

Status PoolRegions(const KernelContext& op) {
  NND_ASSIGN(const RegionParams params, ParseRegions(op));
  const auto find_bin = op.type() == OpType::kRoiAlign ? AlignedBin : RoundedBin;
  const ImageDims& output = params.output;
  NND_ASSIGN(const std::span<double> row_weights, op.Scratch<double>(params.y.size));
  NND_ASSIGN(const std::span<double> column_weights, op.Scratch<double>(params.x.size));
  NND_ASSIGN(const std::span<double> pixel, op.Scratch<double>(output.channels));
  NND_ASSIGN(const std::span<double> results, op.Scratch<double>(output.channels));
  for (int64_t region = 0; region < output.batches; ++region) {
    NND_ASSIGN(const Box box, LoadOrderedBox(op, 1, region));
    NND_ASSIGN(const int64_t batch, LoadBatchIndex(op, 2, region, params.input.batches));
    NND_ASSIGN(const Extent across, ToFeatureMap(params.x, box[0], box[2]));
    NND_ASSIGN(const Extent down, ToFeatureMap(params.y, box[1], box[3]));
    for (int64_t y = 0; y < output.height; ++y) {
      const Footprint rows = find_bin(params.y, down, y, row_weights);
      for (int64_t x = 0; x < output.width; ++x) {
        const Footprint columns = find_bin(params.x, across, x, column_weights);
        ReduceBin(op, params.input, batch, rows, columns, pixel, results);
        StoreReal(results, op.output(0), {output.offset(region, y, x), output.channel_stride()});
      }
    }
  }
  return {};
}

struct Peak {
  double x = 0;
  double y = 0;
  double score = 0;
};

/// The top of the quadratic through the largest element of a square map and its neighbours.
Peak FindPeak(std::span<const double> map, int64_t size) {
  constexpr double kFlatness = 1e-5;
  constexpr double kMaxShift = 1.5;
  const int64_t top = std::ranges::max_element(map, Paced(std::less())) - map.begin();
  const int64_t row = top / size;
  const int64_t column = top % size;
  const auto mirror = [&](int64_t at) { return at == size ? size - 2 : std::abs(at); };
  const auto near = [&](int dx, int dy) {
    return map[mirror(row + dy) * size + mirror(column + dx)];
  };
  const double gx = (near(1, 0) - near(-1, 0)) / 2;
  const double gy = (near(0, 1) - near(0, -1)) / 2;
  const double gxx = near(-1, 0) - 2 * map[top] + near(1, 0);
  const double gyy = near(0, -1) - 2 * map[top] + near(0, 1);
  const double gxy = (near(1, 1) - near(-1, 1) - near(1, -1) + near(-1, -1)) / 4;
  const double determinant = gxx * gyy - gxy * gxy;
  double dx = 0;
  double dy = 0;
  if (std::abs(determinant) >= kFlatness * (1 + gxx * gyy)) {
    dx = (gxy * gy - gyy * gx) / determinant;
    dy = (gxy * gx - gxx * gy) / determinant;
    const double shrink = kMaxShift / std::max({std::abs(dx), std::abs(dy), kMaxShift});
    dx *= shrink;
    dy *= shrink;
  }
  return {static_cast<double>(column) + dx, static_cast<double>(row) + dy,
          map[top] + gx * dx + gy * dy + (gxx * dx * dx + gyy * dy * dy) / 2 + gxy * dx * dy};
}

Status FindKeypoints(const KernelContext& op) {
  NND_ASSIGN(const ImageDims dims, ParseImage(op, 0, 2));
  NND_ASSIGN(const std::span<double> map, op.Scratch<double>(dims.height * dims.width));
  const auto size = static_cast<double>(dims.width);
  for (int64_t at = 0; at < dims.batches * dims.channels; ++at) {
    const int64_t region = at / dims.channels;
    NND_ASSIGN(const Box box, LoadOrderedBox(op, 1, region));
    LoadReal(op.input(0), {dims.offset(region, 0, 0, at % dims.channels), dims.offset(0, 0, 1)},
             map);
    Peak peak = FindPeak(map, dims.width);
    std::array<double, 2> place{box[0] + (peak.x + 0.5) / size * (box[2] - box[0]),
                                box[1] + (peak.y + 0.5) / size * (box[3] - box[1])};
    StoreReal({&peak.score, 1}, op.output(0), {at});
    StoreReal(place, op.output(1), {2 * at});
  }
  return {};
}

constexpr Kernel kRegionKernels[] = {
    {OpType::kRoiAlign, PoolRegions, true},
    {OpType::kRoiPooling, PoolRegions, true},
    {OpType::kHeatmapMaxKeypoint, FindKeypoints, true},
};

}  // namespace

std::span<const Kernel> RegionKernels() { return kRegionKernels; }

}  // namespace nnd
