#include "core/ops/reduction.h"

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <utility>

#include "core/ops/activation.h"
#include "core/ops/lanes.h"
#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// Reals add up in double, so that long sums do not drift.
template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

/// `nest` walks (totals, values).
template <typename T, typename Combine>
void Fold(LoopNest nest, const T* values, std::span<Total<T>> totals, Total<T> identity,
          Combine combine) {
  FillPaced(totals.data(), totals.size(), identity);
  const int64_t length = nest.length();
  for (; !nest.done(); nest.Next(), values += length) {
    Total<T>* const run = totals.data() + nest.offset(0);
    if (nest.step(0) == 0) {
      InPieces(length, [&](int64_t begin, int64_t end) {
        *run = std::accumulate(values + begin, values + end, *run, combine);
      });
    } else {
      ForPaced(length, [&](int64_t i) { run[i] = combine(run[i], values[i]); });
    }
  }
}

template <typename T>
Status ReduceAs(const KernelContext& op) {
  using Sum = Total<T>;
  const Tensor& input = op.input(0);
  const Tensor& output = op.output(0);
  NND_ASSIGN(const Shape reduced, ParseReducedShape(op));
  NND_ASSIGN(const T* const values, WideInput<T>(op, 0));
  NND_ASSIGN(const std::span<Sum> totals, op.Scratch<Sum>(output.elements()));
  NND_ASSIGN(T* const results, WideStorage<T>(op, output));
  Range<Sum> limits;
  if constexpr (std::is_integral_v<T>) {
    limits = StoredRange(input.type());
  } else {
    limits = {-INFINITY, INFINITY};
  }
  const auto fold = [&](Sum identity, auto combine) {
    Fold(LoopNest::Broadcasting(input.shape, {reduced}), values, totals, identity, combine);
  };
  switch (op.type()) {
    case kReduceAny:
    case kReduceMax: fold(limits.min, [](Sum a, Sum b) { return WideMax(a, b); }); break;
    case kReduceAll:
    case kReduceMin: fold(limits.max, [](Sum a, Sum b) { return WideMin(a, b); }); break;
    case kReduceProd: fold(1, [](Sum a, Sum b) { return WideMul(a, b); }); break;
    default: fold(0, [](Sum a, Sum b) { return WideAdd(a, b); }); break;
  }
  const int64_t count = op.type() == kMean ? input.elements() / output.elements() : 1;
  const auto divisor = static_cast<Sum>(count);
  ForPaced(totals.size(), [&](int64_t i) { results[i] = static_cast<T>(totals[i] / divisor); });
  StoreWide(results, output);
  return {};
}

/// The sum need not fit in 64 bits, so the high and low halves of the values are added apart.
/// The mean of no elements is 0.
Status AverageIntegers(const KernelContext& op) {
  const Tensor& input = op.input(0);
  const Tensor& output = op.output(0);
  NND_ASSIGN(const Shape reduced, ParseReducedShape(op));
  NND_ASSIGN(const int64_t* const values, WideInput<int64_t>(op, 0));
  NND_ASSIGN(const std::span<int64_t> highs, op.Scratch<int64_t>(output.elements()));
  NND_ASSIGN(const std::span<int64_t> lows, op.Scratch<int64_t>(output.elements()));
  const LoopNest nest = LoopNest::Broadcasting(input.shape, {reduced});
  Fold(nest, values, highs, 0, [](int64_t sum, int64_t x) { return WideAdd(sum, x >> 32); });
  Fold(nest, values, lows, 0, [](int64_t sum, int64_t x) { return WideAdd(sum, x & UINT32_MAX); });
  const int64_t count = std::max<int64_t>(input.elements() / output.elements(), 1);
  ForPaced(highs.size(), [&](int64_t i) {
    // Long division, rounding down, and then up again if a negative mean has a fraction.
    const int64_t high = highs[i] / count - (highs[i] % count < 0 ? 1 : 0);
    const int64_t rest = WideAdd((highs[i] - high * count) << 32, lows[i]);
    const int64_t floor =
        WideAdd(high << 32, static_cast<int64_t>(static_cast<uint64_t>(rest) / count));
    highs[i] = floor < 0 && static_cast<uint64_t>(rest) % count != 0 ? floor + 1 : floor;
  });
  StoreWide(highs.data(), output);
  return {};
}

Status Reduce(const KernelContext& op) {
  if (op.type() == kMean && kIndexTensors.contains(op.input(0).type())) return AverageIntegers(op);
  return VisitWide(op.input(0).type(), [&]<typename T>() { return ReduceAs<T>(op); });
}

Status CumulativeSum(const KernelContext& op) {
  NND_ASSIGN(const Lanes lanes, ParseLanes(op, 1));
  NND_ASSIGN(const bool exclusive, op.Bool(2));
  NND_ASSIGN(const bool reverse, op.Bool(3));
  return VisitWide(op.input(0).type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* const values, WideInput<T>(op, 0));
    NND_ASSIGN(T* const sums, WideStorage<T>(op, op.output(0)));
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      Total<T> total = 0;
      const int64_t first = lanes.offset(lane);
      ForPaced(lanes.size, [&](int64_t i) {
        const int64_t at = first + (reverse ? lanes.size - 1 - i : i) * lanes.inner;
        const Total<T> before = std::exchange(total, WideAdd(total, Total<T>{values[at]}));
        sums[at] = static_cast<T>(exclusive ? before : total);
      });
    }
    StoreWide(sums, op.output(0));
    return {};
  });
}

constexpr Kernel kReductionKernels[] = {
    {kMean, Reduce},       {kReduceSum, Reduce},
    {kReduceProd, Reduce}, {kReduceMax, Reduce},
    {kReduceMin, Reduce},  {kReduceAll, Reduce},
    {kReduceAny, Reduce},  {kCumulativeSum, CumulativeSum},
};

}  // namespace

std::span<const Kernel> ReductionKernels() { return kReductionKernels; }

}  // namespace nnd
