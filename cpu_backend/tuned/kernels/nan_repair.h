// Gives back the NaNs that a convolution's kernel loses in its clamp.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

/// Runs `kernel`, and then computes again, slowly, each output whose window holds an infinity or a
/// NaN. Requires: the node is a float Convolution with these `weights` and no residual, and
/// `kernel` needs no scratch.
std::unique_ptr<PreparedKernel> WithNanRepair(std::unique_ptr<PreparedKernel> kernel,
                                              const KernelRequest& request, Bytes weights);

}  // namespace nnd::tuned
