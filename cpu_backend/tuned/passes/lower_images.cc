// Pools and resizing, to Pooling and Resizing.
#include <algorithm>
#include <cmath>

#include "core/ops/resample.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

template <typename Form>
bool EmitInNhwc(const Site& site, Form form) {
  const bool nchw = form.input.nchw;
  form.input.nchw = form.output.nchw = false;
  EmitOnImages(site, {.detail = form}, form.input, form.output, nchw);
  return true;
}

Result<bool> LowerPooling(const Site& site) {
  const Result<PoolingParams> params = ParsePooling(site.op);
  if (!params.ok()) return false;
  const Combiner combiner =
      site.node.type == OpType::kMaxPool2d ? Combiner::kMaxNumber : Combiner::kSum;
  const int64_t taps = params->window.y.size * params->window.x.size;
  // The kernel passes checkpoints only between rows of the output.
  constexpr double kMaxRowElements = 1 << 28;
  const double row_elements = 1.0 * taps * params->output.width * (params->input.channels + 16);
  return row_elements <= kMaxRowElements &&
         CanCombine(site.input(0), site.output(), combiner, taps) &&
         EmitInNhwc(site, Pooling{*params, combiner});
}

/// Longer sides are left to the reference kernels, which keep no tables.
constexpr int64_t kMaxSide = 1 << 16;

Result<bool> LowerResize(const Site& site) {
  const Result<ResizeParams> params = ParseResize(site.op);
  return params.ok() && std::max(params->output.height, params->output.width) <= kMaxSide &&
         IsFloat32OrQuant8(site.input(0)) &&
         site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0]) &&
         EmitInNhwc(site, Resizing{*params, site.node.type == OpType::kResizeNearestNeighbor
                                                ? Sampling::kNearest
                                                : Sampling::kLinear});
}

/// RESIZE_ND, where it is RESIZE_BILINEAR of NCHW images.
Result<bool> LowerResizeNd(const Site& site) {
  using enum ResizeCoordinates;
  const Result<ResizeNdParams> params = ParseResizeNd(site.op);
  const Shape& from = site.input(0).shape;
  const Shape& to = site.output().shape;
  if (!params.ok() || !IsFloat32(site.input(0)) || from.rank() != 4 || params->antialias ||
      params->interpolation != Interpolation::kLinear || std::max(to[2], to[3]) > kMaxSide) {
    return false;
  }
  const ResizeCoordinates coordinates = params->coordinates;
  const bool centered =
      coordinates == kHalfPixel || (coordinates == kPytorchHalfPixel && std::min(to[2], to[3]) > 1);
  const auto planar = [](const ResizedAxis& axis) {
    return std::abs(axis.scale * axis.input - axis.output) < 1e-9 &&
           (axis.axis >= 2 || axis.input == axis.output);
  };
  const auto image = [](const Shape& s) { return ImageDims{s[0], s[2], s[3], s[1], true}; };
  return (centered || coordinates == kAlignCorners || coordinates == kAsymmetric) &&
         std::ranges::all_of(params->axes, planar) &&
         EmitInNhwc(site, Resizing{{image(from), image(to), coordinates == kAlignCorners, centered},
                                   Sampling::kExactLinear});
}

constexpr Lowering kImageLowerings[] = {
    {OpType::kAveragePool2d, LowerPooling},
    {OpType::kMaxPool2d, LowerPooling},
    {OpType::kResizeNd, LowerResizeNd},
    {OpType::kResizeBilinear, LowerResize},
    {OpType::kResizeNearestNeighbor, LowerResize},
};

}  // namespace

std::span<const Lowering> ImageLowerings() { return kImageLowerings; }

}  // namespace nnd::tuned
