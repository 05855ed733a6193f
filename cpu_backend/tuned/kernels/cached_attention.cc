// ATTENTION and ROTARY_EMBEDDING.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "core/ops/attention.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"

namespace nnd::tuned {
namespace {

class RotaryKernel final : public PreparedKernel {
 public:
  RotaryKernel(const RotaryParams& params, Isa isa)
      : p_(params), kernels_(gemm::TransformerKernelsFor(isa)) {}

  std::string_view name() const override { return "rotary"; }
  uint64_t scratch_bytes() const override { return p_.batches * p_.tokens * sizeof(int64_t); }

  Status Run(const Frame& frame) const override {
    auto* const positions = frame.scratch<int64_t>();
    const int64_t rows = p_.batches * p_.tokens;
    for (int64_t row = 0; row < rows; ++row) {
      NND_ASSIGN(positions[row],
                 p_.PositionOf(frame.input<int32_t>(1), row / p_.tokens, row % p_.tokens));
    }
    frame.team().For(rows * p_.heads, 10 + 0.5 * static_cast<double>(p_.size),
                     [&](int64_t begin, int64_t end, int) {
                       for (int64_t head = begin; head < end; ++head) {
                         const float* const from = frame.input<float>(0) + head * p_.size;
                         float* const to = frame.output<float>(0) + head * p_.size;
                         const int64_t pairs = head % p_.heads < p_.turned_heads ? p_.pairs : 0;
                         const int64_t offset = positions[head / p_.heads] * p_.pairs;
                         Turn(from, frame.input<float>(2) + offset, frame.input<float>(3) + offset,
                              pairs, to);
                         std::copy(from + 2 * pairs, from + p_.size, to + 2 * pairs);
                       }
                     });
    return {};
  }

 private:
  void Turn(const float* from, const float* cosines, const float* sines, int64_t pairs,
            float* to) const {
    if (!p_.interleaved) return kernels_.turn_halves(from, cosines, sines, pairs, to);
    for (int64_t i = 0; i < pairs; ++i) {
      to[2 * i] = from[2 * i] * cosines[i] - from[2 * i + 1] * sines[i];
      to[2 * i + 1] = from[2 * i] * sines[i] + from[2 * i + 1] * cosines[i];
    }
  }

  const RotaryParams p_;
  const gemm::TransformerKernels& kernels_;
};

class CachedAttentionKernel final : public PreparedKernel {
 public:
  CachedAttentionKernel(const AttentionParams& params, Isa isa)
      : p_(params), kernels_(gemm::TransformerKernelsFor(isa)) {}

  std::string_view name() const override { return "cached attention"; }
  uint64_t scratch_bytes() const override {
    return p_.batches * (sizeof(Sequence) + p_.tokens * p_.heads * sizeof(gemm::Tally));
  }
  uint64_t thread_scratch_bytes() const override {
    return (gemm::kKeysPerTile + p_.key_size + 2 * p_.value_size) * group_size() * sizeof(float);
  }
  std::optional<size_t> MayOverwrite(size_t output) const override {
    if (output == 0 || p_.room != p_.past_room) return std::nullopt;
    return In::kPastKey + output - 1;
  }

  Status Run(const Frame& frame) const override {
    const std::span<Sequence> sequences(frame.scratch<Sequence>(), p_.batches);
    NND_TRY(p_.ReadSequences(frame.input<int32_t>(In::kLengths), frame.input<int32_t>(In::kHeld),
                             sequences));
    for (size_t which = 0; p_.appends && which < 2; ++which) WritePresent(frame, sequences, which);
    int64_t keys = 0;
    for (const Sequence& sequence : sequences) keys = std::max(keys, sequence.total);
    const int64_t queries = p_.tokens * (p_.heads / p_.groups);
    const int64_t parts = (queries + group_size() - 1) / group_size();
    const double key_ns = static_cast<double>(p_.key_size + p_.value_size) *
                          (0.2 + 0.025 * static_cast<double>(std::min(queries, group_size())));
    const int64_t stretch =
        RoundUp(static_cast<int64_t>(kStretchNs / key_ns) + 1, gemm::kKeysPerTile);
    AttentionParams::KeyRange range{0, stretch};
    const auto attend = [&](int64_t begin, int64_t end, int thread) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item % parts * group_size();
        AttendWith(frame, sequences, item / parts, first, std::min(group_size(), queries - first),
                   range, thread);
      }
    };
    while (true) {
      frame.team().For(p_.batches * p_.groups * parts,
                       200 + key_ns * static_cast<double>(std::min(keys - range.first, stretch)),
                       attend);
      if (range.end >= keys) break;
      NND_TRY(frame.team().Checkpoint());
      range = {range.end, range.end + stretch};
    }
    return {};
  }

