// Resizing, sampling on a grid, and the Fourier transform.
#include "core/ops/resample.h"

#include <cmath>

#include "core/ops/resize.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Longer lists of pixels are not worth their memory.
constexpr int64_t kMostListedPixels = 1 << 20;

bool IsPowerOfTwo(double factor) {
  int exponent = 0;
  return factor >= 1 && std::frexp(factor, &exponent) == 0.5;
}

/// Which pixel is nearest depends on rounding, so the choice is made here.
Status WriteNearestPixels(const OpWriter& op, Draft& draft, const ResizeParams& params) {
  const Layout layout = ImageLayout(params.input.nchw);
  const auto pick = [&](Value x, int axis, int64_t from, int64_t to) {
    Longs pixels;
    for (int64_t at = 0; at < to; ++at) pixels.push_back(NearestSample(params, from, to, at));
    return draft.Emit("Gather", {x, draft.Vector(pixels)}, {{"axis", axis}});
  };
  if (std::max(params.output.height, params.output.width) > kMostListedPixels) {
    return Unsupported("the image is too large to list its nearest pixels");
  }
  const Value rows = pick(op.Real(0, layout), 2, params.input.height, params.output.height);
  return op.Set(pick(op.Moved(rows), 3, params.input.width, params.output.width), layout);
}

Status WriteResize(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const bool nchw, op.has_input(3) ? op.Bool(3) : false);
  NND_ASSIGN(const bool corners, op.has_input(4) ? op.Bool(4) : false);
  NND_ASSIGN(const bool centers, op.has_input(5) ? op.Bool(5) : false);
  const bool nearest = op.type() == kResizeNearestNeighbor;
  Attributes attributes{{"mode", nearest ? "nearest" : "linear"}};
  // For the whole factors that are left to it, both ways of placing pixels find the same nearest.
  attributes.emplace_back(
      "coordinate_transformation_mode",
      corners ? "align_corners" : (centers && !nearest ? "half_pixel" : "asymmetric"));
  if (nearest) attributes.emplace_back("nearest_mode", "floor");
  Value scales;
  Value sizes;
  if (op.sized()) {
    NND_ASSIGN(const ResizeParams params, ParseResize(op));
    const ImageDims& from = params.input;
    const ImageDims& to = params.output;
    const bool exact =
        !corners &&
        IsPowerOfTwo(static_cast<double>(to.height) / static_cast<double>(from.height)) &&
        IsPowerOfTwo(static_cast<double>(to.width) / static_cast<double>(from.width));
    if (nearest && !exact) return WriteNearestPixels(op, draft, params);
    sizes = draft.Vector(Longs{to.batches, to.channels, to.height, to.width});
  } else if (IsFloat(ElementOf(op.input(1).type()))) {
    NND_ASSIGN(const float width, op.Float(1));
    NND_ASSIGN(const float height, op.Float(2));
    // ONNX goes by the factor, and NNAPI by the sizes that it rounds to.
    if (corners || !IsPowerOfTwo(width) || !IsPowerOfTwo(height)) return op.RequireSized();
    scales = draft.Vector(std::vector<float>{1, 1, height, width});
  } else {
    if (nearest || (corners && centers)) return op.RequireSized();
    const Value leading =
        draft.EmitAs(Element::kInt64, "Shape", {op.Stored(0, ImageLayout(nchw))}, {{"end", 2}});
    sizes = draft.Emit("Concat", {leading, op.IndexList(2), op.IndexList(1)}, {{"axis", 0}});
  }
  op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(4));
  const Layout layout = ImageLayout(nchw);
  return op.Set(draft.Emit("Resize", {op.Real(0, layout), {}, scales, sizes}, attributes), layout);
}

/// Adds the attribute whose value is the one of `names` that input `index` numbers.
Status AddChoice(const OpWriter& op, size_t index, std::string_view attribute,
                 std::initializer_list<std::string_view> names, Attributes& attributes) {
  NND_ASSIGN(const int64_t code, op.IntInRange(index, 0, std::ssize(names) - 1));
  attributes.emplace_back(attribute, names.begin()[code]);
  return {};
}

