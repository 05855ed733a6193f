// Float convolutions of 3x3 windows with fewer multiplications, by Winograd's minimal filtering.
#pragma once

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned::gemm {

/// The side of the squares of outputs that are the fastest way to compute `convolution`: 2 or 4, or
/// 0 if the direct way is.
int WinogradSide(const Convolution& convolution, const Kernels& kernels);

MadeKernel MakeWinogradKernel(const LayerSpec& spec, int side, const Target& target);

}  // namespace nnd::tuned::gemm
