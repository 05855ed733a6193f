// Operations that take an evenly spaced range along each axis.
//
// Beyond NNAPI, REVERSE takes any number of axes, and there is:
//   SLICE_AXES(x, starts, ends, axes?, steps?)
//       Slices `axes`, by default the first ones, by `steps`, by default 1. Negative positions
//       count from the end, and all are clamped to the axis.
#include <algorithm>
#include <numeric>

#include "core/ops/forms.h"
#include "core/ops/view.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

using Picks = std::vector<AxisRange>;

/// As a slice in Python. Requires: `step != 0`.
AxisRange PickRange(int64_t size, int64_t start, int64_t end, int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto place = [&](int64_t at) {
    return std::clamp(at < 0 ? at + size : at, lowest, lowest + size);
  };
  const int64_t distance = place(end) - place(start);
  if (step > 0 ? distance <= 0 : distance >= 0) return {};
  const int64_t count = (step > 0 ? distance - 1 : distance + 1) / step + 1;
  return {place(start), count, count > 1 ? step : 1};
}

Picks PickAll(const Shape& shape) {
  Picks picks;
  for (const int64_t size : shape) picks.push_back({.count = size});
  return picks;
}

Result<std::vector<int64_t>> ReadSteps(const OpContext& op, size_t index, size_t count) {
  NND_ASSIGN(std::vector<int64_t> steps, ReadIntVector(op, index, count));
  if (std::count(steps.begin(), steps.end(), 0) > 0) {
    return BadData("input {} holds a stride of 0", index);
  }
  return steps;
}

Result<Picks> PickBySizes(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  NND_ASSIGN(const std::vector<int64_t> starts, ReadIntVector(op, 1, shape.rank()));
  NND_ASSIGN(const std::vector<int64_t> sizes, ReadIntVector(op, 2, shape.rank()));
  Picks picks;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (starts[axis] < 0 || starts[axis] > shape[axis]) {
      return BadData("input 1 holds {}, expected 0 to {}", starts[axis], shape[axis]);
    }
    const int64_t rest = shape[axis] - starts[axis];
    if (sizes[axis] < -1 || sizes[axis] > rest) {
      return BadData("input 2 holds {}, expected -1 to {}", sizes[axis], rest);
    }
    picks.push_back({starts[axis], sizes[axis] == -1 ? rest : sizes[axis]});
  }
  return picks;
}

Result<Picks> PickByMasks(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  NND_ASSIGN(const std::vector<int64_t> starts, ReadIntVector(op, 1, shape.rank()));
  NND_ASSIGN(const std::vector<int64_t> ends, ReadIntVector(op, 2, shape.rank()));
  NND_ASSIGN(const std::vector<int64_t> steps, ReadSteps(op, 3, shape.rank()));
  NND_ASSIGN(const AxisSet open_starts, op.Int(4));
  NND_ASSIGN(const AxisSet open_ends, op.Int(5));
  NND_ASSIGN(const AxisSet dropped, op.Int(6));
  Picks picks;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis];
    const bool forwards = steps[axis] > 0;
    const int64_t start = open_starts[axis] ? (forwards ? 0 : -1) : starts[axis];
    const int64_t end = open_ends[axis] ? (forwards ? INT64_MAX : INT64_MIN) : ends[axis];
    AxisRange& pick = picks.emplace_back(PickRange(size, start, end, steps[axis]));
    if (!dropped[axis]) continue;
    if (!forwards) return BadData("input 6 drops axis {}, whose stride is negative", axis);
    if (start < -size || start >= size) {
      return BadData("input 1 holds {}, but axis {} has size {}", start, axis, size);
    }
    // As a range, -1 to 0 would be empty; but it is how the last element is asked for.
    if (pick.count != 1 && ends[axis] != start + 1) {
      return BadData("input 6 drops axis {}, of which {} elements are taken", axis, pick.count);
    }
    pick = {.start = start < 0 ? start + size : start, .drops_axis = true};
  }
  return picks;
}

