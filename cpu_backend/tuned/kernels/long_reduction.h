// Reductions that are too long to be one item of a Team's loop.
#pragma once

#include "cpu_backend/tuned/kernels/vector_kernels.h"
#include "cpu_backend/tuned/runtime/team.h"

namespace nnd::tuned {

/// An item that is estimated above this goes to ReduceInParts.
inline constexpr double kMaxReductionItemNs = 200'000;

/// As VectorKernels::reduce_window, in loops of `team`, with checkpoints between the parts.
Status ReduceInParts(const VectorKernels& kernels, const WindowReduction& window,
                     const std::byte* input, std::byte* output, Team& team);

}  // namespace nnd::tuned
