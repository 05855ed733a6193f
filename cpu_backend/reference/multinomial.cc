#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// The running totals of the classes' weights. A logit that is not finite has none.
void AccumulateWeights(std::span<const float> logits, std::span<double> totals) {
  double largest = std::numeric_limits<double>::lowest();
  EachPaced(logits, [&](const double logit) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  });
  double total = 0;
  ForPaced(logits.size(), [&](int64_t at) {
    if (std::isfinite(logits[at]))
      total += logits[at] == largest ? 1 : std::exp(logits[at] - largest);
    totals[at] = total;
  });
}

/// The first class whose total exceeds `fraction` of the whole.
int32_t FindClass(std::span<const double> totals, double fraction) {
  const double value = fraction * totals.back();
  // Where it lies if all classes weigh the same, as they do for uniform numbers.
  const auto guess = static_cast<int32_t>(fraction * static_cast<double>(totals.size()));
  if (guess > 0 && guess < std::ssize(totals) && totals[guess - 1] <= value &&
      value < totals[guess]) {
    return guess;
  }
  return static_cast<int32_t>(std::upper_bound(totals.begin(), totals.end() - 1, value) -
                              totals.begin());
}

Status DrawSamples(const KernelContext& op) {
  const auto* const seeds = op.input(2).as<uint32_t>();
  const uint64_t seed = uint64_t{seeds[0]} << 32U | seeds[1];
  std::mt19937_64 generator(seed != 0 ? seed : std::random_device()());
  const int64_t classes = op.input(0).shape[1];
  const int64_t samples = op.output(0).shape[1];
  NND_ASSIGN(const std::span<double> totals, op.Scratch<double>(classes));
  for (int64_t batch = 0; batch < op.input(0).shape[0]; ++batch) {
    AccumulateWeights(op.input(0).view<float>().subspan(batch * classes, classes), totals);
    if (totals.back() == 0) return BadData("input 0 has no finite value in row {}", batch);
    for (int32_t& sample : op.output(0).view<int32_t>().subspan(batch * samples, samples)) {
      Pace(8);
      sample = FindClass(totals, static_cast<double>(generator() >> 11U) * 0x1p-53);
    }
  }
  return {};
}

constexpr Kernel kMultinomialKernels[] = {{OpType::kRandomMultinomial, DrawSamples, true}};

}  // namespace

std::span<const Kernel> MultinomialKernels() { return kMultinomialKernels; }

}  // namespace nnd
