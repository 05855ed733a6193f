#include "core/ops/weights.h"

#include <cmath>

#include "core/ops/levels.h"

namespace nnd {
namespace {

using enum OperandType;

/// The error that a mislabelled bias may add per unit, in steps of the output, as in TFLite.
constexpr double kBiasScaleTolerance = 0.02;

}  // namespace

Result<FeatureLevel> ValidateWeightedTypes(const OpContext& op, uint32_t channel_dim) {
  NND_TRY(op.ExpectInput(0, kFloatTensors | kQuantizedActivations));
  const Tensor& data = op.input(0);
  const Tensor& weights = op.input(1);
  NND_TRY(op.ExpectOutput(0, data.type()));
  NND_TRY(op.ExpectRank(2, 1));
  LevelNeeded needed;
  needed.ExtendIf(!op.has_input(2));
  if (kFloatTensors.contains(data.type())) {
    NND_TRY(op.ExpectInput(1, data.type()));
    if (op.has_input(2)) NND_TRY(op.ExpectInput(2, data.type()));
    return needed.level();
  }
  NND_TRY(op.ExpectInput(1, kQuant8Tensors | kTensorQuant8Symm | kTensorQuant8SymmPerChannel));
  if (op.has_input(2)) {
    NND_TRY(op.ExpectInput(2, data.type() == kTensorQuant16Symm ? kIndexTensors : kTensorInt32));
  }
  const bool per_channel = weights.type() == kTensorQuant8SymmPerChannel;
  if (per_channel && weights.quantization().channel_dim != channel_dim) {
    return BadData("input 1 has scales along axis {}, expected axis {}",
                   weights.quantization().channel_dim, channel_dim);
  }
  needed.ExtendIf(!kQuant8Tensors.contains(data.type()) ||
                  (!per_channel && weights.type() != data.type()));
  // The first two levels can only scale sums down.
  needed.RaiseIf(op.output(0).scale() <= data.scale() * weights.scale(), FeatureLevel::k3);
  return needed.level();
}

Status CheckBias(const OpContext& op, int64_t channels) {
  NND_TRY(op.ExpectShape(2, {channels}));
  // A scale of 0 says nothing, and is what per-channel weights and int64 biases have.
  if (!op.has_input(2) || op.input(2).scale() == 0 || op.input(0).scale() == 0 ||
      op.input(1).scale() == 0) {
    return {};
  }
  const double expected = double{op.input(0).scale()} * op.input(1).scale();
  const double allowed = kBiasScaleTolerance * op.output(0).scale() + 1e-5 * expected;
  if (std::abs(op.input(2).scale() - expected) > allowed) {
    return BadData("input 2 has scale {}, expected {}, the product of those of inputs 0 and 1",
                   op.input(2).scale(), expected);
  }
  return {};
}

}  // namespace nnd
