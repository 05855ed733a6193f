// Attention and RotaryEmbedding, on tensors of [batch, heads, tokens, size].
#include <algorithm>
#include <cmath>

#include "client_lib/importers/onnx/operators/attention_call.h"

namespace nnd::onnx {
namespace {

/// Input `index`. If its rank is not known, it is 3 where `attribute` has to give the heads.
Value Ranked(const Node& n, size_t index, std::string_view attribute) {
  return WithRank(n.In(index), n.Int(attribute, 0) > 0 ? 3 : 4);
}

/// From [batch, tokens, heads * size], if that is what `x` is.
Value SplitHeads(const Node& n, Value x, std::string_view attribute) {
  if (x.rank() != 3) return x;
  const Value shape = Concat({Dims(x, 0, 2), Int64s(n.g(), {n.RequiredInt(attribute), -1})});
  return Transpose(Reshape(x, shape), {0, 2, 1, 3});
}

/// Back to the form of `original`.
Value JoinHeads(Value x, Value original) {
  if (original.rank() != 3) return x;
  return Reshape(Transpose(x, {0, 2, 1, 3}), Concat({Dims(original, 0, 2), Dim(x, 1) * Dim(x, 3)}));
}

/// Gives each of the heads of `query` the head of `x` that its group shares.
Value ShareHeads(Value x, Value query) {
  if (x.dim(1) != kUnknownDim && x.dim(1) == query.dim(1)) return x;
  return Take(x, 1, Iota(Dim(query, 1)) / (Dim(query, 1) / Dim(x, 1)));
}

Value Blocked(Value allowed, Value like) {
  return Select(allowed, NumberLike(like, 0), NumberLike(like, -INFINITY));
}

/// Input 3 as what is added to the scores, for each of `keys`.
Value MaskBias(const Node& n, Value query, Value keys) {
  const Value given = n.In(3);
  const Value mask =
      given.type() == kTensorBool8 ? Blocked(given, query) : Cast(given, query.type());
  const Value missing = Concat({Dims(mask, 0, -1), keys - Dim(mask, -1)});
  return Concat({mask, BroadcastTo(NumberLike(mask, -INFINITY), missing)}, -1);
}

/// What is added to the scores: the mask, and minus infinity where a position rules a key out.
std::optional<Value> ScoreBias(const Node& n, Value query, Value key) {
  std::optional<Value> bias;
  const auto add = [&](Value term) { bias = bias ? *bias + term : term; };
  const Value keys = Iota(Dim(key, 2));
  if (n.Has(3)) add(MaskBias(n, query, Dim(key, 2)));
  Value positions = Unsqueeze(Iota(Dim(query, 2)), {1});
  if (n.Has(4)) positions = positions + Dim(n.In(4), 2);
  if (n.Has(6)) {
    const Value lengths = Reshape(n.In(6), {-1, 1, 1, 1});
    positions = positions + (lengths - Dim(query, 2));
    add(Blocked(Binary(kLess, keys, lengths), query));
  }
  const auto left = static_cast<double>(n.Int("left_window_size", -1));
  const auto right = static_cast<double>(n.Flag("is_causal") ? 0 : n.Int("right_window_size", -1));
  if (left >= 0) add(Blocked(Binary(kGreaterEqual, keys, positions + -left), query));
  if (right >= 0) add(Blocked(Binary(kLessEqual, keys, positions + right), query));
  return bias;
}

/// Whether it is causal or has a cache, in a form that ATTENTION has. An encoder's stays in plain
/// operations, which more drivers take, and which nnd-cpu fuses again.
bool IsDecoder(const Node& n) {
  const auto is_float32 = [&](size_t index) { return n.In(index).type() == kTensorFloat32; };
  const bool causal = n.Flag("is_causal");
  return (causal || n.Has(4) || n.Has(6)) && !(n.Has(4) && n.Has(6)) && n.output_count() <= 3 &&
         is_float32(0) && is_float32(1) && is_float32(2) &&
         (causal || n.Int("right_window_size", -1) < 0) && n.Float("scale", 1) != 0 &&
         (!n.Has(3) || (n.In(3).rank() > 0 && n.In(3).rank() <= 4));
}

Status LowerDecoderAttention(Node& n) {
  const auto by_token = [&](size_t index, std::string_view attribute) {
    const Value x = Ranked(n, index, attribute);
    if (x.rank() != 3) return Transpose(x, {0, 2, 1, 3});
    return Reshape(x, Concat({Dims(x, 0, 2), Int64s(n.g(), {n.RequiredInt(attribute), -1})}));
  };
  AttentionCall call{
      .query = by_token(0, "q_num_heads"),
      .causal = n.Flag("is_causal"),
      .window = std::clamp<int64_t>(n.Int("left_window_size", -1), -1, kMaxDim - 1) + 1};
  if (n.Has(6)) {
    call.past_key = SplitHeads(n, Ranked(n, 1, "kv_num_heads"), "kv_num_heads");
    call.past_value = SplitHeads(n, Ranked(n, 2, "kv_num_heads"), "kv_num_heads");
    call.lengths = n.In(6);
  } else {
    call.key = by_token(1, "kv_num_heads");
    call.value = by_token(2, "kv_num_heads");
  }
  if (n.Has(4)) {
    call.past_key = n.In(4);
    call.past_value = n.In(5);
  }
  if (n.Has(3)) {
    const Value mask = MaskBias(n, call.query, call.KeyCount());
    call.bias = n.In(3).rank() == 4 ? mask : Unsqueeze(mask, AxisRange(0, 4 - n.In(3).rank()));
  }
  std::vector<Value> outputs = call.Emit(n);
  if (!call.key) outputs.insert(outputs.end(), {*call.past_key, *call.past_value});
  if (Ranked(n, 0, "q_num_heads").rank() != 3) {
    outputs[0] = Transpose(
        Reshape(outputs[0], Concat({Dims(call.query, 0, 3), Dim(outputs[2], 3)})), {0, 2, 1, 3});
  }
  return n.ReturnAll(outputs);
}

Status LowerAttention(Node& n) {
  if (IsDecoder(n)) return LowerDecoderAttention(n);
  const Value given = Ranked(n, 0, "q_num_heads");
  const auto wide = [&](Value x) { return Cast(x, given.type()); };
  const auto present = [&](size_t index) {
    const Value x = SplitHeads(n, Ranked(n, index, "kv_num_heads"), "kv_num_heads");
    return n.Has(index + 3) ? Concat({n.In(index + 3), x}, 2) : x;
  };
  const Value query = SplitHeads(n, given, "q_num_heads");
  const Value key = present(1);
  const Value value = present(2);
  const Value scale =
      n.Find("scale") ? NumberLike(query, n.Float("scale", 1)) : Unary(kRsqrt, wide(Dim(query, 3)));
  const Value raw = MatMul(query, Transpose(ShareHeads(wide(key), query), {0, 1, 3, 2})) * scale;
  const float cap = n.Float("softcap", 0);
  const Value capped = cap > 0 ? Unary(kTanh, Binary(kDiv, raw, cap)) * cap : raw;
  const std::optional<Value> bias = ScoreBias(n, query, key);
  const Value scores = bias ? capped + *bias : capped;
  Value weights = Softmax(kSoftmax, scores, -1);
  if (bias) {
    const Value attends = Binary(kGreater, Reduce(kReduceMax, *bias, {-1}, true), -INFINITY);
    weights = Select(attends, weights, NumberLike(weights, 0));
  }
  const Value stages[] = {raw, capped, scores, weights};
  const auto stage = static_cast<size_t>(n.Int("qk_matmul_output_mode", 0));
  if (stage >= std::size(stages)) return BadData("qk_matmul_output_mode is not 0 to 3");
  const Value y = JoinHeads(MatMul(weights, ShareHeads(wide(value), query)), given);
  return n.ReturnAll({y, key, value, stages[stage]});
}

Status LowerRotaryEmbedding(Node& n) {
  Emitter& g = n.g();
  const Value given = Ranked(n, 0, "num_heads");
  const Value x = SplitHeads(n, given, "num_heads");
  const auto cache = [&](size_t index) {
    return Unsqueeze(n.Has(3) ? Take(n.In(index), 0, n.In(3)) : n.In(index), {1});
  };
  const Value cos = cache(1);
  const Value sin = cache(2);
  const int64_t asked = n.Int("rotary_embedding_dim", 0);
  const int64_t size = asked > 0 ? asked : kMaxDim;
  const Value part = Slice(x, 3, 0, size);
  const int64_t axis = n.Flag("interleaved") ? 4 : 3;
  const Value pairs =
      Reshape(part, Concat({Dims(x, 0, 3), axis == 4 ? Int64s(g, {-1, 2}) : Int64s(g, {2, -1})}));
  const Value real = Squeeze(Slice(pairs, axis, 0, 1), {axis});
  const Value imaginary = Squeeze(Slice(pairs, axis, 1, 2), {axis});
  const Value turned = Concat({Unsqueeze(cos * real - sin * imaginary, {axis}),
                               Unsqueeze(sin * real + cos * imaginary, {axis})},
                              axis);
  const Value y = Reshape(turned, ShapeOf(part));
  return n.Return(JoinHeads(asked > 0 ? Concat({y, Slice(x, 3, size, kMaxDim)}, 3) : y, given));
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", LowerAttention,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision"},
    {"RotaryEmbedding", LowerRotaryEmbedding, "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

std::span<const Operator> AttentionOperators() { return kAttentionOperators; }

}  // namespace nnd::onnx
