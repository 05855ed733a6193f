// The types of operations whose inputs 0 to 2 are data, weights and a bias.
//
// Beyond NNAPI: the bias may be omitted; quantized data may be int16, with an int32 or int64 bias;
// and the weights of quantized data may be of any 8-bit type, per tensor or per channel. The output
// always has the type of the data.
#pragma once

#include "core/ops/op_context.h"

namespace nnd {

/// Checks those types, and returns the level that they need. Per-channel scales must lie along
/// `channel_dim` of the weights.
Result<FeatureLevel> ValidateWeightedTypes(const OpContext& op, uint32_t channel_dim);

/// Checks that the bias, if any, has `channels` elements on the scale of the sums that it joins.
Status CheckBias(const OpContext& op, int64_t channels);

/// The scale of the weights that give output channel `channel`.
inline float WeightScale(const Tensor& weights, int64_t channel) {
  const std::vector<float>& scales = weights.quantization().channel_scales;
  return scales.empty() ? weights.scale() : scales[static_cast<size_t>(channel)];
}

}  // namespace nnd
