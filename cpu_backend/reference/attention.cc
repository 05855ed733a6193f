#include "core/ops/attention.h"

#include <cmath>
#include <limits>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

using In = AttentionParams::Input;
using Sequence = AttentionParams::Sequence;

Status TurnPairs(const KernelContext& op) {
  NND_ASSIGN(const RotaryParams p, ParseRotary(op));
  CopyPaced(op.input(0).as<float>(), op.input(0).elements(), op.output(0).as<float>());
  for (int64_t row = 0; row < p.batches * p.tokens; ++row) {
    NND_ASSIGN(const int64_t position,
               p.PositionOf(op.input(1).as<int32_t>(), row / p.tokens, row % p.tokens));
    Pace(1);
    ForPaced(p.turned_heads * p.pairs, [&](int64_t index) {
      const int64_t pair = index % p.pairs;
      float* const head = op.output(0).as<float>() + (row * p.heads + index / p.pairs) * p.size;
      float& real = head[p.interleaved ? 2 * pair : pair];
      float& imaginary = head[p.interleaved ? 2 * pair + 1 : pair + p.pairs];
      const double cosine = op.input(2).as<float>()[position * p.pairs + pair];
      const double sine = op.input(3).as<float>()[position * p.pairs + pair];
      const double turned = real * cosine - imaginary * sine;
      imaginary = static_cast<float>(real * sine + imaginary * cosine);
      real = static_cast<float>(turned);
    });
  }
  return {};
}

/// Writes the present keys (0) or values (1).
void WritePresent(const KernelContext& op, const AttentionParams& p,
                  std::span<const Sequence> sequences, size_t which) {
  const int64_t size = which == 0 ? p.key_size : p.value_size;
  for (int64_t index = 0; index < p.batches * p.groups; ++index) {
    const int64_t batch = index / p.groups;
    float* const present = op.output(1 + which).as<float>() + index * p.room * size;
    const int64_t kept = p.past_room * size;
    const float* const past =
        kept > 0 ? op.input(In::kPastKey + which).as<float>() + index * kept : present;
    if (past != present) CopyPaced(past, kept, present);
    FillPaced(present + kept, p.room * size - kept, 0);
    for (int64_t token = 0; token < p.new_tokens; ++token) {
      const int64_t row = (batch * p.new_tokens + token) * p.groups + index % p.groups;
      CopyPaced(op.input(In::kKey + which).as<float>() + row * size, size,
                present + (sequences[batch].past + token) * size);
    }
  }
}

/// `row` counts the heads of all tokens. `sums` is working memory.
void AttendWithRow(const KernelContext& op, const AttentionParams& p, const Sequence& sequence,
                   int64_t row, std::span<double> sums) {
  const int64_t head = row % p.heads;
  const int64_t token = row / p.heads % p.tokens;
  const int64_t batch = row / p.heads / p.tokens;
  const int64_t first_key = (batch * p.groups + head / (p.heads / p.groups)) * p.room;
  const float* const keys = (p.appends ? op.output(1) : op.input(In::kPastKey)).as<float>();
  const float* const values = (p.appends ? op.output(2) : op.input(In::kPastValue)).as<float>();
  const float* const query = op.input(In::kQuery).as<float>() + row * p.key_size;
  const auto score_of = [&](int64_t key) {
    double score = 0;
    ForPaced(p.key_size, [&](int64_t i) {
      score += double{query[i]} * keys[(first_key + key) * p.key_size + i];
    });
    score *= p.scale;
    if (p.soft_cap > 0) score = p.soft_cap * std::tanh(score / p.soft_cap);
    return op.has_input(In::kBias)
               ? score + op.input(In::kBias).as<float>()[p.BiasOffset(batch, head, token) + key]
               : score;
  };
  const auto [first, end] = p.Visible(sequence, token);
  const double sink = op.has_input(In::kSinks) ? op.input(In::kSinks).as<float>()[head] : -INFINITY;
  double largest = std::max(sink, double{std::numeric_limits<float>::lowest()});
  for (int64_t key = first; key < end; ++key) largest = std::max(largest, score_of(key));
  FillPaced(sums.data(), p.value_size, 0);
  double total = std::exp(sink - largest);
  for (int64_t key = first; key < end; ++key) {
    const double weight = std::exp(score_of(key) - largest);
    total += weight;
    ForPaced(p.value_size,
             [&](int64_t i) { sums[i] += weight * values[(first_key + key) * p.value_size + i]; });
  }
  float* const output = op.output(0).as<float>() + row * p.value_size;
  ForPaced(p.value_size,
           [&](int64_t i) { output[i] = total == 0 ? 0 : static_cast<float>(sums[i] / total); });
}

Status AttendToKeys(const KernelContext& op) {
  NND_ASSIGN(const AttentionParams p, ParseAttention(op));
  NND_ASSIGN(const std::span<Sequence> sequences, op.Scratch<Sequence>(p.batches));
  NND_ASSIGN(const std::span<double> sums, op.Scratch<double>(p.value_size));
  const auto given = [&](size_t index) {
    return op.has_input(index) ? op.input(index).as<int32_t>() : nullptr;
  };
  NND_TRY(p.ReadSequences(given(In::kLengths), given(In::kHeld), sequences));
  for (size_t which = 0; p.appends && which < 2; ++which) WritePresent(op, p, sequences, which);
  for (int64_t row = 0; row < p.batches * p.tokens * p.heads; ++row) {
    AttendWithRow(op, p, sequences[row / p.heads / p.tokens], row, sums);
  }
  return {};
}

constexpr Kernel kAttentionKernels[] = {{OpType::kRotaryEmbedding, TurnPairs},
                                        {OpType::kAttention, AttendToKeys}};

}  // namespace

std::span<const Kernel> AttentionKernels() { return kAttentionKernels; }

}  // namespace nnd
