#include <algorithm>

#include "core/ops/lanes.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// Calls `visitor` with the values of input 0. Stored integers are in the order of their reals.
template <typename Visitor>
Status VisitValues(const KernelContext& op, Visitor visitor) {
  return VisitWideStored(op.input(0).type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* const values, WideInput<T>(op, 0));
    return visitor(values);
  });
}

Status FindBest(const KernelContext& op) {
  NND_ASSIGN(const Lanes lanes, ParseLanes(op, 1));
  NND_ASSIGN(int64_t* const indices, WideStorage<int64_t>(op, op.output(0)));
  const bool largest = op.type() == kArgmax;
  return VisitValues(op, [&]<typename T>(const T* values) {
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const T* const run = values + lanes.offset(lane);
      T best = run[0];
      indices[lane] = 0;
      InPieces(lanes.size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end && !std::isnan(best); ++i) {
          const T value = run[i * lanes.inner];
          if (largest ? value <= best : value >= best) continue;
          best = value;
          indices[lane] = i;
        }
      });
    }
    StoreWide(indices, op.output(0));
    return Status();
  });
}

/// A strict order even with NaN, which sorting relies on.
template <typename T>
bool IsLess(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

Status TopK(const KernelContext& op) {
  NND_ASSIGN(const Lanes lanes, ParseLanes(op, 2));
  NND_ASSIGN(const int64_t k, op.Int(1));
  NND_ASSIGN(const bool largest, op.type() == kTopkV2 ? Result<bool>(true) : op.Bool(3));
  NND_ASSIGN(const std::span<int64_t> order, op.Scratch<int64_t>(lanes.size));
  NND_ASSIGN(int64_t* const indices, WideStorage<int64_t>(op, op.output(1)));
  const bool last_wins = op.type() == kTopkV2;
  const Lanes top{lanes.outer, k, lanes.inner};
  return VisitValues(op, [&]<typename T>(const T* values) -> Status {
    NND_ASSIGN(T* const results, WideStorage<T>(op, op.output(0)));
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const T* const run = values + lanes.offset(lane);
      ForPaced(lanes.size, [&](int64_t i) { order[i] = i; });
      std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t i, int64_t j) {
        Pace(1);
        const T low = run[(largest ? j : i) * lanes.inner];
        const T high = run[(largest ? i : j) * lanes.inner];
        return IsLess(low, high) || ((last_wins ? j < i : i < j) && !IsLess(high, low));
      });
      for (int64_t i = 0, at = top.offset(lane); i < k; ++i, at += top.inner) {
        Pace(1);
        indices[at] = order[i];
        results[at] = run[order[i] * lanes.inner];
      }
    }
    StoreWide(results, op.output(0));
    StoreWide(indices, op.output(1));
    return {};
  });
}

constexpr Kernel kRankingKernels[] = {
    {kArgmax, FindBest}, {kArgmin, FindBest}, {kTopkV2, TopK}, {kTopKAxis, TopK}};

}  // namespace

std::span<const Kernel> RankingKernels() { return kRankingKernels; }

}  // namespace nnd
