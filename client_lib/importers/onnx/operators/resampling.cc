// Operators that interpolate.
#include <algorithm>
#include <cmath>

#include "client_lib/importers/onnx/operators/window.h"
#include "core/ops/resample.h"

namespace nnd::onnx {
namespace {

using enum ResizeCoordinates;

struct Resizing {
  Value region;
  Value scales;
  Value sizes;
  Interpolation interpolation{};
  ResizeCoordinates coordinates = kAsymmetric;
  NearestRounding rounding = NearestRounding::kFloor;
};

Interpolation ReadInterpolation(const Node& n, Interpolation otherwise) {
  const int64_t index = n.Choice("mode", {"nearest", "linear", "cubic", "", "bilinear", "bicubic"},
                                 static_cast<int64_t>(otherwise));
  return static_cast<Interpolation>(index % 3);
}

Resizing ReadResizing(const Node& n) {
  const Value none = Omitted(n.g(), kTensorFloat32);
  const Interpolation interpolation = ReadInterpolation(n, Interpolation::kNearest);
  if (n.name() == "Upsample" || n.opset() < 11) {
    const AttributeDef* listed = n.Find("scales");
    Resizing old{none, listed ? Float32s(n.g(), listed->floats) : n.In(1),
                 Omitted(n.g(), kTensorInt64), interpolation};
    for (const float scale : old.scales.floats().value_or(std::vector<float>())) {
      if (scale < 1) old.rounding = NearestRounding::kCeil;
    }
    return old;
  }
  const auto coordinates = static_cast<ResizeCoordinates>(
      n.Choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  const auto rounding = static_cast<NearestRounding>(
      n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  return {coordinates == kCropAndResize ? Cast(n.In(1), kTensorFloat32) : none,
          n.Optional(2, kTensorFloat32),
          n.Optional(3),
          interpolation,
          coordinates,
          rounding};
}

/// Whether `sizes` starts with the batch and channels of the image `x`, as exporters compute them.
bool KeepsBatchAndChannels(Value x, Value sizes) {
  Emitter& g = x.emitter();
  const auto parts = g.WrittenBy(sizes, kConcatenation);
  const auto slice = parts ? g.WrittenBy(parts->front(), kStridedSlice) : std::nullopt;
  if (slice && parts->front().elements() == 2 && (*slice)[1].number() == 0 &&
      (*slice)[3].number() == 1) {
    const auto measured = g.WrittenBy(slice->front(), kShape);
    return measured && measured->front().index() == x.index();
  }
  const auto known = (parts ? parts->front() : sizes).ints();
  return known && known->size() >= 2 && (*known)[0] == x.dim(0) && (*known)[1] == x.dim(1);
}

/// The width and height of NNAPI's resizing, as factors or sizes.
struct PlanarTarget {
  std::vector<Value> inputs;
  bool whole = true;      ///< Both grow by a known, whole factor.
  bool binary = true;     ///< Those are powers of two.
  bool above_one = true;  ///< Neither can become 1 from more.

  void Note(double factor) {
    int exponent = 0;
    whole &= factor >= 1 && factor == std::floor(factor);
    binary &= std::frexp(factor, &exponent) == 0.5;
  }
};

std::optional<PlanarTarget> FindPlanarTarget(Value x, const Resizing& r) {
  Emitter& g = x.emitter();
  PlanarTarget target;
  if (const auto scales = r.scales.floats(); scales && scales->size() == 4) {
    for (const size_t axis : {3, 2}) {
      target.inputs.push_back(FloatParameter(g, (*scales)[axis]));
      target.Note((*scales)[axis]);
    }
    // With other factors, ONNX samples by the factor and NNAPI by the ratio of the sizes.
    if ((*scales)[0] != 1 || (*scales)[1] != 1 || !target.whole) return {};
    return target;
  }
  if (r.sizes.elements() != 4 || !KeepsBatchAndChannels(x, r.sizes)) return {};
  for (const int64_t axis : {3, 2}) {
    const Value size = Take(r.sizes, 0, Int64s(g, {axis}));
    const auto known = size.ints();
    target.inputs.push_back(r.sizes.constant() && known ? IntParameter(g, known->front()) : size);
    target.Note(known && x.dim(axis) > 0 ? static_cast<double>(known->front()) / x.dim(axis) : 0);
    target.above_one &= size.number() > 1;
  }
  return target;
}

std::optional<Value> Planar(Value x, const Resizing& r) {
  if (x.rank() != 4 || x.type() != kTensorFloat32) return {};
  const auto target = FindPlanarTarget(x, r);
  if (!target) return {};
  const bool centered = r.coordinates == kHalfPixel || r.coordinates == kHalfPixelSymmetric ||
                        (r.coordinates == kPytorchHalfPixel && target->above_one);
  const bool nearest = r.interpolation == Interpolation::kNearest;
  const bool floors = r.rounding == NearestRounding::kFloor &&
                      (r.coordinates == kAsymmetric || r.coordinates == kHalfPixelForNearest);
  const bool repeats =
      target->whole && (floors || (centered && r.rounding < NearestRounding::kFloor));
  const bool bilinear =
      r.interpolation == Interpolation::kLinear &&
      (centered || r.coordinates == kAlignCorners || r.coordinates == kAsymmetric);
  if (nearest ? !repeats : !bilinear) return {};
  Emitter& g = x.emitter();
  // Repeating pixels by their centers is safe from rounding errors.
  return Emit(nearest ? kResizeNearestNeighbor : kResizeBilinear,
              {x, target->inputs[0], target->inputs[1], BoolParameter(g, true),
               BoolParameter(g, r.coordinates == kAlignCorners),
               BoolParameter(g, nearest ? !target->binary : centered)},
              ImageLike(x, 4, x.dim(1)));
}

Status LowerResize(Node& n) {
  Emitter& g = n.g();
  const Resizing r = ReadResizing(n);
  const Value x = Cast(n.In(0), kTensorFloat32);
  const int64_t aspect =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Value axes = n.Find("axes") ? Int64s(g, n.Ints("axes")) : Omitted(g, kTensorInt64);
  const auto code = [&](auto value) { return IntParameter(g, static_cast<int64_t>(value)); };
  std::optional<Value> y;
  if (aspect == 0 && axes.omitted() && !n.Flag("antialias")) y = Planar(x, r);
  if (!y) {
    y = Emit(kResizeNd,
             {x, r.region, r.scales, r.sizes, axes, code(r.interpolation), code(r.coordinates),
              code(r.rounding), code(aspect), FloatParameter(g, n.Float("cubic_coeff_a", -0.75F)),
              FloatParameter(g, n.Float("extrapolation_value", 0)),
              BoolParameter(g, n.Flag("exclude_outside")), BoolParameter(g, n.Flag("antialias"))},
             x.Like(x.rank()));
  }
  return n.Return(Cast(*y, n.In(0).type()));
}

Status LowerGridSample(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0);
  const auto interpolation = static_cast<int64_t>(ReadInterpolation(n, Interpolation::kLinear));
  return n.Return(
      Emit(kGridSample,
           {x, n.In(1), IntParameter(g, interpolation),
            IntParameter(g, n.Choice("padding_mode", {"zeros", "border", "reflection"})),
            BoolParameter(g, n.Flag("align_corners"))},
           x.Like(std::max(x.rank(), n.In(1).rank()))));
}

constexpr Operator kOperators[] = {
    {"GridSample", LowerGridSample, "align_corners mode padding_mode"},
    {"Resize", LowerResize,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", LowerResize, "mode scales"},
};

}  // namespace

std::span<const Operator> ResamplingOperators() { return kOperators; }

}  // namespace nnd::onnx
