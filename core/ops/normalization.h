// L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION, INSTANCE_NORMALIZATION, and beyond NNAPI:
//
//   LAYER_NORM(x, scale?, bias?, INT32 first_axis, FLOAT32 epsilon): standardises each block of the
//     dimensions from `first_axis` on. `scale` and `bias` have as many elements as a block.
//   RMS_NORM(x, scale?, INT32 first_axis, FLOAT32 epsilon): the same without taking off the mean.
//
// Beyond NNAPI, the first two take any rank, and a quantized L2_NORMALIZATION any output scale.
#pragma once

#include "core/ops/lanes.h"

namespace nnd {

/// Each value of a lane becomes (value - mean) / sqrt(variance + epsilon) * gamma + beta.
struct StandardizeParams {
  Lanes lanes;
  bool centered = true;  ///< Otherwise the mean counts as 0.
  float epsilon = 0;
  float gamma = 1;
  float beta = 0;
  bool has_scale = false;  ///< Input 1 holds a gamma for each position in a lane.
  bool has_bias = false;   ///< Input 2 holds the betas likewise.
};

/// For INSTANCE_NORMALIZATION, LAYER_NORM and RMS_NORM. Requires: the operation is valid and its
/// inputs' shapes are known.
Result<StandardizeParams> ParseStandardize(const OpContext& op);

/// Each value is divided by (bias + alpha * the sum of squares within `radius` of it) ^ beta.
struct LocalResponseParams {
  Lanes lanes;
  int64_t radius = 0;
  float bias = 0;
  float alpha = 0;
  float beta = 0;
};

/// Requires: as above.
Result<LocalResponseParams> ParseLocalResponse(const OpContext& op);

}  // namespace nnd
