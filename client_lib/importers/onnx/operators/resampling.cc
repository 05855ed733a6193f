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
    return {none, listed ? Float32s(n.g(), listed->floats) : n.In(1), Omitted(n.g(), kTensorInt64),
            interpolation};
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

/// `x` holds floats. `outside` is the value beyond a cropped input.
Value Interpolate(const Node& n, Value x, const Resizing& r, float outside) {
  Emitter& g = n.g();
  const int64_t aspect =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Value axes = n.Find("axes") ? Int64s(g, n.Ints("axes")) : Omitted(g, kTensorInt64);
  if (aspect == 0 && axes.omitted() && !n.Flag("antialias")) {
    if (const auto y = Planar(x, r)) return *y;
  }
  const auto code = [&](auto value) { return IntParameter(g, static_cast<int64_t>(value)); };
  return Emit(kResizeNd,
              {x, r.region, r.scales, r.sizes, axes, code(r.interpolation), code(r.coordinates),
               code(r.rounding), code(aspect), FloatParameter(g, n.Float("cubic_coeff_a", -0.75F)),
               FloatParameter(g, outside), BoolParameter(g, n.Flag("exclude_outside")),
               BoolParameter(g, n.Flag("antialias"))},
              x.Like(x.rank()));
}

/// Before opset 11, nearest sampling rounds up along the axes that shrink, and down along the rest.
Value ResizeFloats(const Node& n, Value x, Resizing r, float outside) {
  const auto scales = r.scales.floats();
  const bool grows = scales && std::ranges::all_of(*scales, [](float s) { return s >= 1; });
  if (n.opset() >= 11 || r.interpolation != Interpolation::kNearest || grows) {
    return Interpolate(n, x, r, outside);
  }
  Resizing shrinking = r;
  shrinking.scales = Binary(kMinimum, r.scales, 1);
  shrinking.rounding = NearestRounding::kCeil;
  r.scales = Binary(kMaximum, r.scales, 1);
  return Interpolate(n, Interpolate(n, x, shrinking, outside), r, outside);
}

/// Interpolated values as integers of `type`: antialiased ones are rounded, and others truncated.
Value ToIntegers(const Node& n, Value y, OperandType type) {
  const Value nearest = Unary(kFloor, y + 0.5);
  if (n.Flag("antialias")) return Cast(nearest, type);
  // Weights that add up to nearly 1 must not take 1 off a flat area.
  const double noise = y.type() == kTensorFloat64 ? 1e-5 : 1e-4;
  return Cast(Select(Binary(kLess, Unary(kAbs, y - nearest), noise), nearest, y), type);
}

