// Operations that take an evenly spaced range along each axis.

#include <algorithm>
#include <utility>

#include "core/ops/view.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

struct SliceLists {
  Longs starts;
  Longs ends;
  Longs axes;
  Longs steps;

  void Add(int64_t axis, int64_t start, int64_t end, int64_t step) {
    starts.push_back(start);
    ends.push_back(end);
    axes.push_back(axis);
    steps.push_back(step);
  }

  Value Apply(Draft& draft, Value x) const {
    if (axes.empty()) return x;
    return draft.Emit("Slice", {x, draft.Vector(starts), draft.Vector(ends), draft.Vector(axes),
                                draft.Vector(steps)});
  }
};

Status WriteSizedSlice(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const std::vector<AxisRange> ranges, ParseSliceRanges(op));
  const bool drops = op.output(0).rank() != ranges.size();
  const Layout layout = drops ? Layout::kDeclared : op.CommonLayout(1);
  // A backward slice is a forward one, reversed: runtimes differ on where the former ends.
  SliceLists forwards;
  SliceLists reversal;
  for (int64_t axis = 0; axis < std::ssize(ranges); ++axis) {
    const AxisRange& range = ranges[axis];
    const int64_t count = range.drops_axis ? 1 : range.count;
    const int64_t last = range.start + (count - 1) * range.step;
    if (count == 0) {
      forwards.Add(AxisIn(layout, axis), 0, 0, 1);
    } else if (count != op.input(0).shape[axis]) {
      forwards.Add(AxisIn(layout, axis), std::min(range.start, last),
                   std::max(range.start, last) + 1, std::abs(range.step));
    }
    if (count > 1 && range.step < 0) reversal.Add(AxisIn(layout, axis), count - 1, -count - 1, -1);
  }
  Value y = op.Real(0, layout);
  bool moved = false;
  for (const SliceLists* lists : {&forwards, &reversal}) {
    if (lists->axes.empty()) continue;
    y = lists->Apply(draft, std::exchange(moved, true) ? op.Moved(y) : y);
  }
  if (!drops) return op.Set(y, layout);
  return op.Set(draft.Reshape(moved ? op.Moved(y) : y, op.output(0).shape.dims()));
}

Status WriteSliceBySizes(const OpWriter& op, Draft& draft) {
  const Value starts = op.IndexList(1);
  const Value sizes = op.IndexList(2);
  const Value to_the_end = draft.Test("Less", sizes, draft.Scalar(Element::kInt64, 0));
  const Value ends = draft.Where(to_the_end, draft.Scalar(Element::kInt64, kMaxDim),
                                 draft.Emit("Add", {starts, sizes}));
  return op.Set(draft.Emit("Slice", {op.Real(0), starts, ends}));
}

Status WriteSliceByMasks(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const Longs starts, op.Ints(1));
  NND_ASSIGN(const Longs ends, op.Ints(2));
  NND_ASSIGN(const Longs steps, op.Ints(3));
  NND_ASSIGN(const int64_t open_starts, op.Int(4));
  NND_ASSIGN(const int64_t open_ends, op.Int(5));
  NND_ASSIGN(const int64_t drop_mask, op.Int(6));
  NND_ASSIGN(const size_t rank, op.Rank());
  for (const size_t index : {1, 2, 3}) NND_TRY(op.ExpectShape(index, {static_cast<int64_t>(rank)}));
  SliceLists lists;
  Longs dropped;
  for (int64_t axis = 0; axis < std::ssize(steps); ++axis) {
    const bool forwards = steps[axis] > 0;
    const int64_t start = (open_starts >> axis & 1) != 0 ? (forwards ? 0 : -1) : starts[axis];
    int64_t end = (open_ends >> axis & 1) != 0 ? (forwards ? INT64_MAX : INT64_MIN) : ends[axis];
    // Going backwards from before the first element takes nothing here, but one element in ONNX.
    if (steps[axis] == 0 || (!forwards && start < -1)) return op.RequireSized();
    if ((drop_mask >> axis & 1) != 0) {
      if (!forwards || start >= kMaxDim) return op.RequireSized();
      dropped.push_back(axis);
      end = start == -1 ? INT64_MAX : start + 1;
    }
    if (start != 0 || end != INT64_MAX || steps[axis] != 1)
      lists.Add(axis, start, end, steps[axis]);
  }
  const Value y = lists.Apply(draft, op.Real(0));
  if (dropped.empty()) return op.Set(y);
  return op.Set(op.Shrunk(draft.Emit("Squeeze", {op.Moved(y), draft.Vector(dropped)}),
                          rank - dropped.size()));
}

Status WriteSlice(const OpWriter& op, Draft& draft) {
  if (op.sized()) return WriteSizedSlice(op, draft);
  if (op.type() == kStridedSlice) return WriteSliceByMasks(op, draft);
  if (op.input(0).shape.has_rank()) {
    op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(op.input(0).rank()));
  }
  if (op.type() == kSlice) return WriteSliceBySizes(op, draft);
  if (op.type() == kSliceAxes) {
    if (!op.has_input(1) || !op.has_input(2)) return BadData("inputs 1 and 2 may not be omitted");
    return op.Set(draft.Emit(
        "Slice", {op.Real(0), op.IndexList(1), op.IndexList(2), op.IndexList(3), op.IndexList(4)}));
  }
  NND_ASSIGN(const Longs axes, op.Ints(1));
  SliceLists lists;
  for (const int64_t axis : axes) lists.Add(axis, -1, INT64_MIN, -1);
  return op.Set(lists.Apply(draft, op.Real(0)));
}

constexpr Writer kSliceWriters[] = {
    {kSlice, WriteSlice},
    {kStridedSlice, WriteSlice},
    {kSliceAxes, WriteSlice},
    {kReverse, WriteSlice},
};

}  // namespace

std::span<const Writer> SliceWriters() { return kSliceWriters; }

}  // namespace nnd::onnx_writer
