#include "core/ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

Status Softmax(const KernelContext& op) {
  NND_ASSIGN(const SoftmaxParams params, ParseSoftmax(op));
  const bool logarithm = op.type() == OpType::kLogSoftmax;
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(params.lanes.size));
  for (int64_t lane = 0; lane < params.lanes.count(); ++lane) {
    const Run run{params.lanes.offset(lane), params.lanes.inner};
    LoadReal(op.input(0), run, values);
    // Shifting by the largest value keeps the exponentials from overflowing.
    const double* top = values.data();
    EachPaced(values, [&](const double& value) { top = *top < value ? &value : top; });
    const double largest = *top;
    // That one's term is 1, or NaN. Beside it, small terms would be lost to the logarithm.
    double others = 0;
    EachPaced(values, [&](double& value) {
      const double exponent = (value - largest) * params.beta;
      const double power = std::exp(exponent);
      others += &value == top ? power - 1 : power;
      value = logarithm ? exponent : power;
    });
    const double total = 1 + others;
    const double log_total = std::log1p(others);
    EachPaced(values,
              [&](double& value) { value = logarithm ? value - log_total : value / total; });
    StoreReal(values, op.output(0), run);
  }
  return {};
}

constexpr Kernel kSoftmaxKernels[] = {
    {OpType::kSoftmax, Softmax, true},
    {OpType::kLogSoftmax, Softmax, true},
};

}  // namespace

std::span<const Kernel> SoftmaxKernels() { return kSoftmaxKernels; }

}  // namespace nnd
