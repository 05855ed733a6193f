// What products of two float tensors and of two 8-bit ones share.
#pragma once

#include "cpu_backend/tuned/gemm/gemm.h"

namespace nnd::tuned::gemm {

/// Into how many bands to cut the rows of each left matrix.
int64_t CountMatMulBands(const MatMulParams& params, int64_t row_bytes, int64_t panels,
                         int threads);

/// MakeMatMul for 8-bit tensors, in exact sums. Requires: there are kernels for `target`.
std::unique_ptr<PreparedKernel> MakeByteMatMul(const MatMulParams& params,
                                               const ProductEncodings& encodings,
                                               const Target& target);

}  // namespace nnd::tuned::gemm
