// Attention for a QueryGroup, a tile of keys at a time. Each query keeps its largest score so far,
// and rescales its sums when that rises. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/outer_products.h"
#include "cpu_backend/tuned/kernels/portable/thin_kernel.h"
#include "cpu_backend/tuned/kernels/portable/vector_math.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr float kUnseen = -__builtin_inff();

NND_INLINE Floats ScoresOf(const QueryGroup& group, Floats products) {
  const Floats scores = products * group.scale;
  return group.soft_cap > 0 ? Tanh(scores / group.soft_cap) * group.soft_cap : scores;
}

/// exp(x) for x <= 0. What could not count beside 1 is 0, so that no sum meets a subnormal.
NND_INLINE Floats WeightOf(Floats x) { return x < -60 ? Floats{} : NormalExp(Max(x, Splat(-60))); }

/// The keys that any query sees.
inline Query SeenByAny(const QueryGroup& group) {
  Query all = group.queries[0];
  for (int64_t i = 1; i < group.count; ++i) {
    all.first = Min(all.first, group.queries[i].first);
    all.end = Max(all.end, group.queries[i].end);
  }
  return all;
}

/// A lane for each key.
inline void AttendWithFew(const QueryGroup& group, float* scratch) {
  constexpr int64_t kMost = ThinProduct::kMaxRows;
  float* const scores = scratch;
  float* const queries = scores + kMost * kKeysPerTile;
  float* const added = queries + kMost * group.key_size;
  float* const sums = added + kMost * group.value_size;
  float largest[kMost];
  Floats totals[kMost];
  for (int64_t i = 0; i < group.count; ++i) {
    __builtin_memcpy(queries + i * group.key_size, group.queries[i].values, group.key_size * 4);
    const Tally tally = *group.queries[i].tally;
    largest[i] = tally.largest;
    totals[i] = Floats{tally.total};
    for (int64_t at = 0; group.resumes && at < group.value_size; ++at) {
      sums[i * group.value_size + at] = group.queries[i].output[at] * tally.total;
    }
  }
  if (!group.resumes) __builtin_memset(sums, 0, group.count * group.value_size * 4);
  const Query all = SeenByAny(group);
  // The products fetch only what lies ahead of them.
  for (int64_t at = 0; at < 1024; at += 16) {
    __builtin_prefetch(group.keys + all.first * group.key_size + at);
    __builtin_prefetch(group.values + all.first * group.value_size + at);
  }
  for (int64_t first = all.first; first < all.end; first += kKeysPerTile) {
    const int64_t count = Min<int64_t>(kKeysPerTile, all.end - first);
    MultiplyThin({group.count, group.key_size, count, queries, group.keys + first * group.key_size,
                  group.key_size, true, scores, kKeysPerTile});
    float factors[kMost];
    for (int64_t i = 0; i < group.count; ++i) {
      const Query& query = group.queries[i];
      float* const row = scores + i * kKeysPerTile;
      Floats most = Splat(largest[i]);
      for (int64_t key = 0; key < count; key += kLanes) {
        Floats score = ScoresOf(group, Load(row + key));
        if (query.bias != nullptr) score += Load(query.bias + first + key);
        const Ints keys = LaneNumbers() + static_cast<int32_t>(first + key);
        score = ((keys >= query.first) & (keys < query.end)) ? score : Splat(kUnseen);
        most = Max(most, score);
        Store(score, row + key);
      }
      const float top = Fold<float>(most, [](auto a, auto b) { return Max(a, b); });
      factors[i] = WeightOf(Splat(largest[i] - top))[0];
      largest[i] = top;
      totals[i] *= factors[i];
      // The next product takes its rows with no gaps between them.
      for (int64_t key = 0; key < count; key += kLanes) {
        const Floats weights = WeightOf(Load(row + key) - top);
        totals[i] += weights;
        StoreUpTo(weights, scores + i * count + key, count - key);
      }
    }
    MultiplyThin({group.count, count, group.value_size, scores,
                  group.values + first * group.value_size, group.value_size, false, added,
                  group.value_size});
    for (int64_t i = 0; i < group.count; ++i) {
      for (int64_t at = i * group.value_size, end = at + group.value_size; at < end; at += kLanes) {
        StoreUpTo(MultiplyAdd(Load(sums + at), Splat(factors[i]), Load(added + at)), sums + at,
                  end - at);
      }
    }
  }
  for (int64_t i = 0; i < group.count; ++i) {
    const float total = Fold<float>(totals[i], [](auto a, auto b) { return a + b; });
    *group.queries[i].tally = {largest[i], total};
    for (int64_t at = 0; at < group.value_size; at += kLanes) {
      StoreUpTo(Load(sums + i * group.value_size + at) * (total == 0 ? 0 : 1 / total),
                group.queries[i].output + at, group.value_size - at);
    }
  }
}

