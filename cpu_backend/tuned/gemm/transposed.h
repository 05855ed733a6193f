// Transposed convolutions with strides.
#pragma once

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned::gemm {

bool TakesTransposed(const Convolution& convolution, Isa isa);
MadeKernel MakeTransposedKernel(const LayerSpec& spec, const Target& target);

}  // namespace nnd::tuned::gemm
