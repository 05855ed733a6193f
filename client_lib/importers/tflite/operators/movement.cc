// Operators that reshape, join, split, pad or reorder tensors, and those that make them of shapes.
#include <algorithm>

#include "client_lib/importers/tflite/node.h"
#include "client_lib/importers/tflite/tensors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

bool IsComplex(const Node& n) { return n.tensor(0).type == TensorType::kComplex64; }
Value MaybeComplex(const Node& n) { return IsComplex(n) ? n.disguised(0) : n.in(0); }
/// Steps over the axis that holds the parts of a complex number.
int64_t OwnAxis(const Node& n, int64_t axis) { return axis < 0 && IsComplex(n) ? axis - 1 : axis; }

/// Whether a scalar parameter can hold an element of `x`.
bool HasFloatScalar(Value x) { return x.type() == kTensorFloat32 || x.type() == kTensorFloat16; }

Results ReshapeTo(const Node& n) {
  std::vector<int64_t> dims(n.options().dims.begin(), n.options().dims.end());
  if (dims == std::vector<int64_t>{0}) dims.clear();  // The old spelling of rank 0.
  const bool given = n.has(1) && (n.in(1).rank() == 1 || n.in(1).rank() < 0);
  Value shape = given ? n.in(1) : Int64s(n.g(), dims);
  if (IsComplex(n)) shape = Concat({Cast(shape, kTensorInt64), Int64s(n.g(), {2})});
  return Reshape(MaybeComplex(n), shape);
}

Results SqueezeAxes(const Node& n) {
  const Value x = MaybeComplex(n);
  std::vector<int64_t> axes;
  for (const int64_t axis : n.options().dims) axes.push_back(FromStart(OwnAxis(n, axis), x.rank()));
  if (axes.empty() && !x.shape().known()) {
    return Emit(kSqueezeAxes, {x, Omitted(n.g(), kTensorInt32)}, x.Like(kNoRank));
  }
  for (int64_t axis = 0; n.options().dims.empty() && axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) axes.push_back(axis);
  }
  return Squeeze(x, Distinct(axes));
}

Results ExpandDims(const Node& n) {
  if (n.in(1).constant()) return Unsqueeze(MaybeComplex(n), {OwnAxis(n, n.integer(1))});
  const Value x = n.in(0);
  return Emit(kUnsqueeze, {x, n.in(1)}, x.Like(x.rank() + 1));
}

Results Concatenate(const Node& n) {
  Values inputs = n.inputs();
  const int64_t rank = std::ranges::max(inputs, {}, &Value::rank).rank();
  inputs.push_back(n.Int(FromStart(n.options().axis, rank)));
  return n.Activated(Emit(kConcatenation, inputs, n.out(rank)));
}

Results Pack(const Node& n) {
  Values inputs = n.inputs();
  const int64_t rank = std::ranges::max(inputs, {}, &Value::rank).rank() + 1;
  const int64_t axis = FromStart(n.options().axis, rank);
  Declaration result = inputs[0].Like(rank);
  // The length of a packed shape is the rank of whatever takes that shape.
  if (axis >= 0 && axis < std::ssize(result.shape.dims())) result.shape[axis] = std::ssize(inputs);
  inputs.insert(inputs.begin(), n.Int(axis));
  return Emit(kPack, inputs, result);
}

/// Into as many parts as there are outputs, of `sizes` or else equal.
Values SplitAlong(const Node& n, Value x, int64_t axis, std::optional<Value> sizes = {}) {
  const auto count = static_cast<int64_t>(n.output_count());
  if (count == 0) return {};
  axis = FromStart(axis, x.rank());
  if (sizes) return Split(x, axis, count, *sizes);
  if (count == 1) return {x};
  return n.g().Emit(kSplit, {x, n.Int(axis), n.Int(count)},
                    std::vector<Declaration>(count, x.Like(x.rank())));
}

Results SplitEqually(const Node& n) { return SplitAlong(n, n.in(1), n.integer(0)); }
Results SplitBySizes(const Node& n) { return SplitAlong(n, n.in(0), n.integer(2), n.indices(1)); }

Results Unpack(const Node& n) {
  Values parts = SplitAlong(n, n.in(0), n.options().axis);
  for (Value& part : parts) part = Squeeze(part, {n.options().axis});
  return parts;
}

Results TransposeBy(const Node& n) {
  const Value x = n.in(0);
  const Value order = n.in(1);
  if (const auto known = order.ints()) return Transpose(x, *known);
  return Emit(kTranspose, {x, order}, x.Like(x.rank()));
}

/// For an operation of a tensor and a list, which keeps the rank.
Results WithList(const Node& n) {
  const Value x = n.in(0);
  return Emit(n.type(), {x, n.indices(1)}, x.Like(x.rank()));
}

Results PadWithValue(const Node& n) {
  const Value x = n.in(0);
  if (!n.has(2)) {
    if (!HasForeignQuantization(n.tensor(0))) return WithList(n);
    const Value zero = n.Int(UniformQuantization(n.tensor(0)).zero_point);
    return Emit(kPadV2, {x, n.indices(1), zero}, x.Like(x.rank()));
  }
  Value value = n.in(2);
  if (const std::optional<double> number = value.number()) {
    if (HasFloatScalar(x)) value = FloatParameter(n.g(), *number, x.type());
    if (IsNarrow(x.type()) && IsNarrow(value.type())) value = n.Int(static_cast<int>(*number));
  }
  return Emit(kPadV2, {x, n.indices(1), value}, x.Like(x.rank()));
}

