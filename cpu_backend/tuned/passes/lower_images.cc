// Pools and resizing, to Pooling and Resizing.
#include <algorithm>
#include <cmath>

#include "core/ops/resample.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

template <typename Form>
bool EmitInNhwc(const Site& site, Form form, const Geometry& geometry) {
  const bool nchw = form.input.nchw;
  form.input.nchw = form.output.nchw = false;
  SetGeometry(form, geometry);
  EmitOnImages(site, {.detail = std::move(form)}, geometry, nchw);
  return true;
}

Result<bool> LowerPooling(const Site& site) {
  const Result<PoolingParams> params = ParsePooling(site.op);
  if (!params.ok()) return false;
  NND_ASSIGN(const Geometry geometry, FindGeometry(site, GeometryRule<ParsePooling>));
  const Combiner combiner =
      site.node.type == OpType::kMaxPool2d ? Combiner::kMaxNumber : Combiner::kSum;
  const int64_t taps = params->window.y.size * params->window.x.size;
  // The kernel passes checkpoints only between rows of the output.
  constexpr int64_t kMaxRowElements = 1 << 28;
  return geometry.output[2] * (geometry.input[3] + 16) <= kMaxRowElements / taps &&
         CanCombine(site.input(0), site.output(), combiner, taps) &&
         EmitInNhwc(site, Pooling{*params, combiner}, geometry);
}

/// RESIZE_ND, where it is RESIZE_BILINEAR of NCHW images.
Result<ResizeParams> ParsePlanarResize(const OpContext& op) {
  using enum ResizeCoordinates;
  NND_ASSIGN(const ResizeNdParams params, ParseResizeNd(op));
  const Shape& from = op.input(0).shape;
  const Shape& to = op.output(0).shape;
  const ResizeCoordinates coordinates = params.coordinates;
  const bool centered = coordinates == kHalfPixel || (coordinates == kPytorchHalfPixel &&
                                                      to.rank() == 4 && std::min(to[2], to[3]) > 1);
  const auto planar = [](const ResizedAxis& axis) {
    return std::abs(axis.scale * axis.input - axis.output) < 1e-9 &&
           (axis.axis >= 2 || axis.input == axis.output);
  };
  if (op.input(0).type() != OperandType::kTensorFloat32 || from.rank() != 4 || params.antialias ||
      params.interpolation != Interpolation::kLinear ||
      !(centered || coordinates == kAlignCorners || coordinates == kAsymmetric) ||
      !std::ranges::all_of(params.axes, planar)) {
    return Unsupported("it is not bilinear");
  }
  const auto image = [](const Shape& s) { return ImageDims{s[0], s[2], s[3], s[1], true}; };
  return ResizeParams{image(from), image(to), coordinates == kAlignCorners, centered};
}

/// The new size is often an open value, so the flags come through the rule too.
template <auto kParse>
Result<Findings<int64_t>> ResizeRule(const OpContext& op) {
  NND_ASSIGN(const ResizeParams params, kParse(op));
  NND_ASSIGN(Findings<int64_t> found, GeometryRule<kParse>(op));
  found.fixed = {params.input.nchw, params.align_corners, params.half_pixel_centers};
  return found;
}

template <auto kParse, Sampling kSampling>
Result<bool> LowerResize(const Site& site) {
  // Longer sides are left to the reference kernels, which keep no tables.
  constexpr int64_t kMaxSide = 1 << 16;
  if (!IsFloat32OrQuant8(site.input(0)) ||
      !site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0])) {
    return false;
  }
  const Result<Findings<Size>> found = site.Apply(ResizeRule<kParse>);
  if (!found.ok()) return false;
  const Geometry geometry = MakeGeometry(found->sizes);
  const ResizeParams flags{.input = {.nchw = found->fixed[0] != 0},
                           .align_corners = found->fixed[1] != 0,
                           .half_pixel_centers = found->fixed[2] != 0};
  return geometry.output[1] <= kMaxSide && geometry.output[2] <= kMaxSide &&
         EmitInNhwc(site, Resizing{flags, kSampling}, geometry);
}

constexpr Lowering kImageLowerings[] = {
    {OpType::kAveragePool2d, LowerPooling},
    {OpType::kMaxPool2d, LowerPooling},
    {OpType::kResizeNd, LowerResize<ParsePlanarResize, Sampling::kExactLinear>},
    {OpType::kResizeBilinear, LowerResize<ParseResize, Sampling::kLinear>},
    {OpType::kResizeNearestNeighbor, LowerResize<ParseResize, Sampling::kNearest>},
};

}  // namespace

std::span<const Lowering> ImageLowerings() { return kImageLowerings; }

}  // namespace nnd::tuned
