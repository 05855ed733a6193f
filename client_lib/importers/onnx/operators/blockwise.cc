// ONNX Runtime's operators on weights that have a scale for each block.
#include "client_lib/importers/emitter/blocks.h"
#include "client_lib/importers/onnx/node.h"
#include "client_lib/importers/onnx/scope.h"

namespace nnd::onnx {
namespace {

Result<int64_t> BitsOf(const Node& n) {
  const int64_t bits = n.Int("bits", 4);
  if (bits != 4 && bits != 8) return Unsupported("weights of {} bits", bits);
  return bits;
}

Status LowerMatMulNBits(Node& n) {
  NND_ASSIGN(const int64_t bits, BitsOf(n));
  const int64_t depth = n.RequiredInt("K");
  const int64_t units = n.RequiredInt("N");
  const int64_t block_size = n.RequiredInt("block_size");
  if (std::min({depth, units, block_size}) <= 0 || std::max({depth, units, block_size}) > kMaxDim) {
    return BadData("K is {}, N {} and block_size {}, expected sizes", depth, units, block_size);
  }
  if (n.Has(4)) return Unsupported("reordered groups, in g_idx");
  if (n.Flag("weight_prepacked")) return Unsupported("weights that are packed for a GPU");
  const int64_t blocks = (depth + block_size - 1) / block_size;
  Value zero_points = n.Optional(3, kTensorFloat32);
  if (n.Has(3) && !IsFloat(zero_points.type()) && bits == 4) {
    const Value padded = Unpacked(Reshape(zero_points, {units, (blocks + 1) / 2}), bits);
    zero_points = Cast(Slice(padded, 1, 0, blocks), kTensorQuant8Asymm);
  } else if (n.Has(3)) {
    zero_points = Reshape(zero_points, {units, blocks});
  }
  const BlockWeights weights{Reshape(n.In(1), {units, blocks * block_size * bits / 8}),
                             Reshape(n.In(2), {units, blocks}),
                             zero_points,
                             bits,
                             block_size,
                             depth};
  constexpr int64_t kInt8Accuracy = 4;
  return n.Return(weights.Multiply(n.In(0), n.Optional(5, kTensorFloat32),
                                   n.Int("accuracy_level", 0) == kInt8Accuracy));
}

/// Only the rows that are asked for are dequantized.
Status LowerGatherBlockQuantized(Node& n) {
  Emitter& g = n.g();
  const Value data = n.In(0);
  NND_ASSIGN(const int64_t gathered, KnownAxis(data, n.Int("gather_axis", 0)));
  NND_ASSIGN(const int64_t blocked, KnownAxis(data, n.Int("quantize_axis", 1)));
  NND_ASSIGN(const int64_t bits, BitsOf(n));
  const int64_t block_size = n.Int("block_size", 128);
  if (block_size <= 0 || block_size > kMaxDim) return BadData("block_size is {}", block_size);
  // The file's own 4-bit types arrive one to a byte, and have no offset.
  const bool packed =
      data.type() == kTensorQuant8Asymm &&
      !n.scope().translation().four_bit.contains(n.Stored(0).operand().value.data());
  if (packed && (gathered != 0 || blocked != data.rank() - 1 || blocked == 0)) {
    return BadData("uint8 data is gathered along its first axis, and has blocks along its last");
  }
  const Value given = Cast(n.In(1), kTensorInt64);
  NND_ASSIGN(const int64_t index_rank, KnownRank(given));
  const Value count = Reshape(Dim(data, gathered), List<int64_t>());
  const Value wrapped = Select(Binary(kLess, given, 0), given + count, given);
  const Value indices = Binary(kMinimum, Binary(kMaximum, wrapped, 0), count + -1);
  const auto unpack = [&](Value x) { return packed ? Unpacked(x, bits) : Cast(x, kTensorFloat32); };
  const Value stored = unpack(Take(data, gathered, indices));
  const int64_t axis = blocked > gathered ? blocked + index_rank - 1 : blocked;
  const auto for_each_value = [&](Value per_block, const auto& convert) {
    if (blocked == gathered)
      return convert(Take(per_block, gathered,
                          indices / Number(g, kTensorInt64, static_cast<double>(block_size))));
    return Take(convert(Take(per_block, gathered, indices)), axis,
                Iota(Dim(stored, axis)) / Int64s(g, {block_size}));
  };
  const Value centered = n.Has(3) ? stored - for_each_value(n.In(3), unpack)
                                  : stored + (packed ? -(1 << (bits - 1)) : 0);
  const Value real = centered * for_each_value(n.In(2), std::identity());
  const Value inside = Unsqueeze(Binary(kEqual, indices, wrapped),
                                 AxisRange(index_rank, index_rank + data.rank() - gathered - 1));
  return n.Return(real * Cast(inside, kTensorFloat32));
}

constexpr Operator kBlockwiseOperators[] = {
    {"com.microsoft.GatherBlockQuantized", LowerGatherBlockQuantized,
     "bits block_size gather_axis quantize_axis"},
    {"com.microsoft.MatMulNBits", LowerMatMulNBits,
     "K N accuracy_level bits block_size weight_prepacked"},
};

}  // namespace

std::span<const Operator> BlockwiseOperators() { return kBlockwiseOperators; }

}  // namespace nnd::onnx
