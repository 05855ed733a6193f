#include <numeric>

#include "tools/random_graph/draft.h"

namespace nnd {
namespace {

using enum OpType;
using enum Numerics;

int32_t RankOf(const Draft& d, uint32_t x) { return static_cast<int32_t>(d.at(x).shape.rank()); }

/// A constant vector of `draw(size)` for the size of each axis of `x`.
template <typename Draw>
uint32_t PerAxis(Draft& d, uint32_t x, Draw draw) {
  std::vector<int32_t> values;
  for (const Shape shape = d.at(x).shape; const int64_t size : shape) values.push_back(draw(size));
  return d.Int32Vector(values);
}

void Reshape(Draft& d, OpType type, uint32_t x) {
  const Shape shape = d.at(x).shape;
  std::vector<int32_t> dims(d.Int(1, 4), 1);
  for (const int64_t size : shape)
    dims[d.Int(0, std::ssize(dims) - 1)] *= static_cast<int32_t>(size);
  if (d.Unusual()) dims[d.Int(0, std::ssize(dims) - 1)] = -1;
  d.Emit(type, {x, d.Int32Vector(dims)}, d.at(x));
}

void AlongAxisVector(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, d.Int32Vector({d.Int(0, RankOf(d, x) - 1)})}, d.at(x));
}

void ExpandDims(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, d.Int32(d.Int(-1, RankOf(d, x)))}, d.at(x));
}

void Transpose(Draft& d, OpType type, uint32_t x) {
  std::vector<int32_t> order(RankOf(d, x));
  std::iota(order.begin(), order.end(), 0);
  for (int32_t i = 1; i < RankOf(d, x); ++i) std::swap(order[i], order[d.Int(0, i)]);
  d.Emit(type, {x, d.Int32Vector(order)}, d.at(x));
}

void Concatenation(Draft& d, OpType type, uint32_t x) {
  const int32_t axis = d.Int(0, RankOf(d, x) - 1);
  std::vector<uint32_t> inputs{x};
  for (int32_t more = d.Int(1, 2); more > 0; --more) {
    Operand other = d.at(x);
    other.shape[axis] = d.Dim();
    inputs.push_back(d.RandomInput(other));
  }
  inputs.push_back(d.Int32(axis));
  d.Emit(type, inputs, d.at(x));
}

void Pack(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {d.Int32(d.Int(0, RankOf(d, x))), x, d.RandomInput(d.at(x))}, d.at(x));
}

void Split(Draft& d, OpType type, uint32_t x) {
  const int32_t parts = d.Int(2, 3);
  d.Emit(type, {x, d.Int32(d.Int(0, RankOf(d, x) - 1)), d.Int32(parts)}, d.at(x), parts);
}

void Slice(Draft& d, OpType type, uint32_t x) {
  d.Emit(type,
         {x, PerAxis(d, x, [&](int64_t size) { return d.Int(0, size / 2); }),
          PerAxis(d, x, [&](int64_t size) { return d.Int(1, size - size / 2); })},
         d.at(x));
}

void StridedSlice(Draft& d, OpType type, uint32_t x) {
  const bool backwards = d.Unusual();
  const auto low = [&](int64_t size) { return d.Int(0, (size - 1) / 2); };
  const auto high = [&](int64_t size) { return d.Int((size + 1) / 2, size); };
  const auto mask = [&] { return d.Int32(d.Unusual() ? d.Int(0, (1 << RankOf(d, x)) - 1) : 0); };
  d.Emit(type,
         {x, backwards ? PerAxis(d, x, high) : PerAxis(d, x, low),
          backwards ? PerAxis(d, x, low) : PerAxis(d, x, high),
          PerAxis(d, x, [&](int64_t) { return d.Int(1, 2) * (backwards ? -1 : 1); }), mask(),
          mask(), d.Int32(0)},
         d.at(x));
}

