// ONNX Runtime's operators for attention, on tensors of [batch, tokens, heads, size].
#include "client_lib/importers/onnx/operators/attention_call.h"
#include "client_lib/importers/onnx/scope.h"
#include "client_lib/importers/onnx/weights.h"

namespace nnd::onnx {
namespace {

using Maybe = std::optional<Value>;

Maybe Given(const Node& n, size_t index) {
  return n.Has(index) ? Maybe(n.In(index)) : std::nullopt;
}

Result<int64_t> HeadCount(const Node& n, std::string_view attribute) {
  const int64_t heads = n.RequiredInt(attribute);
  if (heads <= 0 || heads > kMaxParameterSize)
    return BadData("{} is {}, expected 1 to {}", attribute, heads, kMaxParameterSize);
  return heads;
}

/// From [batch, tokens, heads * size].
Value InHeads(Value x, int64_t heads, int64_t size = kUnknownDim) {
  Emitter& g = x.emitter();
  x = WithRank(x, 3);
  if (x.dim(2) != kUnknownDim) size = x.dim(2) / heads;
  const Value last = size != kUnknownDim ? Int64s(g, {size}) : Dim(x, 2) / Int64s(g, {heads});
  const Value dims = Cast(Concat({Dims(x, 0, 2), Int64s(g, {heads}), last}), kTensorInt32);
  return Emit(kReshape, {x, dims}, x.Like(Shape{x.dim(0), x.dim(1), heads, size}));
}

Value HeadsBetween(Value x, int64_t first, int64_t end) {
  const Value zeros = Int32s(x.emitter(), {0, 0, first, 0});
  return Emit(kSlice, {x, zeros, Int32s(x.emitter(), {-1, -1, end - first, -1})},
              x.Like(Shape{x.dim(0), x.dim(1), end - first, x.dim(3)}));
}

Value Turned(Value x, Value positions, Value cosines, Value sines, int64_t heads,
             bool interleaved) {
  Emitter& g = x.emitter();
  return Emit(kRotaryEmbedding,
              {x, Cast(positions, kTensorInt32), cosines, sines, IntParameter(g, heads),
               BoolParameter(g, interleaved)},
              x.Like());
}

/// [batch, tokens] for `x`, from `ids` that are those, or else just the first.
Value PositionsOf(Value ids, Value x) {
  ids = Cast(ids, kTensorInt64);
  if (ids.rank() != 2) ids = Reshape(ids, {1, 1}) + Unsqueeze(Iota(Dim(x, 1)), {0});
  return BroadcastTo(ids, Dims(x, 0, 2));
}

Status LowerFusedRotary(Node& n) {
  if (n.Flag("is_packed_batching")) return Unsupported("packed batches");
  const Value given = n.In(0);
  NND_ASSIGN(const int64_t rank, KnownRank(given));
  const int64_t pairs = n.In(2).dim(1);
  int64_t heads = rank == 4 ? given.dim(1) : n.Int("num_heads", 0);
  if (heads == 0 && pairs > 0 && given.dim(2) > 0) heads = given.dim(2) / (2 * pairs);
  if (heads <= 0 || heads > kMaxParameterSize)
    return Unsupported("a number of heads that is not known");
  const Value x = rank == 4 ? Transpose(given, {0, 2, 1, 3}) : InHeads(given, heads);
  const int64_t asked = n.Int("rotary_embedding_dim", 0) / 2;
  const auto table = [&](size_t index) {
    return asked > 0 && asked != pairs ? Slice(n.In(index), 1, 0, asked) : n.In(index);
  };
  const Value y =
      Turned(x, PositionsOf(n.In(1), x), table(2), table(3), heads, n.Flag("interleaved"));
  return n.Return(rank == 4 ? Transpose(y, {0, 2, 1, 3}) : Reshape(y, ShapeOf(given)));
}

Status LowerGroupQueryAttention(Node& n) {
  Emitter& g = n.g();
  if (n.Has(12) || n.Has(13) ||
      n.Choice("k_quant_type", {"NONE"}) + n.Choice("v_quant_type", {"NONE"}) != 0) {
    return Unsupported("a quantized cache");
  }
  // With sliding_window_cache the past may forget what the window hides. Here it keeps it.
  if (n.Has(16)) return Unsupported("query_seqlens");
  if (n.Flag("qk_output")) return Unsupported("the scores as an output");
  NND_ASSIGN(const int64_t heads, HeadCount(n, "num_heads"));
  NND_ASSIGN(const int64_t groups, HeadCount(n, "kv_num_heads"));
  // Equal sums in every layer would each be a kernel.
  const Value lengths =
      n.scope().Once("lengths", n.In(5), [&] { return Reshape(n.In(5), {-1}) + 1; });
  const auto turn = [&](Value x, int64_t count) {
    if (!n.Flag("do_rotary")) return x;
    return Turned(x, n.Has(9) ? PositionsOf(n.In(9), x) : lengths, n.In(7), n.In(8), count,
                  n.Flag("rotary_interleaved"));
  };
  const auto prepare = [&](Value x, size_t weights, std::string_view epsilon) {
    if (n.Has(weights)) {
      const float added = n.Float(epsilon, n.Float("qk_norm_epsilon", 1e-6F));
      x = Emit(kRmsNorm, {x, n.In(weights), IntParameter(g, 3), FloatParameter(g, added)},
               x.Like());
    }
    return turn(x, x.dim(2));
  };
  const bool packed = !n.Has(1);
  const bool at_once = packed && !n.Has(14) && !n.Has(15);
  Value all = InHeads(n.In(0), packed ? heads + 2 * groups : heads);
  if (at_once) all = turn(all, heads + groups);
  AttentionCall call{.query = packed ? HeadsBetween(all, 0, heads) : all,
                     .key = packed ? HeadsBetween(all, heads, heads + groups)
                                   : InHeads(n.In(1), groups, all.dim(3)),
                     .value = packed ? HeadsBetween(all, heads + groups, heads + 2 * groups)
                                     : InHeads(n.In(2), groups, all.dim(3)),
                     .past_key = Given(n, 3),
                     .past_value = Given(n, 4),
                     .lengths = lengths,
                     .room = Cast(Reshape(n.In(6), {1}), kTensorInt64),
                     .bias = Given(n, 10),
                     .sinks = Given(n, 11),
                     .causal = n.Flag("causal", true),
                     .window = std::max<int64_t>(n.Int("local_window_size", -1), 0)};
  if (!at_once) {
    call.query = prepare(call.query, 14, "q_norm_epsilon");
    call.key = prepare(*call.key, 15, "k_norm_epsilon");
  }
  if (!call.sinks && n.Int("smooth_softmax", 0) == 1) call.sinks = Zeros(g, kTensorFloat32, heads);
  return n.ReturnAll(call.Emit(n));
}

/// Adds the bias that `mask` stands for: lengths, perhaps followed by starts, or 1 for each key
/// seen.
Status AddMask(const Node& n, Value mask, AttentionCall& call) {
  const Value keys = call.KeyCount();
  NND_ASSIGN(const int64_t rank, KnownRank(mask));
  if (rank < 1 || rank > 3) return Unsupported("a mask of rank {}", rank);
  mask = Cast(mask, kTensorInt64);
  Value seen = Binary(kGreater, mask, 0);
  if (rank == 1) {
    const Value bounds =
        Reshape(mask, Concat({Int64s(n.g(), {-1}), Dim(call.query, 0), Int64s(n.g(), {1})}));
    const Value starts = Reduce(kReduceSum, Slice(bounds, 0, 1, 2), {0}, false);
    seen = Binary(kLogicalAnd, Binary(kLess, Iota(keys), Squeeze(Slice(bounds, 0, 0, 1), {0})),
                  Binary(kGreaterEqual, Iota(keys), starts));
  }
  const Value bias = Select(seen, NumberLike(call.query, 0),
                            NumberLike(call.query, n.Float("mask_filter_value", -10000)));
  const Value whole =
      Unsqueeze(bias, rank == 3 ? std::vector<int64_t>{1} : std::vector<int64_t>{1, 2});
  call.AddBias(BroadcastTo(whole, Concat({Dims(whole, 0, 3), keys})));
  return {};
}

Status LowerMultiHeadAttention(Node& n) {
  if (n.Has(8) || n.Has(9)) return Unsupported("a past that shares its buffer, or beam search");
  if (n.output_count() > 3) return Unsupported("the scores as an output");
  NND_ASSIGN(const int64_t heads, HeadCount(n, "num_heads"));
  AttentionCall call{.query = n.In(0),
                     .past_key = Given(n, 6),
                     .past_value = Given(n, 7),
                     .bias = Given(n, 5),
                     .causal = n.Flag("unidirectional")};
  const auto part = [](Value packed, int64_t index) {
    return Squeeze(Slice(packed, 3, index, index + 1), {3});
  };
  if (n.In(0).rank() == 5) {
    call.query = part(n.In(0), 0);
    call.key = part(n.In(0), 1);
    call.value = part(n.In(0), 2);
  } else {
    call.query = InHeads(n.In(0), heads);
    if (n.In(1).rank() == 4) {
      call.past_key = n.In(1);
      call.past_value = n.In(2);
    } else {
      call.key = n.In(1).rank() == 5 ? part(n.In(1), 0) : InHeads(n.In(1), heads);
      call.value = n.In(1).rank() == 5 ? part(n.In(1), 1) : InHeads(n.In(2), heads);
    }
  }
  if (n.Has(3)) {
    const Value width = DimProduct(call.query, 2);
    const auto biased = [&](Value x, int64_t index) {
      const Value start = width * static_cast<double>(index);
      const Value none = Omitted(n.g(), kTensorInt64);
      const Value bias =
          Reshape(Slice(n.In(3), start, start + DimProduct(x, 2), none, none), {heads, -1});
      return Emit(kAdd, {x, bias, IntParameter(n.g(), 0)}, x.Like());
    };
    call.query = biased(call.query, 0);
    if (call.key) call.key = biased(*call.key, 1);
    if (call.value) call.value = biased(*call.value, 2);
  }
  if (n.Has(4)) NND_TRY(AddMask(n, n.In(4), call));
  std::vector<Value> outputs = call.Emit(n);
  if (!call.key) outputs.insert(outputs.end(), {*call.past_key, *call.past_value});
  return n.ReturnAll(outputs);
}

Status LowerProjectedAttention(Node& n) {
  if (n.Flag("past_present_share_buffer")) return Unsupported("a past that shares its buffer");
  if (n.Flag("do_rotary")) return Unsupported("do_rotary");
  NND_ASSIGN(const int64_t heads, HeadCount(n, "num_heads"));
  const int64_t third = n.In(1).dim(1) / 3;
  const std::vector<int64_t> widths = n.Ints("qkv_hidden_sizes", {third, third, third});
  if (widths.size() != 3 || std::ranges::min(widths) <= 0 || std::ranges::max(widths) > kMaxDim) {
    return BadData("the sizes of its query, key and value are not known");
  }
  Value all = n.Delegate("MatMul", {WithRank(n.In(0), 3), n.In(1)}, {});
  if (n.Has(2)) all = all + n.In(2);
  const std::vector<Value> parts = Split(all, 2, 3, Int64s(n.g(), widths));
  AttentionCall call{.query = InHeads(parts[0], heads),
                     .key = InHeads(parts[1], heads),
                     .value = InHeads(parts[2], heads),
                     .bias = Given(n, 5),
                     .causal = n.Flag("unidirectional")};
  if (n.Has(4)) {
    call.past_key = Squeeze(Slice(n.In(4), 0, 0, 1), {0});
    call.past_value = Squeeze(Slice(n.In(4), 0, 1, 2), {0});
  }
  if (n.Has(3)) NND_TRY(AddMask(n, n.In(3), call));
  const std::vector<Value> outputs = call.Emit(n);
  if (n.output_count() == 1) return n.Return(outputs[0]);
  return n.ReturnAll(
      {outputs[0], Concat({Unsqueeze(outputs[1], {0}), Unsqueeze(outputs[2], {0})})});
}

constexpr Operator kFusedAttentionOperators[] = {
    {"com.microsoft.Attention", LowerProjectedAttention,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional"},
    {"com.microsoft.GroupQueryAttention", LowerGroupQueryAttention,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size num_heads "
     "q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache "
     "smooth_softmax softcap v_quant_type"},
    {"com.microsoft.MultiHeadAttention", LowerMultiHeadAttention,
     "mask_filter_value num_heads scale unidirectional"},
    {"com.microsoft.RotaryEmbedding", LowerFusedRotary,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
};

}  // namespace

std::span<const Operator> FusedAttentionOperators() { return kFusedAttentionOperators; }

}  // namespace nnd::onnx
