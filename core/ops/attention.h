// The operations of a transformer's attention, on float32.
//
// ROTARY_EMBEDDING(x, positions, cosines, sines, INT32 heads, BOOL interleaved)
//   Turns pairs of the first `heads` heads of x [batch, tokens, heads or more, size]. The tables
//   are [positions, pairs]; the rest of a head is kept. A pair is two neighbours if `interleaved`,
//   and otherwise `pairs` apart. int32 `positions` are [batch, tokens], or else [batch] lengths:
//   the tokens are the last of so many, or the first if there are fewer.
//
// ATTENTION(query, key?, value?, past_key?, past_value?, lengths?, room?, held?, bias?, sinks?,
//           FLOAT32 scale, FLOAT32 soft_cap, BOOL causal, INT32 window)
//   to the result [batch, tokens, heads * value size], and with a key, the present keys and values.
//   query        [batch, tokens, heads, size]
//   key, value   [batch, new tokens, groups, size]. Neighbouring heads share a group.
//   past_*       [batch, groups, past room, size]
//   lengths      int32 [batch]: how many keys count, new ones included. Those before the new ones
//                are the first of the past. Without it, all count.
//   room         int32 [1]: the present is the past, padded with zeros to at least this many
//   positions, with
//                the new keys written after those that count. Without it, past room + new tokens.
//   held         int32 [batch]: how many past keys `lengths` must give each sequence. With it, a
//   present
//                that is as large as the past may be bound to the same memory.
//   bias         Added to the scores. It broadcasts to [batch, heads, tokens, keys].
//   sinks        [heads]: a score that takes part in the softmax, and has no value.
//   A score is scale * query . key, and with a `soft_cap` above 0, soft_cap * tanh(that /
//   soft_cap). The first query has the position of the first new key; with none, the last query has
//   that of the last key. If `causal`, a query sees no later key. With a `window` above 0, it sees
//   none that many or more before it. A query that sees no key gives zeros.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/ops/op_context.h"

namespace nnd {

struct RotaryParams {
  int64_t batches = 0;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t size = 0;
  int64_t turned_heads = 0;
  int64_t pairs = 0;
  int64_t position_limit = 0;
  bool by_lengths = false;
  bool interleaved = false;

  /// Reads `positions` once. Fails if the tables end before it.
  Result<int64_t> PositionOf(const int32_t* positions, int64_t batch, int64_t token) const;
};

Result<RotaryParams> ParseRotary(const OpContext& op);

struct AttentionParams {
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLengths,
    kRoom,
    kHeld,
    kBias,
    kSinks,
    kScale,
    kSoftCap,
    kCausal,
    kWindow,
  };

  /// The keys of one sequence.
  struct Sequence {
    int64_t past = 0;
    int64_t total = 0;
  };
  struct KeyRange {
    int64_t first = 0;
    int64_t end = 0;
  };

  int64_t batches = 0;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t groups = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  bool appends = false;
  int64_t new_tokens = 0;
  int64_t past_room = 0;
  int64_t room = 0;  ///< Of the present, or of the past if there is none.
  Shape bias_shape;  ///< Of rank 4, if there is a bias.
  float scale = 1;
  float soft_cap = 0;
  bool causal = false;
  int64_t window = 0;

  /// Fills in one for each of the batch, and checks them. Reads each value once; both may be null.
  Status ReadSequences(const int32_t* lengths, const int32_t* held, std::span<Sequence> all) const;

  KeyRange Visible(const Sequence& sequence, int64_t token) const {
    const int64_t next = (appends ? sequence.past : sequence.total - tokens) + token + 1;
    const int64_t end = causal ? std::clamp<int64_t>(next, 0, sequence.total) : sequence.total;
    return {window > 0 ? std::clamp<int64_t>(next - window, 0, end) : 0, end};
  }

  /// Of the bias for key 0.
  int64_t BiasOffset(int64_t batch, int64_t head, int64_t token) const {
    const Shape& shape = bias_shape;
    return ((batch % shape[0] * shape[1] + head % shape[1]) * shape[2] + token % shape[2]) *
           shape[3];
  }
};

Result<AttentionParams> ParseAttention(const OpContext& op);

}  // namespace nnd
