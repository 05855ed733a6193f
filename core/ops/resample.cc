#include "core/ops/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

Result<std::span<const float>> ReadFloats(const OpContext& op, size_t index, size_t count) {
  if (!op.has_input(index)) return BadData("input {} is omitted, but is required", index);
  NND_TRY(op.ExpectShape(index, {static_cast<int64_t>(count)}));
  if (op.input(index).data == nullptr) {
    return Fail(Code::kIncomplete, "input {} is not known until run time", index);
  }
  return std::span<const float>(op.input(index).view<float>());
}

Result<std::vector<ResizedAxis>> ReadAxes(const OpContext& op) {
  const Shape& shape = op.input(ResizeInput::kX).shape;
  std::vector<int64_t> named(shape.rank());
  std::iota(named.begin(), named.end(), 0);
  if (op.has_input(ResizeInput::kAxes)) {
    NND_ASSIGN(named, op.Ints(ResizeInput::kAxes));
  }
  std::vector<ResizedAxis> axes;
  uint32_t seen = 0;
  for (const int64_t name : named) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(name, shape.rank(), ResizeInput::kAxes));
    if ((seen >> axis & 1) != 0) return BadData("input 4 names axis {} twice", axis);
    seen |= 1U << axis;
    axes.push_back({.axis = axis, .input = shape[axis]});
  }
  return axes;
}

Status SetSize(ResizedAxis& axis, double scale, double size) {
  if (!(scale >= 0 && size >= 0 && size <= kMaxDim) || (axis.input == 0 && size >= 1)) {
    return BadData("input 0 cannot be resized on axis {} from {} to {}", axis.axis, axis.input,
                   size);
  }
  axis.scale = scale;
  axis.output = static_cast<int64_t>(size);
  return {};
}

Status ApplyScales(const OpContext& op, std::vector<ResizedAxis>& axes) {
  NND_ASSIGN(const auto scales, ReadFloats(op, ResizeInput::kScales, axes.size()));
  for (size_t i = 0; i < axes.size(); ++i) {
    // In float, so that 10 times 0.7F is 7, as its author meant.
    NND_TRY(SetSize(axes[i], scales[i], scales[i] * static_cast<float>(axes[i].input)));
    axes[i].scale_given = true;
  }
  return {};
}

Status ApplySizes(const OpContext& op, std::vector<ResizedAxis>& axes) {
  NND_TRY(op.ExpectShape(ResizeInput::kSizes, {static_cast<int64_t>(axes.size())}));
  NND_ASSIGN(const std::vector<int64_t> sizes, op.Ints(ResizeInput::kSizes));
  NND_ASSIGN(const int64_t code, op.IntInRange(ResizeInput::kAspect, 0, 2));
  const auto aspect = static_cast<AspectPolicy>(code);
  double common = aspect == AspectPolicy::kNotLarger ? INFINITY : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto size = static_cast<double>(sizes[i]);
    const double scale = axes[i].input == 0 ? 1 : size / static_cast<double>(axes[i].input);
    NND_TRY(SetSize(axes[i], scale, size));
    common = aspect == AspectPolicy::kNotLarger ? std::min(common, scale) : std::max(common, scale);
  }
  if (aspect == AspectPolicy::kStretch) return {};
  for (ResizedAxis& axis : axes) {
    NND_TRY(SetSize(axis, common, common * static_cast<double>(axis.input) + 0.5));
  }
  return {};
}

Result<FeatureLevel> ValidateResizeNd(const OpContext& op) {
  NND_TRY(op.ExpectCounts({ResizeInput::kCount}, 1));
  NND_TRY(op.ExpectInputs({kAnyFloatTensors, kTensorFloat32, kTensorFloat32, kIndexTensors,
                           kIndexTensors, kInt32, kInt32, kInt32, kInt32, kFloat32, kFloat32, kBool,
                           kBool}));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::kExtended;
}