Status WriteResizeNd(const OpWriter& op, Draft& draft) {
  Attributes attributes;
  NND_TRY(AddChoice(op, ResizeInput::kInterpolation, "mode", {"nearest", "linear", "cubic"},
                    attributes));
  NND_TRY(AddChoice(op, ResizeInput::kCoordinates, "coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "", "tf_crop_and_resize"},
                    attributes));
  if (std::get<std::string_view>(attributes.back().value).empty()) {
    return Unsupported("ONNX no longer has this way of placing pixels");
  }
  NND_TRY(AddChoice(op, ResizeInput::kRounding, "nearest_mode",
                    {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}, attributes));
  NND_TRY(AddChoice(op, ResizeInput::kAspect, "keep_aspect_ratio_policy",
                    {"stretch", "not_larger", "not_smaller"}, attributes));
  NND_ASSIGN(const float cubic_a, op.Float(ResizeInput::kCubicA));
  NND_ASSIGN(const float outside, op.Float(ResizeInput::kExtrapolation));
  NND_ASSIGN(const bool exclude, op.Bool(ResizeInput::kExcludeOutside));
  NND_ASSIGN(const bool antialias, op.Bool(ResizeInput::kAntialias));
  attributes.insert(attributes.end(), {{"cubic_coeff_a", cubic_a},
                                       {"extrapolation_value", outside},
                                       {"exclude_outside", exclude},
                                       {"antialias", antialias}});
  if (op.has_input(ResizeInput::kAxes)) {
    NND_ASSIGN(const Longs axes, op.Ints(ResizeInput::kAxes));
    attributes.emplace_back("axes", axes);
  }
  const auto given = [&](size_t index) {
    return op.has_input(index) && op.input(index).shape != Shape{0};
  };
  if (op.input(0).shape.has_rank()) {
    op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(op.input(0).rank()));
  }
  return op.Set(
      draft.Emit("Resize",
                 {op.Real(0), given(ResizeInput::kRegion) ? op.Real(ResizeInput::kRegion) : Value(),
                  given(ResizeInput::kScales) ? op.Real(ResizeInput::kScales) : Value(),
                  given(ResizeInput::kSizes) ? op.IndexList(ResizeInput::kSizes) : Value()},
                 attributes));
}

Status WriteGridSample(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const bool corners, op.Bool(4));
  Attributes attributes{{"align_corners", corners}};
  NND_TRY(AddChoice(op, 2, "mode", {"nearest", "linear", "cubic"}, attributes));
  NND_TRY(AddChoice(op, 3, "padding_mode", {"zeros", "border", "reflection"}, attributes));
  const Value x = op.Wide(0);
  return op.Set(draft.Emit("GridSample", {x, draft.Cast(op.Real(1), x.type)}, attributes));
}

Status WriteDft(const OpWriter& op, Draft& draft) {
  NND_TRY(op.Int(2).status());
  NND_ASSIGN(const bool inverse, op.Bool(3));
  NND_ASSIGN(const bool one_sided, op.Bool(4));
  if (inverse && one_sided) return Unsupported("ONNX has no one-sided inverse in this opset");
  return op.Set(draft.Emit("DFT", {op.Wide(0), op.Index(1), op.Index(2)},
                           {{"inverse", inverse}, {"onesided", one_sided}}));
}

constexpr Writer kResampleWriters[] = {
    {kResizeBilinear, WriteResize},
    {kResizeNearestNeighbor, WriteResize},
    {kResizeNd, WriteResizeNd},
    {kGridSample, WriteGridSample},
    {kDft, WriteDft},
};

}  // namespace

std::span<const Writer> ResampleWriters() { return kResampleWriters; }

}  // namespace nnd::onnx_writer
