#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/portable/transformer_table.h"

namespace nnd::tuned::gemm {

constexpr TransformerKernels kNeonTransformers = kTransformerKernels;

}  // namespace nnd::tuned::gemm
