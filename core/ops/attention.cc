#include "core/ops/attention.h"

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum OperandType;
using In = AttentionParams::Input;

int32_t ReadOnce(const int32_t& value) { return *static_cast<const volatile int32_t*>(&value); }

Result<FeatureLevel> ValidateRotary(const OpContext& op) {
  NND_TRY(op.ExpectCounts({6}, 1));
  NND_TRY(op.ExpectInputs(
      {kTensorFloat32, kTensorInt32, kTensorFloat32, kTensorFloat32, kInt32, kBool}));
  NND_TRY(op.ExpectOutput(0, kTensorFloat32));
  return FeatureLevel::k10;
}

Status InferRotary(const OpContext& op) {
  NND_TRY(ParseRotary(op).status());
  return op.SetOutputShape(0, op.input(0).shape);
}

Result<FeatureLevel> ValidateAttention(const OpContext& op) {
  const size_t outputs = op.outputs().size() == 1 ? 1 : 3;
  NND_TRY(op.ExpectCounts({In::kWindow + 1}, outputs));
  NND_TRY(ExpectInputRange(op, In::kQuery, In::kPastValue, kTensorFloat32));
  NND_TRY(ExpectInputRange(op, In::kLengths, In::kHeld, kTensorInt32));
  NND_TRY(op.ExpectInputs({kTensorFloat32, kTensorFloat32, kFloat32, kFloat32, kBool, kInt32},
                          In::kBias));
  for (size_t index = 0; index < outputs; ++index) NND_TRY(op.ExpectOutput(index, kTensorFloat32));
  return FeatureLevel::k10;
}

Status InferAttention(const OpContext& op) {
  NND_ASSIGN(const AttentionParams p, ParseAttention(op));
  NND_TRY(op.SetOutputShape(0, {p.batches, p.tokens, p.heads * p.value_size}));
  if (!p.appends) return {};
  NND_TRY(op.SetOutputShape(1, {p.batches, p.groups, p.room, p.key_size}));
  return op.SetOutputShape(2, {p.batches, p.groups, p.room, p.value_size});
}

double AttentionCost(const OpContext& op) {
  const Result<AttentionParams> params = ParseAttention(op);
  const int64_t keys = params.ok() ? params->room : 1;
  return 2 * static_cast<double>(op.input(0).elements()) * static_cast<double>(keys);
}

Status ParseKeys(const OpContext& op, AttentionParams& p) {
  p.appends = op.outputs().size() == 3;
  if (p.appends != op.has_input(In::kKey))
    return BadData("it has three outputs exactly if it has input 1");
  const size_t key = p.appends ? In::kKey : In::kPastKey;
  NND_TRY(RequireInputs(op, {key, key + 1}));
  NND_TRY(op.ExpectRank(key, 4));
  NND_TRY(op.ExpectRank(key + 1, 4));
  p.groups = op.input(key).shape[p.appends ? 2 : 1];
  p.value_size = op.input(key + 1).shape[3];
  if (p.groups == 0 || p.heads % p.groups != 0)
    return BadData("the {} heads of input 0 cannot share {} groups", p.heads, p.groups);
  if (p.key_size == 0 || p.value_size == 0)
    return BadData("the heads of input 0 or {} are empty", key + 1);
  if (p.appends) {
    p.new_tokens = op.input(key).shape[1];
    NND_TRY(op.ExpectShape(In::kKey, {p.batches, p.new_tokens, p.groups, p.key_size}));
    NND_TRY(op.ExpectShape(In::kValue, {p.batches, p.new_tokens, p.groups, p.value_size}));
  }
  if (op.has_input(In::kPastKey)) {
    NND_TRY(RequireInputs(op, {In::kPastValue}));
    NND_TRY(op.ExpectRank(In::kPastKey, 4));
    p.past_room = op.input(In::kPastKey).shape[2];
    NND_TRY(op.ExpectShape(In::kPastKey, {p.batches, p.groups, p.past_room, p.key_size}));
    NND_TRY(op.ExpectShape(In::kPastValue, {p.batches, p.groups, p.past_room, p.value_size}));
  }
  p.room = p.past_room + p.new_tokens;
  if (p.appends && op.has_input(In::kRoom)) {
    NND_ASSIGN(const int64_t wanted, op.IntInRange(In::kRoom, 0, kMaxDim));
    if (wanted < p.new_tokens)
      return BadData("input 6, the length of the mask, has {} tokens, but {} are new", wanted,
                     p.new_tokens);
    p.room = std::max(wanted, p.past_room);
  }
  return {};
}

Status ParseBias(const OpContext& op, AttentionParams& p) {
  NND_TRY(op.ExpectRank(In::kBias, 4));
  p.bias_shape = op.input(In::kBias).shape;
  const int64_t whole[] = {p.batches, p.heads, p.tokens};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (p.bias_shape[axis] == 1 || p.bias_shape[axis] == whole[axis]) continue;
    return BadData(
        "input 8 has shape {}, expected one that fits {} sequences, {} heads and {} tokens",
        ToString(p.bias_shape), p.batches, p.heads, p.tokens);
  }
  return {};
}

