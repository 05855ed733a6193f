// Operators that rearrange, join, cut or pad a tensor.
#include <algorithm>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

Status LowerShape(Node& n) {
  return n.Return(Dims(n.Stored(0), n.Int("start", 0), n.Int("end", kMaxDim)));
}

Status LowerSize(Node& n) { return n.Return(Reshape(DimProduct(n.Stored(0), 0), {})); }

Status LowerReshape(Node& n) {
  const Value x = n.Stored(0);
  const Value shape = n.In(1);
  if (n.Flag("allowzero")) return n.Return(Reshape(x, shape));
  auto dims = shape.ints();
  for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
    if ((*dims)[axis] != 0) continue;
    (*dims)[axis] = x.dim(axis);
    if (x.dim(axis) == kUnknownDim) dims.reset();
  }
  if (dims) return n.Return(Reshape(x, *dims));
  Declaration output = x.Like(shape.elements());
  const std::vector<int64_t> given = shape.ints().value_or(std::vector<int64_t>());
  for (size_t axis = 0; axis < std::min(given.size(), output.shape.rank()); ++axis) {
    if (given[axis] > 0 && given[axis] <= kMaxDim) output.shape[axis] = given[axis];
  }
  if (!Shape::Checked(output.shape.dims()).ok()) output = x.Like(shape.elements());
  return n.Return(Emit(kReshapeInherit, {x, shape}, output));
}

Status LowerFlatten(Node& n) {
  const Value x = n.Stored(0);
  const int64_t axis = n.Int("axis", 1);
  if (x.rank() >= 0 && std::abs(axis) > x.rank()) return KnownAxis(x, axis).status();
  const Value columns = DimProduct(x, axis);
  const bool fixed = columns.number() > 0 && !x.shape().known();
  return n.Return(
      Reshape(x, Concat({fixed ? Int64s(n.g(), {-1}) : DimProduct(x, 0, axis), columns})));
}

Status LowerSqueeze(Node& n) {
  const Value x = n.Stored(0);
  Value axes = n.ListOperand(1, "axes");
  if (axes.elements() == 0) axes = Omitted(n.g(), kTensorInt64);
  if (const auto known = axes.ints()) return n.Return(Squeeze(x, *known));
  const int64_t rank = axes.elements() > 0 ? x.rank() - axes.elements() : kNoRank;
  return n.Return(Emit(kSqueezeAxes, {x, axes}, x.Like(rank)));
}

Status LowerUnsqueeze(Node& n) {
  const Value x = n.Stored(0);
  const Value axes = n.ListOperand(1, "axes");
  if (const auto known = axes.ints()) return n.Return(Unsqueeze(x, *known));
  const int64_t rank = axes.elements() >= 0 ? x.rank() + axes.elements() : kNoRank;
  return n.Return(Emit(kUnsqueeze, {x, axes}, x.Like(rank)));
}

Status LowerTranspose(Node& n) {
  const Value x = n.Stored(0);
  std::vector<int64_t> order = n.Ints("perm");
  if (order.empty() && x.rank() < 0) {
    return n.Return(Emit(kTranspose, {x, Cast(Reverse(AllAxes(x), 0), kTensorInt32)}, x.Like()));
  }
  if (order.empty()) {
    order = AxisRange(0, x.rank());
    std::reverse(order.begin(), order.end());
  }
  return n.Return(Transpose(x, order));
}

Status LowerConcat(Node& n) {
  std::vector<Value> parts{n.Stored(0)};
  for (size_t index = 1; index < n.input_count(); ++index) parts.push_back(n.Stored(index));
  // Exporters join empty tensors of other ranks.
  const auto empty = [](Value part) { return part.shape() == Shape{0}; };
  if (!std::all_of(parts.begin(), parts.end(), empty)) std::erase_if(parts, empty);
  return n.Return(Concat(parts, n.opset() < 4 ? n.Int("axis", 1) : n.RequiredInt("axis")));
}

Status LowerSplit(Node& n) {
  const auto count = static_cast<int64_t>(n.output_count());
  if (n.Int("num_outputs", count) != count) return BadData("num_outputs is not {}", count);
  return n.ReturnAll(Split(n.Stored(0), n.Int("axis", 0), count, n.ListOperand(1, "split")));
}

Status LowerSlice(Node& n) {
  return n.Return(Slice(n.Stored(0), n.ListOperand(1, "starts"), n.ListOperand(2, "ends"),
                        n.ListOperand(3, "axes"), n.ListOperand(4, "steps")));
}

Status LowerExpand(Node& n) { return n.Return(BroadcastTo(n.Stored(0), n.In(1))); }

Status LowerTile(Node& n) {
  if (n.opset() < 6) return Unsupported("before opset 6");
  const Value x = n.Stored(0);
  return n.Return(Emit(kTile, {x, Cast(n.In(1), kTensorInt32)}, x.Like(x.rank())));
}

