// Our own kernels for convolutions and matrix products. They exist for x86-64 with AVX2
// or more, and for 64-bit Arm; elsewhere these take nothing.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

bool GemmTakes(const Convolution& convolution, Isa isa);
/// Whether `node`, a ConvolutionBlock, is faster than its last layer and the rest apart.
bool GemmGainsFromBlock(const Network& network, const Node& node, const Target& target);

/// For a Convolution or a ConvolutionBlock.
MadeKernel MakeGemmKernel(const KernelRequest& request);
/// Sums of this many products of bytes fit an int32.
inline constexpr int64_t kMaxByteDepth = 1 << 15;

/// The types and quantizations of a product's tensors.
struct ProductEncodings {
  const Operand& a;
  const Operand& b;
  const Operand& output;
};

/// For MAT_MUL and BATCH_MATMUL of two tensors that are both float32, or both 8-bit.
MadeKernel MakeMatMulKernel(const KernelRequest& request);
bool HasMatMul(const MatMulParams& params, const ProductEncodings& encodings, Isa isa);
/// The same for inputs 0 and 1 of a Frame. Null unless HasMatMul.
std::unique_ptr<PreparedKernel> MakeMatMul(const MatMulParams& params,
                                           const ProductEncodings& encodings, const Target& target);

}  // namespace nnd::tuned