constexpr OpSpec kAttentionOps[] = {
    TensorOp(OpType::kRotaryEmbedding, "ROTARY_EMBEDDING", FeatureLevel::k10, kTensorFloat32,
             ValidateRotary, InferRotary),
    {.type = OpType::kAttention,
     .name = "ATTENTION",
     .level = FeatureLevel::k10,
     .types = kTensorFloat32,
     .validate = ValidateAttention,
     .infer_shapes = InferAttention,
     .cost = AttentionCost,
     .accepts_omitted = true,
     .accepts_zero_sized = true},
};

}  // namespace

Result<int64_t> RotaryParams::PositionOf(const int32_t* positions, int64_t batch,
                                         int64_t token) const {
  const int64_t position = by_lengths
                               ? std::max<int64_t>(ReadOnce(positions[batch]) - tokens, 0) + token
                               : ReadOnce(positions[batch * tokens + token]);
  if (position >= 0 && position < position_limit) return position;
  return BadData("input 1 gives position {}, outside the model's context of {} tokens", position,
                 position_limit);
}

Result<RotaryParams> ParseRotary(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 4));
  NND_TRY(op.ExpectRank(2, 2));
  NND_TRY(op.ExpectShape(3, op.input(2).shape));
  const Shape& shape = op.input(0).shape;
  RotaryParams params{shape[0], shape[1], shape[2], shape[3]};
  params.position_limit = op.input(2).shape[0];
  params.pairs = op.input(2).shape[1];
  params.by_lengths = op.input(1).rank() == 1;
  NND_TRY(op.ExpectShape(1, Shape(shape.dims().first(params.by_lengths ? 1 : 2))));
  if (2 * params.pairs > params.size)
    return BadData("a head of {} in input 0 has no {} pairs", params.size, params.pairs);
  NND_ASSIGN(params.turned_heads, op.IntInRange(4, 0, params.heads));
  NND_ASSIGN(params.interleaved, op.Bool(5));
  return params;
}

Status AttentionParams::ReadSequences(const int32_t* lengths, const int32_t* held,
                                      std::span<Sequence> all) const {
  int64_t longest = 0;
  for (size_t batch = 0; batch < all.size(); ++batch) {
    const int64_t total = lengths != nullptr ? ReadOnce(lengths[batch]) : past_room + new_tokens;
    if (total < 0) return BadData("input 5 gives sequence {} a length of {}", batch, total);
    all[batch] = {std::max<int64_t>(total - new_tokens, 0), total};
    const int64_t past = all[batch].past;
    const int64_t cached =
        held != nullptr ? std::min<int64_t>(ReadOnce(held[batch]), past_room) : past_room;
    if (past > cached || (held != nullptr && past != cached)) {
      return BadData(
          "input 5, which counts the mask, says that {} tokens came before, but the cache holds {}",
          past, cached);
    }
    longest = std::max(longest, past);
  }
  if (longest + new_tokens > room)
    return BadData("{} keys do not fit input 6, a total length of {}", longest + new_tokens, room);
  for (const Sequence& sequence : all) {
    if (bias_shape.rank() == 0 || sequence.total <= bias_shape[3]) continue;
    return BadData("input 8 has {} keys, expected {}", bias_shape[3], sequence.total);
  }
  return {};
}

Result<AttentionParams> ParseAttention(const OpContext& op) {
  NND_TRY(RequireInputs(op, {In::kQuery}));
  NND_TRY(op.ExpectRank(In::kQuery, 4));
  const Shape& query = op.input(In::kQuery).shape;
  AttentionParams p{
      .batches = query[0], .tokens = query[1], .heads = query[2], .key_size = query[3]};
  NND_TRY(ParseKeys(op, p));
  if (op.has_input(In::kLengths)) NND_TRY(op.ExpectShape(In::kLengths, {p.batches}));
  if (op.has_input(In::kHeld)) NND_TRY(op.ExpectShape(In::kHeld, {p.batches}));
  if (op.has_input(In::kBias)) NND_TRY(ParseBias(op, p));
  if (op.has_input(In::kSinks)) NND_TRY(op.ExpectShape(In::kSinks, {p.heads}));
  NND_ASSIGN(p.scale, op.Float(In::kScale));
  NND_ASSIGN(p.soft_cap, op.Float(In::kSoftCap));
  NND_ASSIGN(p.causal, op.Bool(In::kCausal));
  NND_ASSIGN(p.window, op.Int(In::kWindow));
  return p;
}

std::span<const OpSpec> AttentionOps() { return kAttentionOps; }

}  // namespace nnd
