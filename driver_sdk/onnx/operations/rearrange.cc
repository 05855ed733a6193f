// Operations that reshape, reorder, repeat, join or split tensors, or report their shapes.
#include <algorithm>
#include <numeric>

#include "core/ops/pad.h"
#include "core/ops/view.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// An output has as many axes as the vector at `index` has elements, or `least` if that is more.
void NoteRankOfList(const OpWriter& op, size_t index, size_t least = 0) {
  const Shape& list = op.input(index).shape;
  if (!list.known() || list.elements() > static_cast<int64_t>(kMaxRank)) return;
  op.scope().Refine(op.operation().outputs[0],
                    Shape::UnknownDims(std::max<size_t>(list.elements(), least)));
}

Status WriteKnownShape(const OpWriter& op, Draft& draft) {
  return op.Set(draft.Reshape(op.Real(0), op.output(0).shape.dims()));
}

Status WriteReshape(const OpWriter& op, Draft& draft) {
  if (op.sized()) return WriteKnownShape(op, draft);
  NoteRankOfList(op, 1);
  if (op.type() == kReshape && op.constant(1)) {
    NND_ASSIGN(const Longs dims, op.Ints(1));
    return op.Set(draft.Reshape(op.Real(0), dims));
  }
  return op.Set(
      draft.Emit("Reshape", {op.Real(0), op.IndexList(1)}, {{"allowzero", op.type() == kReshape}}));
}

Status WriteSqueeze(const OpWriter& op, Draft& draft) {
  if (op.sized()) return WriteKnownShape(op, draft);
  if (!op.has_input(1) && op.type() == kSqueezeAxes)
    return op.Set(draft.Emit("Squeeze", {op.Real(0)}));
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_ASSIGN(const Longs listed, op.Ints(1));
  if (listed.empty()) return op.type() == kSqueezeAxes ? op.Set(op.Real(0)) : op.RequireSized();
  Longs axes;
  for (const int64_t value : listed) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(value, rank, 1));
    if (std::ranges::count(axes, axis) == 0) axes.push_back(static_cast<int64_t>(axis));
  }
  const size_t left = rank - axes.size();
  if (left > 0) op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(left));
  const Value y = draft.Emit("Squeeze", {op.Real(0), draft.Vector(axes)});
  return op.Set(op.type() == kSqueeze ? op.Shrunk(y, left) : y);
}

Status WriteUnsqueeze(const OpWriter& op, Draft& draft) {
  if (op.sized()) return WriteKnownShape(op, draft);
  return op.Set(draft.Emit("Unsqueeze", {op.Real(0), op.IndexList(1)}));
}

Status WriteShape(const OpWriter& op, Draft& draft) {
  const Value shape = draft.EmitAs(Element::kInt64, "Shape", {op.Stored(0)});
  if (op.type() == kRank) return op.Set(draft.Emit("Size", {shape}));
  if (op.input(0).shape.has_rank()) {
    op.scope().Refine(op.operation().outputs[0], {static_cast<int64_t>(op.input(0).rank())});
  }
  return op.Set(shape);
}

Status WriteTranspose(const OpWriter& op, Draft& draft) {
  Longs order;
  if (op.has_input(1)) {
    NND_ASSIGN(order, op.Ints(1));
  }
  if (order.empty()) return op.Set(draft.Emit("Transpose", {op.Real(0)}));
  Longs plain(order.size());
  std::iota(plain.begin(), plain.end(), 0);
  NND_TRY(op.ExpectRank(0, order.size()));
  if (order.size() > kMaxRank || !std::ranges::is_permutation(order, plain)) {
    return BadData("input 1 is no permutation of the axes");
  }
  if (order == plain) return op.SetStored(op.Stored(0));
  // An importer's way into NHWC, and out of it, needs no node.
  if (order == Longs{0, 2, 3, 1}) return op.SetStored(op.Stored(0), 0, Layout::kChannelsFirst);
  if (order == kToChannelsFirst) return op.SetStored(op.Stored(0, Layout::kChannelsFirst));
  const Layout layout = op.CommonLayout(1);
  for (int64_t& axis : order) axis = AxisIn(layout, axis);
  return op.Set(draft.Emit("Transpose", {op.Real(0, layout)}, {{"perm", order}}));
}

Status WriteRepetition(const OpWriter& op, Draft& draft) {
  if (op.input(0).shape.has_rank()) NoteRankOfList(op, 1, op.input(0).rank());
  return op.Set(draft.Emit(op.type() == kTile ? "Tile" : "Expand", {op.Real(0), op.IndexList(1)}));
}

Status WriteDepthBlocks(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t size, op.IntInRange(1, 1, kMaxDim));
  NND_ASSIGN(const bool nchw, op.has_input(2) ? op.Bool(2) : false);
  const Layout layout = ImageLayout(nchw);
  return op.Set(draft.Emit(op.type() == kSpaceToDepth ? "SpaceToDepth" : "DepthToSpace",
                           {op.Real(0, layout)}, {{"blocksize", size}}),
                layout);
}

