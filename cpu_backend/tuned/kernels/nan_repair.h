// For a convolution's kernel that loses NaN in its clamp, or spreads it through weights of zero.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

/// Runs `kernel` on the finite values, and then computes again, slowly, each output whose window
/// holds an infinity or a NaN. Requires: the node is a float Convolution with these `weights` and
/// no residual, and `kernel` needs no scratch.
std::unique_ptr<PreparedKernel> WithNanRepair(std::unique_ptr<PreparedKernel> kernel,
                                              const KernelRequest& request, Bytes weights);

}  // namespace nnd::tuned
