// AVERAGE_POOL_2D, L2_POOL_2D and MAX_POOL_2D.
//
// Beyond NNAPI, all three take any 8-bit or symmetric 16-bit quantized type, and an output with a
// scale and zero point of its own.
#pragma once

#include "core/ops/activation.h"
#include "core/ops/window.h"

namespace nnd {

/// Requires: the operation is valid and its input's shape is known.
Result<PoolingParams> ParsePooling(const OpContext& op);

}  // namespace nnd
