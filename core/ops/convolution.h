// CONV_2D, DEPTHWISE_CONV_2D, GROUPED_CONV_2D and TRANSPOSE_CONV_2D.
//
// Inputs 0 to 2 are the image, the filter and the bias; see weights.h for their types. Beyond
// NNAPI, GROUPED_CONV_2D may end with two dilations (width, height), as CONV_2D does.
#pragma once

#include "core/ops/activation.h"
#include "core/ops/window.h"

namespace nnd {

/// For any of the four. Requires: the operation is valid and its inputs' shapes are known.
Result<ConvolutionParams> ParseConvolution(const OpContext& op);

}  // namespace nnd