Status InferResizeNd(const OpContext& op) {
  NND_ASSIGN(const ResizeNdParams params, ParseResizeNd(op));
  Shape shape = op.input(0).shape;
  for (const ResizedAxis& axis : params.axes) shape[axis.axis] = axis.output;
  return op.SetOutputShape(0, shape);
}

Result<FeatureLevel> ValidateGridSample(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5}, 1));
  NND_TRY(op.ExpectInputs({kAnyFloatTensors, kAnyFloatTensors, kInt32, kInt32, kBool}));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::kExtended;
}

Status InferGridSample(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 3, kMaxRank));
  Shape shape = op.input(0).shape;
  Shape grid = Shape::UnknownDims(shape.rank());
  grid[0] = shape[0];
  grid[shape.rank() - 1] = static_cast<int64_t>(shape.rank()) - 2;
  NND_TRY(op.ExpectShape(1, grid));
  NND_TRY(op.IntInRange(2, 0, 2).status());
  NND_TRY(op.IntInRange(3, 0, 2).status());
  if (shape.elements(2, shape.rank()) == 0) return BadData("input 0 has nothing to sample");
  for (size_t axis = 2; axis < shape.rank(); ++axis) shape[axis] = op.input(1).shape[axis - 1];
  return op.SetOutputShape(0, shape);
}

constexpr OpSpec kResampleOps[] = {
    {.type = OpType::kResizeNd,
     .name = "RESIZE_ND",
     .level = FeatureLevel::kExtended,
     .types = kAnyFloatTensors,
     .validate = ValidateResizeNd,
     .infer_shapes = InferResizeNd,
     .accepts_omitted = true,
     .accepts_zero_sized = true},
    {.type = OpType::kGridSample,
     .name = "GRID_SAMPLE",
     .level = FeatureLevel::kExtended,
     .types = kAnyFloatTensors,
     .validate = ValidateGridSample,
     .infer_shapes = InferGridSample,
     .accepts_zero_sized = true},
};

}  // namespace

Result<ResizeNdParams> ParseResizeNd(const OpContext& op) {
  const auto given = [&](size_t i) { return op.has_input(i) && op.input(i).elements() > 0; };
  if (!op.has_input(ResizeInput::kX) || given(ResizeInput::kScales) == given(ResizeInput::kSizes)) {
    return BadData("it needs input 0, and either scales in input 2 or sizes in input 3");
  }
  ResizeNdParams params;
  NND_ASSIGN(params.axes, ReadAxes(op));
  NND_TRY(given(ResizeInput::kScales) ? ApplyScales(op, params.axes) : ApplySizes(op, params.axes));
  NND_ASSIGN(const int64_t interpolation, op.IntInRange(ResizeInput::kInterpolation, 0, 2));
  NND_ASSIGN(const int64_t coordinates, op.IntInRange(ResizeInput::kCoordinates, 0, 6));
  NND_ASSIGN(const int64_t rounding, op.IntInRange(ResizeInput::kRounding, 0, 3));
  params.interpolation = static_cast<Interpolation>(interpolation);
  params.coordinates = static_cast<ResizeCoordinates>(coordinates);
  params.rounding = static_cast<NearestRounding>(rounding);
  NND_ASSIGN(params.cubic_a, op.Float(ResizeInput::kCubicA));
  NND_ASSIGN(params.extrapolation, op.Float(ResizeInput::kExtrapolation));
  NND_ASSIGN(params.exclude_outside, op.Bool(ResizeInput::kExcludeOutside));
  NND_ASSIGN(params.antialias, op.Bool(ResizeInput::kAntialias));
  if (params.coordinates != ResizeCoordinates::kCropAndResize) return params;
  const size_t count = params.axes.size();
  NND_ASSIGN(const auto region, ReadFloats(op, ResizeInput::kRegion, 2 * count));
  for (size_t i = 0; i < count; ++i) {
    params.axes[i].start = region[i];
    params.axes[i].end = region[count + i];
  }
  return params;
}

std::span<const OpSpec> ResampleOps() { return kResampleOps; }

}  // namespace nnd