void Pad(Draft& d, OpType type, uint32_t x) {
  const Operand data = d.at(x);
  std::vector<int32_t> pads(2 * data.shape.rank());
  for (int32_t& pad : pads) pad = d.Int(0, 1);
  std::vector<uint32_t> inputs{x, d.Int32Tensor({RankOf(d, x), 2}, pads)};
  if (type == kMirrorPad) inputs.push_back(d.Int32(d.Int(0, 1)));
  if (type == kPadV2) {
    inputs.push_back(data.quantization.scale != 0 ? d.Int32(d.Int(0, 127))
                                                  : d.FloatFor(data.type, d.Real(-2, 2)));
  }
  d.Emit(type, inputs, data);
}

void Tile(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, PerAxis(d, x, [&](int64_t) { return d.Int(1, 2); })}, d.at(x));
}

void Gather(Draft& d, OpType type, uint32_t x) {
  const int32_t axis = type == kGather ? d.Int(0, RankOf(d, x) - 1) : 0;
  std::vector<int32_t> indices(d.Dim());
  for (int32_t& index : indices) index = d.Int(0, d.at(x).shape[axis] - 1);
  const uint32_t lookups = d.Int32Vector(indices);
  if (type == kGather) {
    d.Emit(type, {x, d.Int32(axis), lookups}, d.at(x));
  } else {
    d.Emit(type, {lookups, x}, d.at(x));
  }
}

void Select(Draft& d, OpType type, uint32_t x) {
  const Operand data = d.at(x);
  d.Emit(type, {d.RandomInput({OperandType::kTensorBool8, data.shape}), x, d.RandomInput(data)},
         data);
}

void MoveBlocks(Draft& d, OpType type, uint32_t x) {
  const bool by_depth = type == kSpaceToDepth || type == kDepthToSpace;
  std::vector<uint32_t> inputs{x,
                               by_depth ? d.Int32(2) : d.Int32Vector({d.Int(1, 2), d.Int(1, 2)})};
  if (type == kSpaceToBatchNd) {
    inputs.push_back(d.Int32Tensor({2, 2}, {d.Int(0, 1), d.Int(0, 1), d.Int(0, 1), d.Int(0, 1)}));
  }
  if (d.Unusual()) inputs.push_back(d.Bool(true));
  d.Emit(type, inputs, d.at(x));
}

void ChannelShuffle(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, d.Int32(d.Int(2, 3)), d.Int32(d.Int(-1, RankOf(d, x) - 1))}, d.at(x));
}

constexpr Recipe kMovementRecipes[] = {
    {kReshape, Reshape, kExact},
    {kSqueeze, AlongAxisVector, kExact, 2, 4},
    {kReverse, AlongAxisVector, kExact},
    {kExpandDims, ExpandDims, kExact, 1, 3},
    {kTranspose, Transpose, kExact},
    {kConcatenation, Concatenation, kExact},
    {kPack, Pack, kExact, 1, 3},
    {kSplit, Split, kExact},
    {kSlice, Slice, kExact},
    {kStridedSlice, StridedSlice, kExact},
    {kPad, Pad, kExact},
    {kPadV2, Pad, kExact},
    {kMirrorPad, Pad, kExact},
    {kTile, Tile, kExact},
    {kGather, Gather, kExact},
    {kEmbeddingLookup, Gather, kExact, 2, 4},
    {kSelect, Select, kExact},
    {kSpaceToDepth, MoveBlocks, kExact, 4, 4},
    {kDepthToSpace, MoveBlocks, kExact, 4, 4},
    {kSpaceToBatchNd, MoveBlocks, kExact, 4, 4},
    {kBatchToSpaceNd, MoveBlocks, kExact, 4, 4},
    {kChannelShuffle, ChannelShuffle, kExact},
};

}  // namespace

std::span<const Recipe> MovementRecipes() { return kMovementRecipes; }

}  // namespace nnd
