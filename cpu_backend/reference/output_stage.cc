#include "cpu_backend/reference/output_stage.h"

#include "core/ops/weights.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

double SumScale(const KernelContext& op, int64_t channel) {
  const Tensor& weights = op.input(1);
  // TFLite rounds this product to float in its older kernels, and that can change a result.
  const bool older = weights.scale() != 0 &&
                     (op.input(0).type() == OperandType::kTensorQuant8Asymm ||
                      op.type() == OpType::kFullyConnected || op.type() == OpType::kBatchMatmul);
  const double exact = double{op.input(0).scale()} * WeightScale(weights, channel);
  return older ? static_cast<float>(exact) : exact;
}

/// For the 48-bit sums of int16 data: rounds once, with a multiplier of 15 bits.
double RescaleWide(double sum, FixedPointMultiplier multiplier) {
  const int64_t mantissa =
      std::min((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, int64_t{0x7fff});
  return std::floor(std::ldexp(sum * static_cast<double>(mantissa), multiplier.shift - 15) + 0.5);
}

}  // namespace

Result<OutputStage> OutputStage::Create(const KernelContext& op, const Tensor* bias,
                                        int64_t channels, Activation activation) {
  OutputStage stage;
  const Tensor& output = op.output(0);
  stage.output_ = &output;
  NND_ASSIGN(stage.bias_, op.Scratch<double>(channels));
  if (bias != nullptr && !bias->omitted) LoadStored(*bias, {}, stage.bias_);
  if (kAnyFloatTensors.contains(output.type())) {
    stage.float_range_ = {FloatRange(activation).min, FloatRange(activation).max};
    return stage;
  }
  stage.stored_range_ = QuantizedRange(activation, output);
  NND_ASSIGN(stage.multipliers_, op.Scratch<FixedPointMultiplier>(channels));
  ForPaced(channels, [&](int64_t channel) {
    stage.multipliers_[channel] =
        FixedPointMultiplier::From(SumScale(op, channel) / output.scale());
  });
  return stage;
}

void OutputStage::Store(std::span<double> sums, int64_t first_channel, Run run) const {
  const bool wide = output_->type() == OperandType::kTensorQuant16Symm;
  int64_t channel = first_channel;
  EachPaced(sums, [&](double& sum) {
    sum += bias_[channel];
    if (multipliers_.empty()) {
      sum = float_range_.Clamp(sum);
    } else if (wide) {
      sum = stored_range_.Clamp(Saturate<int32_t>(RescaleWide(sum, multipliers_[channel])));
    } else {
      sum = Requantize(Saturate<int32_t>(sum), multipliers_[channel], output_->zero_point(),
                       stored_range_);
    }
    ++channel;
  });
  StoreStored(sums, *output_, run);
}

}  // namespace nnd
