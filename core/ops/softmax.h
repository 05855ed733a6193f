// SOFTMAX and LOG_SOFTMAX.
//
// Beyond NNAPI, both take any rank, a FLOAT32 beta for float16, and any 8-bit or symmetric 16-bit
// quantized types for the input and the output, with any scale and zero point.
#pragma once

#include "core/ops/lanes.h"

namespace nnd {

/// Requires: the operation is valid and its input's shape is known.
Result<SoftmaxParams> ParseSoftmax(const OpContext& op);

}  // namespace nnd