/// The pads for all axes of `x`, given those of some `axes`.
Value SpreadPads(Value x, Value pads, Value axes) {
  Emitter& g = x.emitter();
  const Value table = Reshape(pads, {2, -1});
  const Value columns = BroadcastTo(Cast(axes, kTensorInt64), ShapeOf(table));
  const Value zeros = BroadcastTo(ShapeOf(x) * 0, Int64s(g, {2, 1}));
  return Emit(kScatterElements, {zeros, columns, table, IntParameter(g, 1), IntParameter(g, 0)},
              zeros.Like());
}

Status LowerPad(Node& n) {
  const Value x = n.In(0);
  Value pads = n.ListOperand(1, "pads");
  if (n.Has(3)) pads = SpreadPads(x, pads, n.In(3));
  Value value = n.Find("value") ? NumberLike(x, n.Float("value", 0)) : n.Optional(2, x.type());
  if (value.elements() == 0) value = Omitted(n.g(), x.type());
  const int64_t mode = n.Choice("mode", {"constant", "reflect", "symmetric", "edge", "wrap"});
  return n.Return(Pad(x, pads, value, static_cast<PadFill>(mode)));
}

Status LowerCenterCropPad(Node& n) {
  const Value x = n.In(0);
  const Value axes = n.Find("axes") ? Int64s(n.g(), n.Ints("axes")) : AllAxes(x);
  const Value growth = Cast(n.In(1), kTensorInt64) - Take(ShapeOf(x), 0, axes);
  const Value before = growth / NumberLike(growth, 2);
  const Value pads = SpreadPads(x, Concat({before, growth - before}), axes);
  return n.Return(Pad(x, pads, Omitted(n.g(), x.type())));
}

/// DepthToSpace and SpaceToDepth.
Status LowerBlocks(Node& n) {
  Emitter& g = n.g();
  const Value x = n.Stored(0);
  const int64_t size = n.RequiredInt("blocksize");
  if (size < 1) return BadData("its block size is {}", size);
  if (n.Choice("mode", {"DCR", "CRD"}) == 0) {
    return n.Return(Emit(n.type(), {x, IntParameter(g, size), BoolParameter(g, true)}, x.Like(4)));
  }
  const Value block = Int64s(g, {size});
  const Value batches = Dim(x, 0);
  if (n.type() == kDepthToSpace) {
    const Value channels = Dim(x, 1) / (block * block);
    const Value split = Reshape(x, Concat({batches, channels, block, block, Dims(x, 2, 4)}));
    return n.Return(Reshape(Transpose(split, {0, 1, 4, 2, 5, 3}),
                            Concat({batches, channels, Dims(x, 2, 4) * block})));
  }
  const Value height = Dim(x, 2) / block;
  const Value width = Dim(x, 3) / block;
  const Value split = Reshape(x, Concat({batches, Dim(x, 1), height, block, width, block}));
  return n.Return(Reshape(Transpose(split, {0, 1, 3, 5, 2, 4}),
                          Concat({batches, Dim(x, 1) * block * block, height, width})));
}

Status LowerReverseSequence(Node& n) {
  Emitter& g = n.g();
  return n.Return(Emit(kReverseSequence,
                       {n.Stored(0), n.In(1), IntParameter(g, n.Int("batch_axis", 1)),
                        IntParameter(g, n.Int("time_axis", 0))},
                       n.Stored(0).Like()));
}

Status LowerTrilu(Node& n) {
  const Value x = n.In(0);
  const Value diagonal = n.Has(1) ? n.In(1) : Number(n.g(), kTensorInt64, 0);
  return n.Return(
      Emit(kTriangle, {x, diagonal, BoolParameter(n.g(), n.Flag("upper", true))}, x.Like()));
}

constexpr Operator kLayoutOperators[] = {
    {"CenterCropPad", LowerCenterCropPad, "axes"},
    {"Concat", LowerConcat, "axis"},
    {"DepthToSpace", LowerBlocks, "blocksize mode", kDepthToSpace},
    {"Expand", LowerExpand},
    {"Flatten", LowerFlatten, "axis"},
    {"Pad", LowerPad, "mode pads value"},
    {"Reshape", LowerReshape, "allowzero"},
    {"ReverseSequence", LowerReverseSequence, "batch_axis time_axis"},
    {"Shape", LowerShape, "start end"},
    {"Size", LowerSize},
    {"Slice", LowerSlice, "starts ends axes"},
    {"SpaceToDepth", LowerBlocks, "blocksize mode", kSpaceToDepth},
    {"Split", LowerSplit, "axis split num_outputs"},
    {"Squeeze", LowerSqueeze, "axes"},
    {"Tile", LowerTile},
    {"Transpose", LowerTranspose, "perm"},
    {"Trilu", LowerTrilu, "upper"},
    {"Unsqueeze", LowerUnsqueeze, "axes"},
};

}  // namespace

std::span<const Operator> LayoutOperators() { return kLayoutOperators; }

}  // namespace nnd::onnx