Status LowerResize(Node& n) {
  const Resizing r = ReadResizing(n);
  const Value x = n.In(0);
  const float outside = n.Float("extrapolation_value", 0);
  const bool nearest = r.interpolation == Interpolation::kNearest;
  if (nearest && x.type() == kTensorInt64) {
    // No float holds every int64, but float64 holds either half.
    const auto resize = [&](Value half, float value) {
      return Cast(ResizeFloats(n, AsFloat(half), r, value), kTensorInt64);
    };
    const Value high = resize(Binary(kShiftRight, x, 32), 0);
    return n.Return(Binary(kShiftLeft, high, 32) +
                    resize(Binary(kBitwiseAnd, x, UINT32_MAX), outside));
  }
  const Value y = ResizeFloats(n, AsFloat(x), r, outside);
  return n.Return(nearest || IsFloat(x.type()) ? Cast(y, x.type()) : ToIntegers(n, y, x.type()));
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

/// Where RoiAlign samples along one axis, as [regions, bins, samples].
struct RegionSamples {
  Value coordinates;  ///< As GRID_SAMPLE takes them.
  Value weights;      ///< Of a bin's average.

  /// `axis` is 0 for the width, and 1 for the height.
  static RegionSamples Along(const Node& n, int64_t axis) {
    Emitter& g = n.g();
    const auto real = [&](Value x) { return Cast(x, n.In(1).type()); };
    const bool centered = n.Choice("coordinate_transformation_mode",
                                   {"output_half_pixel", "half_pixel"}, n.opset() >= 16) == 1;
    const auto edge = [&](int64_t column) {
      return Unsqueeze(Slice(n.In(1), 1, column, column + 1), {2}) * n.Float("spatial_scale", 1);
    };
    const int64_t bins = n.Int(axis == 0 ? "output_width" : "output_height", 1);
    const Value start = edge(axis);
    const Value extent = edge(axis + 2) - start;
    const Value bin = Binary(kDiv, centered ? extent : Binary(kMaximum, extent, 1), bins);
    const int64_t ratio = n.Int("sampling_ratio", 0);
    const Value count = ratio > 0 ? NumberLike(bin, ratio) : Unary(kCeil, bin);
    // Every region gets as many samples as the one that needs most; those to spare weigh nothing.
    const Value counts = Concat({Reshape(NumberLike(bin, 1), {1}), Reshape(count, {-1})});
    const Value most = ratio > 0 ? Int64s(g, {ratio}) : Reduce(kReduceMax, counts, {0}, true);
    const Value index = real(Iota(Cast(most, kTensorInt64)));
    const Value share = NumberLike(bin, 1) / Binary(kMaximum, count, 1);
    const Value offsets = Unsqueeze(real(Iota(Int64s(g, {bins}))), {1}) + (index + 0.5) * share;
    const Value at = start + (centered ? -0.5 : 0) + offsets * bin;
    const Value size = real(Dim(n.In(0), 3 - axis));
    const Value counted = real(Binary(kGreaterEqual, at, -1)) * real(Binary(kLessEqual, at, size)) *
                          real(Binary(kLess, index, count));
    return {GridCoordinates(Cast(at, kTensorFloat64), Dim(n.In(0), 3 - axis)), counted * share};
  }
};

/// Samples the images as one volume, whose depth is the batch.
Status LowerRoiAlign(Node& n) {
  Emitter& g = n.g();
  n.Choice("mode", {"avg"});
  const RegionSamples x = RegionSamples::Along(n, 0);
  const RegionSamples y = RegionSamples::Along(n, 1);
  const Value z = GridCoordinates(Cast(n.In(2), kTensorFloat64), Dim(n.In(0), 0));
  // [regions, rows, samples, columns, samples]
  const Value weights = Unsqueeze(y.weights, {3, 4}) * Unsqueeze(x.weights, {1, 2});
  const Value shape = ShapeOf(weights);
  const auto column = [&](Value values, List<int64_t> new_axes) {
    return Reshape(BroadcastTo(Unsqueeze(values, new_axes), shape), {1, 1, 1, -1, 1});
  };
  const Value grid = Concat(
      {column(x.coordinates, {1, 2}), column(y.coordinates, {3, 4}), column(z, {1, 2, 3, 4})}, 4);
  const Value samples =
      Emit(kGridSample,
           {Unsqueeze(Transpose(n.In(0), {1, 0, 2, 3}), {0}), grid,
            IntParameter(g, static_cast<int64_t>(Interpolation::kLinear)),
            IntParameter(g, static_cast<int64_t>(GridPadding::kBorder)), BoolParameter(g, false)},
           n.In(0).Like(5));
  const Value weighted = Reshape(samples, Concat({Dim(n.In(0), 1), shape})) * weights;
  return n.Return(Transpose(Reduce(kReduceSum, weighted, {3, 5}, false), {1, 0, 2, 3}));
}

constexpr Operator kResamplingOperators[] = {
    {"GridSample", LowerGridSample, "align_corners mode padding_mode"},
    {"Resize", LowerResize,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"RoiAlign", LowerRoiAlign,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {"Upsample", LowerResize, "mode scales"},
};

}  // namespace

std::span<const Operator> ResamplingOperators() { return kResamplingOperators; }

}  // namespace nnd::onnx