Result<Picks> PickByAxes(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0, 1, 2}));
  const Shape& shape = op.input(0).shape;
  const auto count = static_cast<size_t>(op.input(1).elements());
  if (count > shape.rank()) {
    return BadData("input 1 has {} elements, but the rank is {}", count, shape.rank());
  }
  NND_ASSIGN(const std::vector<int64_t> starts, ReadIntVector(op, 1, count));
  NND_ASSIGN(const std::vector<int64_t> ends, ReadIntVector(op, 2, count));
  std::vector<size_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  if (op.has_input(3)) {
    NND_TRY(op.ExpectShape(3, op.input(1).shape));
    NND_ASSIGN(axes, ReadDistinctAxes(op, 3, shape.rank()));
  }
  std::vector<int64_t> steps(count, 1);
  if (op.has_input(4)) {
    NND_ASSIGN(steps, ReadSteps(op, 4, count));
  }
  Picks picks = PickAll(shape);
  for (size_t i = 0; i < count; ++i) {
    const int64_t size = shape[axes[i]];
    picks[axes[i]] = PickRange(size, std::max(starts[i], -size), ends[i], steps[i]);
  }
  return picks;
}

Result<Picks> PickBackwards(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  NND_ASSIGN(const std::vector<size_t> axes, ReadDistinctAxes(op, 1, shape.rank()));
  Picks picks = PickAll(shape);
  for (const size_t axis : axes) picks[axis] = {shape[axis] - 1, shape[axis], -1};
  return picks;
}

Result<FeatureLevel> ValidateSlice(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors, kIndexTensors}));
  return LevelOfForm(op, {kNnapiNumberTensors, kMaxRank, true});
}

Result<FeatureLevel> ValidateStridedSlice(const OpContext& op) {
  NND_TRY(
      ExpectMovement(op, {kIndexTensors, kIndexTensors, kIndexTensors, kInt32, kInt32, kInt32}));
  return LevelOfForm(op, {kFloatOrQuant8Tensors, 4});
}

Result<FeatureLevel> ValidateSliceAxes(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors, kIndexTensors, kIndexTensors, kIndexTensors}));
  return kExtended;
}

Result<FeatureLevel> ValidateReverse(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  if (op.output(0).shape.has_rank()) NND_TRY(op.ExpectRank(0, op.output(0).rank()));
  return std::max(LevelOfForm(op, {kNnapiNumberTensors}),
                  ExtendedIf(!op.input(1).shape.CompatibleWith({1}) || IsNegativeConstant(op, 1)));
}

Status InferSlice(const OpContext& op) {
  NND_ASSIGN(const View view, ParseSlice(op));
  NND_ASSIGN(const Shape shape, view.shape());
  return SetShrunkOutputShape(op, shape);
}

constexpr OpSpec Slice(OpType type, std::string_view name, FeatureLevel level,
                       Result<FeatureLevel> (*validate)(const OpContext&)) {
  return WithCostOfOutput(TensorOp(type, name, level, kUniformTensors, validate, InferSlice));
}

constexpr OpSpec kSliceOps[] = {
    Slice(kSlice, "SLICE", k3, ValidateSlice),
    Slice(kStridedSlice, "STRIDED_SLICE", k2, ValidateStridedSlice),
    WithOptionalInputs(Slice(kSliceAxes, "SLICE_AXES", kExtended, ValidateSliceAxes)),
    Slice(kReverse, "REVERSE", k7, ValidateReverse),
};

}  // namespace

Result<Picks> ParseSliceRanges(const OpContext& op) {
  switch (op.type()) {
    case kSlice: return PickBySizes(op);
    case kStridedSlice: return PickByMasks(op);
    case kSliceAxes: return PickByAxes(op);
    default: return PickBackwards(op);
  }
}

Result<View> ParseSlice(const OpContext& op) {
  NND_ASSIGN(const Picks picks, ParseSliceRanges(op));
  const AxisStrides strides = DenseStrides(op.input(0).shape);
  View view;
  for (size_t axis = 0; axis < picks.size(); ++axis) {
    const AxisRange& pick = picks[axis];
    view.offset += pick.start * strides[axis];
    if (!pick.drops_axis) view.axes.push_back({{pick.count, pick.step * strides[axis]}});
  }
  return view;
}

std::span<const OpSpec> SliceOps() { return kSliceOps; }

}  // namespace nnd
