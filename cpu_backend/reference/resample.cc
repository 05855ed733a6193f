#include "core/ops/resample.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

struct Tap {
  int64_t index = 0;
  double weight = 1;
};

/// The weight of a sample at `distance`, for linear or cubic interpolation.
double KernelWeight(Interpolation interpolation, double cubic_a, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::kLinear) return std::max(1 - x, 0.0);
  if (x <= 1) return ((cubic_a + 2) * x - (cubic_a + 3)) * x * x + 1;
  return x < 2 ? cubic_a * (((x - 5) * x + 8) * x - 4) : 0;
}

int64_t KernelRadius(Interpolation interpolation) {
  return interpolation == Interpolation::kCubic ? 2 : 1;
}

double SourceCoordinate(ResizeCoordinates coordinates, const ResizedAxis& axis, int64_t index) {
  const auto at = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  // Dividing last keeps exact what should be: nearest sampling turns on it.
  const bool whole = std::abs(axis.scale * input - output) < 1e-9;
  const auto unscale = [&](double x) { return whole ? x * input / output : x / axis.scale; };
  switch (coordinates) {
    case ResizeCoordinates::kHalfPixel: return unscale(at + 0.5) - 0.5;
    case ResizeCoordinates::kHalfPixelSymmetric:
      return (input - unscale(output)) / 2 + unscale(at + 0.5) - 0.5;
    case ResizeCoordinates::kPytorchHalfPixel: return output > 1 ? unscale(at + 0.5) - 0.5 : 0;
    case ResizeCoordinates::kAlignCorners: return output > 1 ? at * (input - 1) / (output - 1) : 0;
    case ResizeCoordinates::kAsymmetric: return unscale(at);
    case ResizeCoordinates::kHalfPixelForNearest: return unscale(at + 0.5);
    case ResizeCoordinates::kCropAndResize: break;
  }
  const double share = output > 1 ? at / (output - 1) : 0.5;
  return (axis.start + share * (axis.end - axis.start)) * (input - 1);
}

/// A scale such as 0.2F is a little off the fraction that it stands for, and an exact quotient by
/// it falls just short of a whole pixel. One that is rounded to float does not.
double NearestCoordinate(ResizeCoordinates coordinates, const ResizedAxis& axis, int64_t index) {
  constexpr int64_t kMaxExactHalves = 1 << 22;
  if (!axis.scale_given || std::max(axis.input, axis.output) > kMaxExactHalves) {
    return SourceCoordinate(coordinates, axis, index);
  }
  const auto at = static_cast<float>(index);
  const auto scale = static_cast<float>(axis.scale);
  switch (coordinates) {
    case ResizeCoordinates::kHalfPixel: return (at + 0.5F) / scale - 0.5F;
    case ResizeCoordinates::kPytorchHalfPixel:
      return axis.output > 1 ? (at + 0.5F) / scale - 0.5F : 0;
    case ResizeCoordinates::kAsymmetric: return at / scale;
    case ResizeCoordinates::kHalfPixelForNearest: return (at + 0.5F) / scale;
    default: return static_cast<float>(SourceCoordinate(coordinates, axis, index));
  }
}

double RoundNearest(NearestRounding rounding, double x) {
  // Wide enough for a tie that a float32 scale just misses.
  constexpr double kTie = 1e-6;
  switch (rounding) {
    case NearestRounding::kHalfDown: return std::ceil(x - 0.5 - kTie);
    case NearestRounding::kHalfUp: return std::floor(x + 0.5 + kTie);
    case NearestRounding::kFloor: return std::floor(x);
    case NearestRounding::kCeil: break;
  }
  return std::ceil(x);
}

bool Extrapolates(const ResizeNdParams& params, const ResizedAxis& axis, double x) {
  return params.coordinates == ResizeCoordinates::kCropAndResize &&
         !(x >= 0 && x <= static_cast<double>(axis.input - 1));
}