/// A lane for each query. The last one stands in for those that are missing.
inline void AttendWithMany(const QueryGroup& given, float* scratch) {
  const QueryGroup group = given;  // So that no store can change it.
  auto* const scores = reinterpret_cast<FloatPair*>(scratch);
  FloatPair* const queries = scores + kKeysPerTile;
  FloatPair* const sums = queries + group.key_size;
  const auto lane_of = [](FloatPair* pairs, int64_t index, int64_t lane) -> float& {
    return reinterpret_cast<float*>(pairs + index)[lane];
  };
  Floats largest[2];
  Floats totals[2];
  Ints firsts[2];
  Ints ends[2];
  for (int64_t lane = 0; lane < 2 * kLanes; ++lane) {
    const Query& query = group.queries[Min(lane, group.count - 1)];
    for (int64_t i = 0; i < group.key_size; ++i) lane_of(queries, i, lane) = query.values[i];
    largest[lane / kLanes][lane % kLanes] = query.tally->largest;
    totals[lane / kLanes][lane % kLanes] = query.tally->total;
    for (int64_t i = 0; group.resumes && i < group.value_size; ++i)
      lane_of(sums, i, lane) = query.output[i] * query.tally->total;
    firsts[lane / kLanes][lane % kLanes] = query.first;
    ends[lane / kLanes][lane % kLanes] = query.end;
  }
  if (!group.resumes)
    __builtin_memset(static_cast<void*>(sums), 0, group.value_size * sizeof(FloatPair));
  const Query all = SeenByAny(group);
  for (int64_t first = all.first; first < all.end; first += kKeysPerTile) {
    const int64_t count = Min<int64_t>(kKeysPerTile, all.end - first);
    SumOuterProducts(
        {group.keys + first * group.key_size, group.key_size, 1}, count, queries, group.key_size,
        [&](int64_t key, const FloatPair& products) {
          scores[key] = {{ScoresOf(group, products.half[0]), ScoresOf(group, products.half[1])}};
        });
    for (int64_t lane = 0; all.bias != nullptr && lane < group.count; ++lane) {
      for (int64_t key = 0; key < count; ++key)
        lane_of(scores, key, lane) += group.queries[lane].bias[first + key];
    }
    FloatPair factors;
    for (int half = 0; half < 2; ++half) {
      Floats top = largest[half];
      for (int64_t key = 0; key < count; ++key) {
        const Ints at = SplatInt(static_cast<int32_t>(first + key));
        Floats& score = scores[key].half[half];
        score = ((at >= firsts[half]) & (at < ends[half])) ? score : Splat(kUnseen);
        top = Max(top, score);
      }
      factors.half[half] = WeightOf(largest[half] - top);
      largest[half] = top;
      Floats total{};
      for (int64_t key = 0; key < count; ++key) {
        Floats& score = scores[key].half[half];
        score = WeightOf(score - top);
        total += score;
      }
      totals[half] = MultiplyAdd(totals[half], factors.half[half], total);
    }
    SumOuterProducts({group.values + first * group.value_size, 1, group.value_size},
                     group.value_size, scores, count, [&](int64_t i, const FloatPair& added) {
                       NND_UNROLL for (int half = 0; half < 2; ++half) {
                         sums[i].half[half] =
                             MultiplyAdd(sums[i].half[half], factors.half[half], added.half[half]);
                       }
                     });
  }
  for (int64_t lane = 0; lane < group.count; ++lane) {
    const float total = totals[lane / kLanes][lane % kLanes];
    *group.queries[lane].tally = {largest[lane / kLanes][lane % kLanes], total};
    const float inverse = total == 0 ? 0 : 1 / total;
    for (int64_t i = 0; i < group.value_size; ++i)
      group.queries[lane].output[i] = lane_of(sums, i, lane) * inverse;
  }
}

inline void Attend(const QueryGroup& group, float* scratch) {
  group.count <= ThinProduct::kMaxRows ? AttendWithFew(group, scratch)
                                       : AttendWithMany(group, scratch);
}

inline void TurnHalves(const float* from, const float* cosines, const float* sines, int64_t pairs,
                       float* to) {
  for (int64_t i = 0; i < pairs; i += kLanes) {
    const Floats real = Load(from + i);
    const Floats imaginary = Load(from + pairs + i);
    StoreUpTo(real * Load(cosines + i) - imaginary * Load(sines + i), to + i, pairs - i);
    StoreUpTo(real * Load(sines + i) + imaginary * Load(cosines + i), to + pairs + i, pairs - i);
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
