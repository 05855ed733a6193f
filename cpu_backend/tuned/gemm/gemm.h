// Our own kernels for convolutions and matrix products. They exist for x86-64 with AVX2
// or more; elsewhere these take nothing.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

bool GemmTakes(const Convolution& convolution, Isa isa);
/// Whether `node`, a ConvolutionBlock, is faster than its last layer and the rest apart.
bool GemmGainsFromBlock(const Network& network, const Node& node, const Target& target);

/// For a Convolution or a ConvolutionBlock.
MadeKernel MakeGemmKernel(const KernelRequest& request);
/// For MAT_MUL and BATCH_MATMUL of two float tensors.
MadeKernel MakeMatMulKernel(const KernelRequest& request);
/// The same for inputs 0 and 1 of a Frame. Null if there is none.
std::unique_ptr<PreparedKernel> MakeMatMul(const MatMulParams& params, const Target& target);

}  // namespace nnd::tuned
