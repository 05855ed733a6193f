#include "client_lib/importers/emitter/blocks.h"

#include <algorithm>

#include "core/ops/block_product.h"

namespace nnd::emit {
namespace {

/// What makes the values of `stored` unsigned.
int OffsetOf(Value stored, int64_t bits) {
  return stored.type() == OperandType::kTensorQuant8AsymmSigned ? 1 << (bits - 1) : 0;
}

bool FitsNibbles(Value stored) {
  const int offset = OffsetOf(stored, 4);
  return std::ranges::all_of(stored.operand().value.as<uint8_t>(), [&](uint8_t value) {
    return static_cast<uint8_t>(value + offset) < 16;
  });
}

Value PackRows(Value stored, int64_t depth_axis, const BlockProductParams& p) {
  Emitter& g = stored.emitter();
  Operand packed{.type = OperandType::kTensorQuant8Asymm,
                 .shape = {p.units, p.row_bytes()},
                 .quantization = {.scale = 1},
                 .lifetime = Lifetime::kConstant};
  // Transpositions have keys with no negative number.
  const std::vector<int64_t> key{-p.block_size, depth_axis};
  if (const auto known = g.Derived(stored, key)) {
    packed.value = *known;
    return g.Add(std::move(packed));
  }
  const auto rows = std::make_shared<std::vector<uint8_t>>(p.units * p.row_bytes());
  const uint8_t* const from = stored.operand().value.as<uint8_t>().data();
  const int offset = OffsetOf(stored, p.bits);
  const int64_t depth_stride = depth_axis == 0 ? p.units : 1;
  const int64_t unit_stride = depth_axis == 0 ? 1 : p.depth;
  const int64_t row_bytes = p.row_bytes();
  constexpr int64_t kTile = 64;
  for (int64_t first = 0; first < p.depth; first += kTile) {
    for (int64_t unit = 0; unit < p.units; ++unit) {
      for (int64_t k = first; k < std::min(first + kTile, p.depth); ++k) {
        const auto value =
            static_cast<uint8_t>(from[unit * unit_stride + k * depth_stride] + offset);
        (*rows)[unit * row_bytes + k * p.bits / 8] |= value << (k * p.bits % 8);
      }
    }
  }
  packed.value = Bytes(std::as_bytes(std::span(*rows)), rows);
  return g.AddDerived(stored, key, std::move(packed));
}

}  // namespace

std::optional<BlockWeights> BlockWeights::Of(Value matrix, int64_t depth_axis) {
  Emitter& g = matrix.emitter();
  const auto inputs = g.WrittenBy(matrix, OpType::kDequantizeLinear);
  if (!inputs || matrix.rank() != 2 || matrix.elements() <= 0) return {};
  const Value stored = (*inputs)[0];
  const Value zero_points = (*inputs)[2];
  const int64_t axis = (*inputs)[3].ints()->front();
  const int64_t block_size = (*inputs)[4].ints()->front();
  if (!stored.constant() || !kQuant8Tensors.contains(stored.type()) ||
      (axis + 2) % 2 != depth_axis || !BlockProductParams::IsBlockSize(block_size) ||
      (*inputs)[1].rank() != 2) {
    return {};
  }
  const BlockProductParams p{.depth = stored.dim(depth_axis),
                             .units = stored.dim(1 - depth_axis),
                             .bits = FitsNibbles(stored) ? 4 : 8,
                             .block_size = block_size};
  // Rows are padded to whole blocks.
  if (block_size > 4 * p.depth) return {};
  const auto by_unit = [&](Value x) { return depth_axis == 0 ? Transpose(x, {1, 0}) : x; };
  const Value scales = by_unit((*inputs)[1]);
  const int offset = OffsetOf(stored, p.bits);
  Value zeros = Omitted(g, OperandType::kTensorFloat32);
  if (!zero_points.omitted()) {
    zeros = by_unit(Cast(zero_points, OperandType::kTensorFloat32)) + offset;
  } else if (offset == 0) {
    zeros = BroadcastTo(Number(g, OperandType::kTensorQuant8Asymm, 0), ShapeOf(scales));
  }
  return BlockWeights{PackRows(stored, depth_axis, p), scales, zeros, p.bits, block_size, p.depth};
}

Value BlockWeights::Multiply(Value x, Value bias, bool rounds_input) const {
  Emitter& g = x.emitter();
  // The operation would take any depth that has as many blocks.
  if (x.dim(-1) != depth) x = Reshape(x, Concat({Dims(x, 0, -1), Int64s(g, {depth})}));
  Shape shape = x.shape();
  if (shape.rank() > 0) shape[shape.rank() - 1] = bytes.dim(0);
  return Emit(OpType::kBlockFullyConnected,
              {x, bytes, scales, zero_points, bias, IntParameter(g, bits),
               IntParameter(g, block_size), BoolParameter(g, rounds_input)},
              x.Like(shape));
}

Value Unpacked(Value bytes, int64_t bits) {
  const Value all = Cast(bytes, OperandType::kTensorFloat32);
  if (bits == 8) return all;
  const Value high = Unary(OpType::kFloor, all * (1.0 / 16));
  const Value pairs = Concat({Unsqueeze(all - high * 16, {-1}), Unsqueeze(high, {-1})}, -1);
  return Reshape(pairs, Concat({Dims(all, 0, -1), Dim(all, -1) * 2}));
}

}  // namespace nnd::emit