Results MirrorPad(const Node& n) {
  const Value x = n.in(0);
  return Emit(kMirrorPad, {x, n.indices(1), n.Int(n.options().symmetric ? 1 : 0)},
              x.Like(x.rank()));
}

Results MoveDepth(const Node& n) {
  const Value x = n.in(0);
  return Emit(n.type(), {x, n.Int(n.options().block_size)}, x.Like(4));
}

Results SpaceToBatch(const Node& n) {
  const Value x = n.in(0);
  return Emit(kSpaceToBatchNd, {x, n.indices(1), n.indices(2)}, x.Like(x.rank()));
}

Results BatchToSpace(const Node& n) {
  const Value x = n.in(0);
  Value result = Emit(kBatchToSpaceNd, {x, n.indices(1)}, x.Like(x.rank()));
  const Value crops = n.indices(2);
  const auto known = crops.elements() <= 2 * x.rank() ? crops.ints() : std::nullopt;
  if (!known) {
    const Value untouched = Reshape(Zeros(n.g(), crops.type(), 2), {1, 2});
    const Value margins = Concat({untouched, Unary(kNeg, crops), untouched});
    return Emit(kPadMode, {result, margins, Omitted(n.g(), x.type()), n.Int(0)}, x.Like(x.rank()));
  }
  for (size_t at = 0; at + 1 < known->size(); at += 2) {
    const int64_t before = (*known)[at];
    const int64_t after = (*known)[at + 1];
    if (before == 0 && after == 0) continue;
    result = Slice(result, 1 + static_cast<int64_t>(at / 2), before, after == 0 ? kMaxDim : -after);
  }
  return result;
}

Results ShapeOfInput(const Node& n) {
  const Value x = n.in(0);
  const Declaration result = n.out(Shape{std::max(x.rank(), kUnknownDim)});
  if (!x.shape().known()) return Emit(kShape, {x}, result);
  return (result.type == kTensorInt32 ? Int32s : Int64s)(n.g(), x.shape().dims());
}

Results RankOfInput(const Node& n) {
  const Value x = n.in(0);
  if (x.rank() >= 0) return Number(n.g(), kTensorInt32, static_cast<double>(x.rank()));
  return Cast(Reshape(ShapeOf(ShapeOf(x)), {}), kTensorInt32);
}

Results Fill(const Node& n) {
  const Value shape = n.indices(0);
  const Value value = n.in(1);
  const std::optional<double> number = HasFloatScalar(value) ? value.number() : std::nullopt;
  return Emit(kFill, {shape, number ? FloatParameter(n.g(), *number, value.type()) : value},
              value.Like(shape.elements()));
}

Results ZerosLike(const Node& n) { return BroadcastTo(NumberLike(n.in(0), 0), ShapeOf(n.in(0))); }
Results BroadcastToShape(const Node& n) { return BroadcastTo(n.in(0), n.indices(1)); }

Results BroadcastShapes(const Node& n) {
  const Value a = n.in(0);
  const Value b = n.in(1);
  const int64_t rank = std::max(a.elements(), b.elements());
  if (std::min(a.elements(), b.elements()) < 0 || rank > static_cast<int64_t>(kMaxRank)) {
    return n.Refuse("shapes of unknown rank");
  }
  const auto extended = [&](Value shape) {
    return Concat(
        {BroadcastTo(NumberLike(shape, 1), Int32s(n.g(), {rank - shape.elements()})), shape});
  };
  const Value first = extended(a);
  return Select(Binary(kEqual, first, 1), extended(b), first);
}

Results Range(const Node& n) { return Emit(kRange, {n.in(0), n.in(1), n.in(2)}, n.out(1)); }

constexpr Operator kMovementOperators[] = {
    {.name = "RESHAPE", .lower = ReshapeTo, .disguises = true},
    {.name = "SQUEEZE", .lower = SqueezeAxes, .disguises = true},
    {.name = "EXPAND_DIMS", .lower = ExpandDims, .disguises = true},
    {"CONCATENATION", Concatenate},
    {"PACK", Pack},
    {"UNPACK", Unpack},
    {"SPLIT", SplitEqually},
    {"SPLIT_V", SplitBySizes},
    {"TRANSPOSE", TransposeBy},
    {"TILE", WithList, kTile},
    {"REVERSE_V2", WithList, kReverse},
    {"PAD", PadWithValue, kPad},
    {"PADV2", PadWithValue, kPad},
    {"MIRROR_PAD", MirrorPad},
    {"DEPTH_TO_SPACE", MoveDepth, kDepthToSpace},
    {"SPACE_TO_DEPTH", MoveDepth, kSpaceToDepth},
    {"SPACE_TO_BATCH_ND", Real<SpaceToBatch>},
    {"BATCH_TO_SPACE_ND", BatchToSpace},
    {"SHAPE", ShapeOfInput},
    {"RANK", RankOfInput},
    {"FILL", Fill},
    {"ZEROS_LIKE", ZerosLike},
    {"BROADCAST_TO", BroadcastToShape},
    {"BROADCAST_ARGS", BroadcastShapes},
    {"RANGE", Range},
};

}  // namespace

std::span<const Operator> MovementOperators() { return kMovementOperators; }

}  // namespace nnd::tflite
