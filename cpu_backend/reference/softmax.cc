#include "core/ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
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
    double largest = values[0];
    for (const double value : values) largest = std::max(largest, value);
    double total = 0;
    for (double& value : values) {
      const double exponent = (value - largest) * params.beta;
      const double power = std::exp(exponent);
      total += power;
      value = logarithm ? exponent : power;
    }
    const double log_total = std::log(total);
    for (double& value : values) value = logarithm ? value - log_total : value / total;
    StoreReal(values, op.output(0), run);
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {OpType::kSoftmax, Softmax, true},
    {OpType::kLogSoftmax, Softmax, true},
};

}  // namespace

std::span<const Kernel> SoftmaxKernels() { return kKernels; }

}  // namespace nnd