 private:
  using In = AttentionParams::Input;
  using Sequence = AttentionParams::Sequence;

  /// Keys are taken in stretches that cost a group of queries about this, with checkpoints between.
  static constexpr double kStretchNs = 5e5;

  int64_t group_size() const { return 2 * kernels_.lanes; }

  /// Writes the present keys (0) or values (1). A past that lies there already stays.
  void WritePresent(const Frame& frame, std::span<const Sequence> sequences, size_t which) const {
    const int64_t size = which == 0 ? p_.key_size : p_.value_size;
    const auto* const past = frame.input<float>(In::kPastKey + which);
    auto* const present = frame.output<float>(1 + which);
    const int64_t planes = p_.batches * p_.groups;
    const double row_ns = 5 + static_cast<double>(size);
    if (present != past || p_.room != p_.past_room) {
      frame.team().For(planes * p_.room, row_ns, [&](int64_t begin, int64_t end, int) {
        while (begin < end) {
          const int64_t row = begin % p_.room;
          const int64_t count = std::min(end - begin, p_.room - row);
          const int64_t copied = std::clamp<int64_t>(p_.past_room - row, 0, count);
          if (copied > 0)
            std::copy_n(past + (begin / p_.room * p_.past_room + row) * size, copied * size,
                        present + begin * size);
          std::fill_n(present + (begin + copied) * size, (count - copied) * size, 0);
          begin += count;
        }
      });
    }
    frame.team().For(planes * p_.new_tokens, row_ns, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t token = row / p_.groups % p_.new_tokens;
        const int64_t batch = row / p_.groups / p_.new_tokens;
        const int64_t place =
            (batch * p_.groups + row % p_.groups) * p_.room + sequences[batch].past + token;
        std::copy_n(frame.input<float>(In::kKey + which) + row * size, size,
                    present + place * size);
      }
    });
  }

  /// `plane` counts the groups of all sequences. Its queries go token by token.
  void AttendWith(const Frame& frame, std::span<Sequence> sequences, int64_t plane, int64_t first,
                  int64_t count, AttentionParams::KeyRange range, int thread) const {
    auto* const tallies = reinterpret_cast<gemm::Tally*>(sequences.data() + sequences.size());
    const int64_t sharing = p_.heads / p_.groups;
    const int64_t batch = plane / p_.groups;
    const auto* const bias = frame.input<float>(In::kBias);
    const auto* const sinks = frame.input<float>(In::kSinks);
    std::array<gemm::Query, gemm::QueryGroup::kMaxQueries> queries;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t token = (first + i) / sharing;
      const int64_t head = plane % p_.groups * sharing + (first + i) % sharing;
      const int64_t row = (batch * p_.tokens + token) * p_.heads + head;
      const AttentionParams::KeyRange seen = p_.Visible(sequences[batch], token);
      if (range.first == 0) {
        const float sink = sinks != nullptr ? sinks[head] : -INFINITY;
        tallies[row] = {std::max(sink, -FLT_MAX), sink == -INFINITY ? 0.0F : 1.0F};
      }
      queries[i] = {.values = frame.input<float>(In::kQuery) + row * p_.key_size,
                    .bias = bias != nullptr ? bias + p_.BiasOffset(batch, head, token) : nullptr,
                    .output = frame.output<float>(0) + row * p_.value_size,
                    .tally = tallies + row,
                    .first = static_cast<int32_t>(std::clamp(seen.first, range.first, range.end)),
                    .end = static_cast<int32_t>(std::clamp(seen.end, range.first, range.end))};
    }
    const auto cache = [&](size_t which, int64_t size) {
      return (p_.appends ? frame.output<float>(1 + which)
                         : frame.input<float>(In::kPastKey + which)) +
             plane * p_.room * size;
    };
    kernels_.attend({queries.data(), count, cache(0, p_.key_size), cache(1, p_.value_size),
                     p_.key_size, p_.value_size, p_.scale, p_.soft_cap, range.first > 0},
                    reinterpret_cast<float*>(frame.thread_scratch().of(thread)));
  }

  const AttentionParams p_;
  const gemm::TransformerKernels& kernels_;
};

}  // namespace

MadeKernel MakeRotaryKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<RotaryParams> params = ParseRotary(*op);
  if (!params.ok()) return nullptr;
  return std::make_unique<RotaryKernel>(*params, request.target.isa);
}

MadeKernel MakeCachedAttentionKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<AttentionParams> params = ParseAttention(*op);
  if (!params.ok()) return nullptr;
  return std::make_unique<CachedAttentionKernel>(*params, request.target.isa);
}

}  // namespace nnd::tuned
