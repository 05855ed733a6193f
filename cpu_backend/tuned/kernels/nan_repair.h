// Gives back the NaNs that a convolution's kernel loses in its clamp.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

/// Runs `step`, and then computes again, slowly, each output whose window holds an infinity or a
/// NaN. Requires: the node is a float Convolution with no residual, and `step` needs no scratch.
std::unique_ptr<Step> WithNanRepair(std::unique_ptr<Step> step, const StepRequest& request);

}  // namespace nnd::tuned
