// Operations whose elements follow from their positions.

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

Status WriteFill(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const Value filler, op.Filler(1));
  return op.Set(draft.Emit("Expand", {filler, op.IndexList(0)}));
}

Status WriteRange(const OpWriter& op, Draft& draft) {
  std::vector<Value> bounds;
  for (size_t index = 0; index < 3; ++index) {
    NND_ASSIGN(const Value bound, op.Filler(index));
    bounds.push_back(bound.type == Element::kHalf ? draft.Cast(bound, Element::kFloat) : bound);
  }
  op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(1));
  return op.Set(draft.Emit("Range", bounds));
}

/// OneHot always wraps, and runtimes have it for few types.
Status WriteOneHot(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_ASSIGN(const size_t axis, op.Axis(4, rank + 1));
  NND_ASSIGN(const bool wraps, op.Bool(5));
  NND_ASSIGN(const Value on, op.Filler(2));
  NND_ASSIGN(const Value off, op.Filler(3));
  const Value zero = draft.Scalar(Element::kInt64, 0);
  const Value depth = op.Index(1);
  Value indices = op.Indices(0);
  if (wraps) {
    const Value negative = draft.Test("Less", indices, zero);
    indices = draft.Where(negative, draft.Emit("Add", {indices, depth}), indices);
  }
  indices = draft.Emit("Unsqueeze", {indices, draft.Vector(Longs{static_cast<int64_t>(axis)})});
  Longs column(rank + 1 - axis, 1);
  column[0] = -1;
  const Value positions =
      draft.Reshape(draft.Emit("Range", {zero, depth, draft.Scalar(Element::kInt64, 1)}), column);
  return op.Set(draft.Where(draft.Test("Equal", indices, positions), on, off));
}

Status WriteTriangle(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const bool upper, op.Bool(2));
  return op.Set(draft.Emit("Trilu", {op.Real(0), op.Index(1)}, {{"upper", upper}}));
}

constexpr Writer kPatternWriters[] = {
    {kFill, WriteFill},
    {kRange, WriteRange},
    {kOneHot, WriteOneHot},
    {kTriangle, WriteTriangle},
};

}  // namespace

std::span<const Writer> PatternWriters() { return kPatternWriters; }

}  // namespace nnd::onnx_writer
