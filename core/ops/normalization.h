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

/// L2_NORMALIZATION divides by no less, which keeps a lane of zeros at zero.
inline constexpr float kLeastL2Norm = 1e-6F;

/// For INSTANCE_NORMALIZATION, LAYER_NORM and RMS_NORM. Requires: the operation is valid and its
/// inputs' shapes are known.
Result<StandardizeParams> ParseStandardize(const OpContext& op);

/// Requires: as above.
Result<LocalResponseParams> ParseLocalResponse(const OpContext& op);

}  // namespace nnd