/// Calls `visit(tap)` for the samples around `x`. Their weights are not normalized.
template <typename Visit>
void VisitResizeTaps(const ResizeNdParams& params, const ResizedAxis& axis, double x, Visit visit) {
  const auto clamp = [&](int64_t index) { return std::clamp<int64_t>(index, 0, axis.input - 1); };
  if (params.interpolation == Interpolation::kNearest) {
    return visit(Tap{clamp(static_cast<int64_t>(RoundNearest(params.rounding, x)))});
  }
  const double narrowing = params.antialias ? std::min(axis.scale, 1.0) : 1;
  const double radius = static_cast<double>(KernelRadius(params.interpolation)) / narrowing;
  const auto last = static_cast<int64_t>(std::floor(x + radius));
  for (auto index = static_cast<int64_t>(std::ceil(x - radius)); index <= last; ++index) {
    Pace(1);
    const double distance = (static_cast<double>(index) - x) * narrowing;
    const double weight = KernelWeight(params.interpolation, params.cubic_a, distance);
    if (weight != 0 && (index == clamp(index) || !params.exclude_outside)) {
      visit(Tap{clamp(index), weight});
    }
  }
}

/// Interpolates `from`, of `shape`, along one axis. `to` starts as zeros.
template <typename T>
void ResizeAxis(const ResizeNdParams& params, const ResizedAxis& axis, const Shape& shape,
                const T* from, T* to) {
  const int64_t outer = shape.elements(0, axis.axis);
  const int64_t inner = shape.elements(axis.axis + 1, shape.rank());
  for (int64_t index = 0; index < axis.output; ++index) {
    Pace(8);
    const double x = params.interpolation == Interpolation::kNearest
                         ? NearestCoordinate(params.coordinates, axis, index)
                         : SourceCoordinate(params.coordinates, axis, index);
    const auto update = [&](int64_t source, auto combine) {
      for (int64_t row = 0; row < outer; ++row) {
        const T* in = from + (row * axis.input + source) * inner;
        T* out = to + (row * axis.output + index) * inner;
        ForPaced(inner, [&](int64_t at) { out[at] = combine(out[at], in[at]); });
      }
    };
    if (Extrapolates(params, axis, x)) {
      update(0, [&](T, T) { return T{params.extrapolation}; });
      continue;
    }
    double total = 0;
    VisitResizeTaps(params, axis, x, [&](Tap tap) { total += tap.weight; });
    VisitResizeTaps(params, axis, x, [&](Tap tap) {
      const auto weight = static_cast<T>(tap.weight / total);
      update(tap.index, [weight](T sum, T value) { return sum + weight * value; });
    });
  }
}

template <typename T>
Status ResizeNdAs(const KernelContext& op) {
  NND_ASSIGN(ResizeNdParams params, ParseResizeNd(op));
  // Shrinking first keeps every stage within the size of the input or the output.
  std::ranges::sort(params.axes, {}, [](const ResizedAxis& axis) {
    return std::pair(axis.output >= axis.input, axis.axis);
  });
  Shape shape = op.input(0).shape;
  const T* stage = op.input(0).as<T>();
  for (const ResizedAxis& axis : params.axes) {
    // Past 2^24, rounding to float can change a size even at a scale of 1.
    if (axis.output == axis.input && axis.scale == 1 && axis.start == 0 && axis.end == 1) continue;
    NND_ASSIGN(const auto next, op.Scratch<T>(shape.elements() / axis.input * axis.output));
    ResizeAxis(params, axis, shape, stage, next.data());
    shape[axis.axis] = axis.output;
    stage = next.data();
  }
  CopyPaced(stage, op.output(0).elements(), op.output(0).as<T>());
  return {};
}

Status ResizeNd(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return ResizeNdAs<T>(op); });
}

/// Finds the samples of GRID_SAMPLE, one axis after another.
struct GridSampler {
  Interpolation interpolation;
  GridPadding padding;
  bool align_corners;

