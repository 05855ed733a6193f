#include "core/ops/normalization.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

double SumOfSquares(std::span<const double> values) {
  double sum = 0;
  EachPaced(values, [&](double value) { sum += value * value; });
  return sum;
}

Status NormalizeL2(const KernelContext& op) {
  NND_ASSIGN(const Lanes lanes, ParseLanes(op, 1));
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(lanes.size));
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const Run run{lanes.offset(lane), lanes.inner};
    LoadCentered(op.input(0), run, values);
    const double norm = std::max<double>(std::sqrt(SumOfSquares(values)), kLeastL2Norm);
    EachPaced(values, [&](double& value) { value /= norm; });
    StoreReal(values, op.output(0), run);
  }
  return {};
}

Status NormalizeLocalResponse(const KernelContext& op) {
  NND_ASSIGN(const LocalResponseParams params, ParseLocalResponse(op));
  const Lanes& lanes = params.lanes;
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(lanes.size));
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const Run run{lanes.offset(lane), lanes.inner};
    LoadReal(op.input(0), run, values);
    ForPaced(lanes.size, [&](int64_t at) {
      const int64_t first = std::max<int64_t>(at - params.radius, 0);
      const int64_t count = std::min(at + params.radius + 1, lanes.size) - first;
      const double base = params.bias + params.alpha * SumOfSquares(values.subspan(first, count));
      const double result = values[at] / std::pow(base, params.beta);
      StoreStored({&result, 1}, op.output(0), {run.offset + at * run.stride});
    });
  }
  return {};
}

Status Standardize(const KernelContext& op) {
  NND_ASSIGN(const StandardizeParams params, ParseStandardize(op));
  const Lanes& lanes = params.lanes;
  const auto size = static_cast<double>(lanes.size);
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(lanes.size));
  NND_ASSIGN(const std::span<double> gammas, op.Scratch<double>(params.has_scale ? lanes.size : 0));
  NND_ASSIGN(const std::span<double> betas, op.Scratch<double>(params.has_bias ? lanes.size : 0));
  if (params.has_scale) LoadReal(op.input(1), {}, gammas);
  if (params.has_bias) LoadReal(op.input(2), {}, betas);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const Run run{lanes.offset(lane), lanes.inner};
    LoadReal(op.input(0), run, values);
    if (params.centered) {
      double sum = 0;
      EachPaced(values, [&](double value) { sum += value; });
      const double mean = sum / size;
      EachPaced(values, [&](double& value) { value -= mean; });
    }
    const double deviation = std::sqrt(SumOfSquares(values) / size + params.epsilon);
    ForPaced(lanes.size, [&](int64_t at) {
      const double gamma = params.has_scale ? gammas[at] : params.gamma;
      const double beta = params.has_bias ? betas[at] : params.beta;
      values[at] = values[at] / deviation * gamma + beta;
    });
    StoreReal(values, op.output(0), run);
  }
  return {};
}

constexpr Kernel kNormalizationKernels[] = {
    {OpType::kL2Normalization, NormalizeL2, true},
    {OpType::kLocalResponseNormalization, NormalizeLocalResponse, true},
    {OpType::kInstanceNormalization, Standardize, true},
    {OpType::kLayerNorm, Standardize, true},
    {OpType::kRmsNorm, Standardize, true},
};

}  // namespace

std::span<const Kernel> NormalizationKernels() { return kNormalizationKernels; }

}  // namespace nnd