/// Any view that reads each element once is a transposition between two reshapes.
Status WritePermutation(const OpWriter& op, Draft& draft) {
  NND_TRY(op.RequireSized());
  NND_ASSIGN(const View view, ParseRearrangement(op));
  Value x = op.Real(0);
  if (op.type() == kSpaceToBatchNd) {
    NND_ASSIGN(const Margins margins, ParseBlockMargins(op));
    Longs pads(margins.before.begin(), margins.before.begin() + op.input(0).rank());
    pads.insert(pads.end(), margins.after.begin(), margins.after.begin() + op.input(0).rank());
    if (margins.padded != op.input(0).shape)
      x = op.Moved(draft.Emit("Pad", {x, draft.Vector(pads), op.QuantizedZero()}));
  }
  std::vector<View::Loop> loops;
  for (const View::Axis& axis : view.axes) {
    for (const View::Loop& loop : axis) {
      if (loop.count != 1) loops.push_back(loop);
    }
  }
  if (loops.size() > 1 && op.output(0).elements() > 0) {
    Longs dims(loops.size());
    Longs order;
    for (const View::Loop& loop : loops) {
      order.push_back(std::ranges::count_if(
          loops, [&](const View::Loop& other) { return other.stride > loop.stride; }));
      dims[order.back()] = loop.count;
    }
    x = op.Moved(draft.Emit("Transpose", {op.Moved(draft.Reshape(x, dims))}, {{"perm", order}}));
  }
  return op.Set(draft.Reshape(x, op.output(0).shape.dims()));
}

Status WriteConcatenation(const OpWriter& op, Draft& draft) {
  const size_t count = op.inputs().size() - 1;
  NND_ASSIGN(const int64_t axis, op.SignedAxis(count));
  const Layout layout = op.input(0).rank() == 4 ? op.CommonLayout(count) : Layout::kDeclared;
  std::vector<Value> parts;
  for (size_t index = 0; index < count; ++index) {
    if (op.input(0).shape.has_rank()) NND_TRY(op.ExpectRank(index, op.input(0).rank()));
    parts.push_back(op.Real(index, layout));
  }
  if (op.input(0).shape.has_rank()) {
    op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(op.input(0).rank()));
  }
  return op.Set(draft.Emit("Concat", parts, {{"axis", AxisIn(layout, axis)}}), layout);
}

Status WritePack(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t axis, op.Int(0));
  std::vector<Value> parts;
  for (size_t index = 1; index < op.inputs().size(); ++index) {
    parts.push_back(
        op.Moved(draft.Emit("Unsqueeze", {op.Real(index), draft.Vector(Longs{axis})}), index));
  }
  return op.Set(draft.Emit("Concat", parts, {{"axis", axis}}));
}

Status WriteSplit(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t axis, op.SignedAxis(1));
  const Layout layout = op.CommonLayout(1);
  Attributes attributes{{"axis", AxisIn(layout, axis)}};
  Longs sizes;
  if (op.sized()) {
    for (const Tensor& output : op.outputs()) sizes.push_back(output.shape[axis]);
  } else if (op.type() == kSplit) {
    NND_TRY(op.IntInRange(2, std::ssize(op.outputs()), std::ssize(op.outputs())).status());
    attributes.emplace_back("num_outputs", op.outputs().size());
  } else {
    NND_ASSIGN(sizes, op.Ints(2));
    if (sizes.empty() || std::ranges::min(sizes) < 0) return op.RequireSized();
  }
  const Value x = op.Real(0, layout);
  const std::vector<Value> parts =
      draft.EmitAll(std::vector(op.outputs().size(), x.type), "Split",
                    {x, sizes.empty() ? Value() : draft.Vector(sizes)}, attributes);
  for (size_t index = 0; index < parts.size(); ++index)
    NND_TRY(op.Set(parts[index], index, layout));
  return {};
}

constexpr Writer kRearrangeWriters[] = {
    {kReshape, WriteReshape},
    {kReshapeInherit, WriteReshape},
    {kSqueeze, WriteSqueeze},
    {kSqueezeAxes, WriteSqueeze},
    {kExpandDims, WriteUnsqueeze},
    {kUnsqueeze, WriteUnsqueeze},
    {kShape, WriteShape},
    {kRank, WriteShape},
    {kTranspose, WriteTranspose},
    {kTile, WriteRepetition},
    {kBroadcastTo, WriteRepetition},
    {kSpaceToDepth, WriteDepthBlocks},
    {kDepthToSpace, WriteDepthBlocks},
    {kChannelShuffle, WritePermutation},
    {kSpaceToBatchNd, WritePermutation},
    {kBatchToSpaceNd, WritePermutation},
    {kConcatenation, WriteConcatenation},
    {kPack, WritePack},
    {kSplit, WriteSplit},
    {kSplitSizes, WriteSplit},
};

}  // namespace

std::span<const Writer> RearrangeWriters() { return kRearrangeWriters; }

}  // namespace nnd::onnx_writer
