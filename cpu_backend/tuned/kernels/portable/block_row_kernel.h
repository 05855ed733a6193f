// A BlockProduct of a few rows, which is as fast as memory. See vector.h for the rules of this
// file.
//
// A vector of a unit's weights is a step. Each lane of it holds 8 or 4 neighbours, all of one
// block, and the input is staged to match, lane for lane.
#pragma once

#include "cpu_backend/tuned/kernels/portable/block_rounding.h"

namespace nnd::tuned::gemm {
namespace {

/// The rounded input of one step.
struct ByteStep {
  Words low;   // Meets the low halves of the weights.
  Words high;  // With 8 bits, the same.
  Floats scales;
  Ints offsets;  // What the usual zero point takes from each sum.
};

inline int64_t StepCount(const BlockProduct& p) {
  return (WeightRowBytes(p) + kVectorBytes - 1) / kVectorBytes;
}

inline int64_t LoneRowBytes(const BlockProduct& p) {
  return StepCount(p) * kVectorBytes * (p.rounds_input ? 4 : 32 / p.bits);
}

inline void StageLoneRow(const BlockProduct& p, const float* from, std::byte* to) {
  const int64_t per_lane = 32 / p.bits;
  const int64_t row_bytes = LoneRowBytes(p);
  if (!p.rounds_input) {
    // A vector for the first value of each lane, then one for the second, and so on.
    auto* const floats = reinterpret_cast<float*>(to);
    for (int64_t first = 0; first < row_bytes / 4; first += per_lane * kLanes) {
      for (int64_t i = 0; i < per_lane; ++i) {
        for (int64_t lane = 0; lane < kLanes; ++lane) {
          const int64_t k = first + lane * per_lane + i;
          floats[first + i * kLanes + lane] = k < p.depth ? from[k] : 0;
        }
      }
    }
    return;
  }
  auto* const steps = reinterpret_cast<ByteStep*>(to);
  steps[StepCount(p) - 1] = ByteStep();
  RoundBlocks(p, from, [&](int64_t k, Vector<int8_t, 16> bytes, float scale) {
    const int64_t offset = p.bits == 4 ? k / 2 : k;
    std::byte* const low =
        reinterpret_cast<std::byte*>(steps + offset / kVectorBytes) + offset % kVectorBytes;
    if (p.bits == 4) {
      Store(__builtin_shufflevector(bytes, bytes, 0, 2, 4, 6, 8, 10, 12, 14), low);
      Store(__builtin_shufflevector(bytes, bytes, 1, 3, 5, 7, 9, 11, 13, 15), low + kVectorBytes);
      Store(Vector<float, 2>{scale, scale}, low + 2 * kVectorBytes);
    } else {
      Store(bytes, low);
      Store(bytes, low + kVectorBytes);
      Store(Vector<float, 4>{scale, scale, scale, scale}, low + 2 * kVectorBytes);
    }
  });
  for (ByteStep* step = steps; step != steps + StepCount(p); ++step) {
    NibbleSums sums{};
    sums.Add(Words{} + 0x01010101, step->low);
    if (p.bits == 4) sums.Add(Words{} + 0x01010101, step->high);
    step->offsets = sums.Total() * -(1 << (p.bits - 1));
  }
}

/// For each lane, the sum of its values times its weights, less `zeros`.
template <int kBits, bool kRounded, bool kZeroPoints>
NND_INLINE Floats StepSums(Words weights, Floats zeros, const std::byte* staged) {
  if constexpr (kRounded) {
    const auto& step = *reinterpret_cast<const ByteStep*>(staged);
    Ints sums = kZeroPoints ? Ints{} : step.offsets;
    if constexpr (kBits == 4) {
      sums = AddTwoProducts(sums, LowNibbles(weights), step.low, HighNibbles(weights), step.high);
    } else {
      NibbleSums low{};
      NibbleSums high{};
      low.Add(LowNibbles(weights), step.low);
      high.Add(HighNibbles(weights), step.high);
      sums += low.Total() + (high.Total() << 4);
    }
    if constexpr (!kZeroPoints) return ToFloats(sums) * step.scales;
    return MultiplyAdd(zeros, ToFloats(step.offsets >> (kBits - 1)), ToFloats(sums)) * step.scales;
  } else {
    Floats sums[2] = {};
    NND_UNROLL for (int i = 0; i < 32 / kBits; ++i) {
      const Floats weight =
          ToFloats(Bits<Ints>(weights >> (i * kBits) & ((1 << kBits) - 1))) - zeros;
      sums[i % 2] = MultiplyAdd(weight, Load(staged + i * kVectorBytes), sums[i % 2]);
    }
    return sums[0] + sums[1];
  }
}

/// Leaves the lanes of each of `kUnits` neighbouring units to be added up.
template <int kBits, bool kRounded, bool kZeroPoints, int kUnits>
NND_INLINE void MultiplyUnits(const BlockProduct& p, const std::byte* staged, int64_t unit,
                              Floats* lanes) {
  constexpr int64_t kPerLane = 32 / kBits;
  constexpr int64_t kStagedBytes = kVectorBytes * (kRounded ? 4 : kPerLane);
  // The weights lie on small pages, at each of which the processor's own prefetching stops.
  constexpr int64_t kAheadBytes = 4096;
  const int shift = __builtin_ctzll(p.block_size);
  const int64_t row_bytes = WeightRowBytes(p);
  const uint8_t* const weights = p.weights + unit * row_bytes;
  const int64_t first_block = unit * p.blocks;
  const uint8_t* ahead = weights + kAheadBytes;
  for (int64_t block = 0; block < kUnits * p.blocks; block += 16) {
    __builtin_prefetch(p.scales + first_block + block + kAheadBytes / 16);
  }
  Floats totals[kUnits];
  NND_UNROLL for (int u = 0; u < kUnits; ++u) totals[u] = Floats{};
  const auto add_step = [&](uint64_t offset, Ints blocks) NND_INLINE_LAMBDA {
    const int64_t block = first_block + (offset * (8 / kBits) >> shift);
    NND_UNROLL for (int line = 0; line < kUnits * kVectorBytes; line += 64)
        __builtin_prefetch(ahead + line);
    ahead += kUnits * kVectorBytes;
    NND_UNROLL for (int u = 0; u < kUnits; ++u) {
      const int64_t index = block + u * p.blocks;
      Floats zeros = Splat(1 << (kBits - 1));
      if constexpr (kZeroPoints) {
        zeros =
            Permuted(p.byte_zero_points != nullptr ? ToFloats(LoadBytes(p.byte_zero_points + index))
                                                   : Load(p.float_zero_points + index),
                     blocks);
      }
      const Floats sums = StepSums<kBits, kRounded, kZeroPoints>(
          Load<Words>(weights + offset + u * row_bytes), zeros, staged);
      totals[u] = MultiplyAdd(sums, Permuted(Load(p.scales + index), blocks), totals[u]);
    }
    staged += kStagedBytes;
  };
  const Ints blocks = LaneNumbers() * static_cast<int32_t>(kPerLane) >> shift;
  int64_t offset = 0;
  for (; offset + kVectorBytes <= row_bytes; offset += kVectorBytes) add_step(offset, blocks);
  // Lanes past the end of the row meet zeros, but its neighbour's scales might not be numbers.
  if (offset < row_bytes) add_step(offset, blocks & LanesBelow((row_bytes - offset) / 4));
  NND_UNROLL for (int u = 0; u < kUnits; ++u) lanes[u] = totals[u];
}

template <int kBits, bool kRounded, bool kZeroPoints>
void MultiplyLoneRowsAs(const BlockProduct& given, int64_t first, int64_t end) {
  const BlockProduct p = given;  // So that no store can change it.
  Floats lanes[kLanes];
  for (; first < end; first += kLanes) {
    const int64_t count = Min<int64_t>(kLanes, end - first);
    for (int64_t row = 0; row < p.rows; ++row) {
      const std::byte* const staged = p.staged + row * p.staged_row_bytes;
      int64_t u = 0;
      for (; u + 4 <= count; u += 4)
        MultiplyUnits<kBits, kRounded, kZeroPoints, 4>(p, staged, first + u, lanes + u);
      for (; u < count; ++u)
        MultiplyUnits<kBits, kRounded, kZeroPoints, 1>(p, staged, first + u, lanes + u);
      for (; u < kLanes; ++u) lanes[u] = Floats{};
      const Floats sums = FoldEach(lanes, [](Floats a, Floats b) { return a + b; });
      StoreUpTo(p.bias != nullptr ? sums + Load(p.bias + first) : sums,
                p.output + row * p.units + first, count);
    }
  }
}

template <int kBits, bool kRounded>
NND_INLINE void MultiplyLoneRowsOf(const BlockProduct& p, int64_t first, int64_t end) {
  const bool has_zero_points = p.byte_zero_points != nullptr || p.float_zero_points != nullptr;
  (has_zero_points ? MultiplyLoneRowsAs<kBits, kRounded, true>
                   : MultiplyLoneRowsAs<kBits, kRounded, false>)(p, first, end);
}

inline void MultiplyLoneRows(const BlockProduct& p, int64_t first, int64_t end) {
  if (p.bits == 4) {
    p.rounds_input ? MultiplyLoneRowsOf<4, true>(p, first, end)
                   : MultiplyLoneRowsOf<4, false>(p, first, end);
  } else {
    p.rounds_input ? MultiplyLoneRowsOf<8, true>(p, first, end)
                   : MultiplyLoneRowsOf<8, false>(p, first, end);
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