  /// Brings `x` inside an axis of `size`, unless the padding is zeros.
  double Confine(double x, int64_t size) const {
    const auto last = static_cast<double>(size - 1);
    if (padding == GridPadding::kZeros) return x;
    if (padding == GridPadding::kReflection && size > 1) {
      const double low = align_corners ? 0 : -0.5;
      x = low + std::abs(std::remainder(x - low, 2 * (last - 2 * low)));
    }
    return std::clamp(x, 0.0, last);
  }

  /// Replaces each of `taps` by its samples along one more axis.
  void Expand(double coordinate, int64_t size, std::vector<Tap>& taps) const {
    const auto length = static_cast<double>(size);
    double x = align_corners ? (coordinate + 1.0) / 2 * (length - 1)
                             : ((coordinate + 1.0) * length - 1) / 2;
    if (!std::isfinite(x)) x = x > 0 ? length + 2 : -3;
    // Scaled to -1..1 and back, a whole pixel is off by a few of float64's last bits.
    if (std::abs(x - std::round(x)) < length * 1e-15) x = std::round(x);
    if (interpolation != Interpolation::kCubic) x = Confine(x, size);
    const bool nearest = interpolation == Interpolation::kNearest;
    const int64_t radius = KernelRadius(interpolation);
    const double first = nearest ? std::nearbyint(x) : std::floor(x) + 1 - radius;
    std::vector<Tap> expanded;
    for (int64_t k = 0; k < (nearest ? 1 : 2 * radius); ++k) {
      const double sample = first + static_cast<double>(k);
      const double index = Confine(sample, size);
      if (index < 0 || index >= length) continue;
      const double weight = nearest ? 1 : KernelWeight(interpolation, -0.75, sample - x);
      // It would turn a neighbour's infinity into NaN.
      if (weight == 0) continue;
      for (const Tap& tap : taps) {
        expanded.push_back({tap.index * size + static_cast<int64_t>(index), tap.weight * weight});
      }
    }
    taps = std::move(expanded);
  }
};

template <typename T>
Status GridSampleAs(const KernelContext& op) {
  NND_ASSIGN(const int64_t interpolation, op.Int(2));
  NND_ASSIGN(const int64_t padding, op.Int(3));
  NND_ASSIGN(const bool align_corners, op.Bool(4));
  const GridSampler sampler{static_cast<Interpolation>(interpolation),
                            static_cast<GridPadding>(padding), align_corners};
  const Shape& shape = op.input(0).shape;
  const size_t spatial = shape.rank() - 2;
  const int64_t plane = shape.elements(2, shape.rank());
  const int64_t points = op.output(0).shape.elements(2, shape.rank());
  for (int64_t point = 0; point < shape[0] * points; ++point) {
    Pace(8);
    std::array<double, kMaxRank> coordinates{};
    LoadReal(op.input(1), {point * static_cast<int64_t>(spatial)}, {coordinates.data(), spatial});
    std::vector<Tap> taps(1);
    for (size_t i = 0; i < spatial; ++i) {
      sampler.Expand(coordinates[spatial - 1 - i], shape[2 + i], taps);
    }
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      Pace(std::ssize(taps) + 1);
      const int64_t row = point / points * shape[1] + channel;
      double sum = 0;
      for (const Tap& tap : taps) sum += tap.weight * op.input(0).as<T>()[row * plane + tap.index];
      op.output(0).as<T>()[row * points + point % points] = static_cast<T>(sum);
    }
  }
  return {};
}

Status GridSample(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return GridSampleAs<T>(op); });
}

constexpr Kernel kResampleKernels[] = {
    {OpType::kResizeNd, ResizeNd, true},
    {OpType::kGridSample, GridSample, true},
};

}  // namespace

std::span<const Kernel> ResampleKernels() { return kResampleKernels; }

}  // namespace nnd
