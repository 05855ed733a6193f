// Functions of float32 that NNAPI lacks, in terms of those that it has.
#include <numbers>

#include "core/ops/normalization.h"
#include "daemon/lowering/site.h"

namespace nnd::daemon {
namespace {

bool TakesFloats(const Site& site) {
  return site.input(0).type == OperandType::kTensorFloat32 && site.input(0).shape.rank() > 0;
}

/// tanh(x * (c0 + c1 x^2 + ...)). It is 1 past `limit`, where a driver's powers could overflow.
uint32_t TanhOfOdd(Site& site, uint32_t x, std::span<const float> coefficients, float limit) {
  x = site.Apply(OpType::kMinimum, {x, site.Number(limit)});
  x = site.Apply(OpType::kMaximum, {x, site.Number(-limit)});
  const uint32_t square = site.Apply(OpType::kMul, {x, x});
  uint32_t sum = site.Number(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) {
    sum = site.Apply(OpType::kAdd,
                     {site.Apply(OpType::kMul, {square, sum}), site.Number(coefficients[i])});
  }
  return site.Apply(OpType::kTanh, {site.Apply(OpType::kMul, {x, sum})});
}

uint32_t Erf(Site& site, uint32_t x) {
  // A minimax fit on [0, 4], with a relative error of 4e-6.
  constexpr float kFit[] = {1.128375006F, 0.1028510855F, -4.061239864e-4F, -4.473882354e-4F,
                            3.561689942e-5F};
  return TanhOfOdd(site, x, kFit, 4);
}

bool RewriteErf(Site& site) {
  if (!TakesFloats(site)) return false;
  Erf(site, site.operation.inputs[0]);
  return true;
}

bool RewriteGelu(Site& site) {
  const Result<bool> approximate = site.op().Bool(1);
  if (!TakesFloats(site) || !approximate.ok()) return false;
  constexpr float kSlope = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kApproximation[] = {kSlope, kSlope * 0.044715F};
  const uint32_t x = site.operation.inputs[0];
  const uint32_t sign =
      *approximate
          ? TanhOfOdd(site, x, kApproximation, 6)
          : Erf(site, site.Apply(OpType::kMul, {x, site.Number(std::numbers::sqrt2_v<float> / 2)}));
  const uint32_t half = site.Apply(OpType::kMul, {x, site.Number(0.5)});
  site.Apply(OpType::kMul, {half, site.Apply(OpType::kAdd, {sign, site.Number(1)})});
  return true;
}

bool RewriteSoftplus(Site& site) {
  if (!TakesFloats(site)) return false;
  const uint32_t x = site.operation.inputs[0];
  const uint32_t small =
      site.Apply(OpType::kExp, {site.Apply(OpType::kNeg, {site.Apply(OpType::kAbs, {x})})});
  const uint32_t rest =
      site.Apply(OpType::kLog, {site.Apply(OpType::kAdd, {small, site.Number(1)})});
  site.Apply(OpType::kAdd, {site.Apply(OpType::kRelu, {x}), rest});
  return true;
}

bool RewriteCeil(Site& site) {
  if (!TakesFloats(site)) return false;
  const uint32_t negated = site.Apply(OpType::kNeg, {site.operation.inputs[0]});
  site.Apply(OpType::kNeg, {site.Apply(OpType::kFloor, {negated})});
  return true;
}

bool RewriteNorm(Site& site) {
  if (!TakesFloats(site) || !site.input(0).shape.known()) return false;
  const Result<StandardizeParams> params = ParseStandardize(site.op());
  if (!params.ok()) return false;
  const int64_t rows = params->lanes.outer;
  const int64_t size = params->lanes.size;
  const auto mean = [&](uint32_t values) {
    return site.Emit(OpType::kMean, {values, site.builder.Int32Vector({1}), site.builder.Int32(1)},
                     site.input(0), {rows, 1});
  };
  const std::vector<uint32_t>& inputs = site.operation.inputs;
  uint32_t x = site.Reshape(inputs[0], {rows, size});
  if (params->centered) x = site.Apply(OpType::kSub, {x, mean(x)});
  const uint32_t variance = site.Apply(
      OpType::kAdd, {mean(site.Apply(OpType::kMul, {x, x})), site.Number(params->epsilon)});
  x = site.Apply(OpType::kMul, {x, site.Apply(OpType::kRsqrt, {variance})});
  if (params->has_scale) x = site.Apply(OpType::kMul, {x, site.Reshape(inputs[1], {size})});
  if (params->has_bias) x = site.Apply(OpType::kAdd, {x, site.Reshape(inputs[2], {size})});
  site.Reshape(x, site.input(0).shape);
  return true;
}

constexpr RuleFor kFormulaRules[] = {
    {OpType::kCeil, RewriteCeil},    {OpType::kErf, RewriteErf},
    {OpType::kGelu, RewriteGelu},    {OpType::kLayerNorm, RewriteNorm},
    {OpType::kRmsNorm, RewriteNorm}, {OpType::kSoftplus, RewriteSoftplus},
};

}  // namespace

std::span<const RuleFor> FormulaRules() { return kFormulaRules; }

}  // namespace nnd::daemon
