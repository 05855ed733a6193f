// Operators that read or write at positions which a tensor holds.
#include "core/ops/indexing.h"

#include <cfloat>

#include "client_lib/importers/emitter/blocks.h"
#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

Value GatherAlong(const Node& n, Value x, int64_t axis, Value indices) {
  if (indices.constant() || indices.rank() == 0) return Take(x, axis, indices);
  return Emit(kGather, {x, n.Int(FromStart(axis, x.rank())), indices},
              x.Like(x.rank() + indices.rank() - 1));
}

Results Gather(const Node& n) {
  const Value x = n.in(0);
  const Value indices = n.indices(1);
  const int64_t batch_dims = FromStart(n.options().batch_dims, indices.rank());
  if (batch_dims == 0) return GatherAlong(n, x, n.options().axis, indices);
  return Emit(kTake, {x, indices, n.Int(n.options().axis), n.Int(batch_dims)},
              x.Like(x.rank() + indices.rank() - 1 - batch_dims));
}

/// Only the rows that are looked up are dequantized.
Results EmbeddingLookup(const Node& n) {
  const Value ids = n.indices(0);
  if (n.result().type != TensorType::kFloat32 || ElementBytes(n.in(1).type()) != 1) {
    return GatherAlong(n, n.in(1), 0, ids);
  }
  if (n.tensor(1).blocks) {
    const auto blocks = BlockWeights::Of(n.real(1), 1);
    if (!blocks || !blocks->zero_points.omitted()) return GatherAlong(n, n.real(1), 0, ids);
    const Value stored = Unpacked(GatherAlong(n, blocks->bytes, 0, ids), blocks->bits);
    const Value block_of =
        Iota(Int64s(n.g(), {blocks->depth})) / Int64s(n.g(), {blocks->block_size});
    return (Slice(stored, -1, 0, blocks->depth) + -(1 << (blocks->bits - 1))) *
           Take(GatherAlong(n, blocks->scales, 0, ids), ids.rank(), block_of);
  }
  const Value table = n.symmetric(1);
  const Quantization& quantization = table.operand().quantization;
  if (quantization.channel_dim != 0) return GatherAlong(n, n.real(1), 0, ids);
  const Value stored =
      n.g().Constant({kTensorQuant8AsymmSigned, table.shape()}, table.operand().value);
  const Value rows = Cast(GatherAlong(n, stored, 0, ids), kTensorFloat32);
  if (quantization.channel_scales.empty()) return rows * quantization.scale;
  const Value scales = GatherAlong(n, Float32s(n.g(), quantization.channel_scales), 0, ids);
  return rows * Unsqueeze(scales, AxisRange(1 - table.rank(), 0));
}

Results GatherNd(const Node& n) {
  const Value x = n.in(0);
  const Value indices = n.indices(1);
  const int64_t depth = n.fixed_dim(1, -1);
  return Emit(kGatherNd, {x, indices, n.Int(0)},
              x.Like(depth < 0 ? kNoRank : x.rank() + indices.rank() - 1 - depth));
}

Value Scatter(const Node& n, Value into, Value indices, Value updates, ScatterReduction how) {
  return Emit(kScatterNd, {into, indices, updates, n.Int(static_cast<int32_t>(how))}, into.Like());
}

Results ScatterIntoZeros(const Node& n) {
  const Value updates = Plain(n.in(1));
  const bool flags = updates.type() == kTensorBool8;
  const Value numbers = flags ? Cast(updates, kTensorInt32) : Widen(updates);
  const Value zeros = BroadcastTo(NumberLike(numbers, 0), n.indices(2));
  return Cast(Scatter(n, zeros, n.indices(0), numbers, ScatterReduction::kAdd), updates.type());
}

Results SparseToDense(const Node& n) {
  Value indices = n.indices(0);
  if (indices.rank() < 0) return n.Refuse("an unknown rank");
  if (indices.rank() < 2) indices = Reshape(indices, {-1, 1});
  const Value background = BroadcastTo(Plain(n.in(3)), n.indices(1));
  return Scatter(n, background, indices, BroadcastTo(Plain(n.in(2)), Dim(indices, 0)),
                 ScatterReduction::kNone);
}

/// Combines the slices of input 0 that have the same id in input 1, and drops negative ids.
Results Segments(const Node& n) {
  const Value x = n.in(0);
  const Value ids = Cast(n.in(1), kTensorInt64);
  if (ids.rank() < 0) return n.Refuse("an unknown rank");
  const Value count = n.has(2) ? Cast(Reshape(n.in(2), {1}), kTensorInt64)
                               : Binary(kMaximum, Reduce(kReduceMax, ids, {0}, true), -1) + 1;
  ScatterReduction how = n.type() == kMul ? ScatterReduction::kMul : ScatterReduction::kAdd;
  Value neutral = NumberLike(x, n.type() == kMul ? 1 : 0);
  if (n.type() == kMaximum || n.type() == kMinimum) {
    how = n.type() == kMaximum ? ScatterReduction::kMax : ScatterReduction::kMin;
    if (x.type() != kTensorFloat32 && x.type() != kTensorInt32) {
      return n.Refuse("values other than float32 and int32");
    }
    const double lowest = IsFloat(x.type()) ? -FLT_MAX : double{INT32_MIN};
    const double highest = IsFloat(x.type()) ? FLT_MAX : double{INT32_MAX};
    neutral = NumberLike(x, n.type() == kMaximum ? lowest : highest);
  }
  // One more row at the front takes what is dropped.
  const Value rows = BroadcastTo(neutral, Concat({count + 1, Dims(x, ids.rank())}));
  const Value targets = Unsqueeze(Binary(kMaximum, ids + 1, 0), {-1});
  return Slice(Scatter(n, rows, targets, x, how), 0, 1, kMaxDim);
}

