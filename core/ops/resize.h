// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.
//
// Beyond NNAPI, both take any 8-bit or symmetric 16-bit quantized type, an output with a scale and
// zero point of its own, and a width and height that are integer tensors of one element.
#pragma once

#include "core/ops/window.h"

namespace nnd {

/// Requires: the operation is valid and its input's shape is known.
Result<ResizeParams> ParseResize(const OpContext& op);

/// An output position along one axis is `low` weighted by 1 - `weight`, plus `high` by `weight`.
struct ResizeSample {
  int64_t low = 0;
  int64_t high = 0;
  float weight = 0;
};

/// The sources of position `at` along an axis that goes from `input_size` to `output_size`.
ResizeSample BilinearSample(const ResizeParams& params, int64_t input_size, int64_t output_size,
                            int64_t at);
int64_t NearestSample(const ResizeParams& params, int64_t input_size, int64_t output_size,
                      int64_t at);

}  // namespace nnd