Results OneHot(const Node& n) {
  const Value indices = n.indices(0);
  return Emit(kOneHot, {indices, n.in(1), n.in(2), n.in(3), n.Int(n.options().axis), n.Bool(false)},
              n.in(2).Like(indices.rank() + 1));
}

Results Where(const Node& n) {
  return Transpose(Emit(kNonZero, {Plain(n.in(0))}, n.out(2)), {1, 0});
}

/// The distinct values, by first appearance, and each element's place among them. Every pair of
/// elements is compared.
Results Unique(const Node& n) {
  const Value x = n.in(0);
  const Value matches = Cast(Binary(kEqual, Unsqueeze(x, {1}), x), kTensorQuant8Asymm);
  const Value first = Emit(kArgmax, {matches, n.Int(1)}, {kTensorInt64, 1});
  const Value is_first = Cast(Binary(kEqual, first, Iota(Dim(x, 0))), kTensorInt32);
  const Value kept = Reshape(Emit(kNonZero, {is_first}, {kTensorInt64, 2}), {-1});
  const Value places = Emit(
      kCumulativeSum, {is_first, Int32s(n.g(), {0}), n.Bool(true), n.Bool(false)}, is_first.Like());
  return Values{Take(x, 0, kept), Cast(Take(places, 0, first), n.out(1, 1).type)};
}

Results ReverseSequence(const Node& n) {
  const Value x = n.in(0);
  return Emit(kReverseSequence,
              {x, n.in(1), n.Int(n.options().batch_axis), n.Int(n.options().axis)}, x.Like());
}

/// True on the diagonal of a matrix of that many rows and columns.
Value Diagonal(Value rows, Value columns) {
  return Binary(kEqual, Unsqueeze(Iota(rows), {1}), Iota(columns));
}

Results MakeDiagonal(const Node& n) {
  const Value x = Plain(n.in(0));
  return Select(Diagonal(Dim(x, -1), Dim(x, -1)), Unsqueeze(x, {-1}), NumberLike(x, 0));
}

Results SetDiagonal(const Node& n) {
  const Value x = Plain(n.in(0));
  const Value diagonal = Plain(n.in(1));
  const Value by_row =
      Take(diagonal, -1, Binary(kMinimum, Iota(Dim(x, -2)), Dim(diagonal, -1) + -1));
  return Select(Diagonal(Dim(x, -2), Dim(x, -1)), Unsqueeze(by_row, {-1}), x);
}

Results HashtableLookup(const Node& n) {
  const Value values = n.in(2);
  return n.g().Emit(kHashtableLookup, {n.in(0), n.in(1), values},
                    {values.Like(values.rank()), {kTensorQuant8Asymm, 1}});
}

Results LshProjection(const Node& n) {
  return Emit(kLshProjection,
              {n.in(0), n.in(1), n.has(2) ? n.in(2) : Omitted(n.g(), kTensorFloat32),
               // TFLite's sparse projection is NNAPI's newer one, type 3.
               n.Int(n.options().projection_type == 1 ? 3 : n.options().projection_type)},
              n.out(1));
}

constexpr Operator kIndexingOperators[] = {
    {"GATHER", Gather},
    {"GATHER_ND", GatherNd},
    {"EMBEDDING_LOOKUP", EmbeddingLookup},
    {"HASHTABLE_LOOKUP", HashtableLookup},
    {"LSH_PROJECTION", LshProjection},
    {"SCATTER_ND", ScatterIntoZeros},
    {"SPARSE_TO_DENSE", SparseToDense},
    {"SEGMENT_SUM", Segments, kAdd},
    {"UNSORTED_SEGMENT_MAX", Segments, kMaximum},
    {"UNSORTED_SEGMENT_MIN", Segments, kMinimum},
    {"UNSORTED_SEGMENT_PROD", Segments, kMul},
    {"UNSORTED_SEGMENT_SUM", Segments, kAdd},
    {"ONE_HOT", OneHot},
    {"WHERE", Where},
    {"UNIQUE", Unique},
    {"REVERSE_SEQUENCE", ReverseSequence},
    {"MATRIX_DIAG", MakeDiagonal},
    {"MATRIX_SET_DIAG", SetDiagonal},
};

}  // namespace

std::span<const Operator> IndexingOperators() { return kIndexingOperators; }

}  // namespace nnd::tflite
