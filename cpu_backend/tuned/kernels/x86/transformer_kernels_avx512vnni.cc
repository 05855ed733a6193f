#include "cpu_backend/tuned/kernels/portable/transformer_table.h"
#include "cpu_backend/tuned/kernels/x86/tables.h"

namespace nnd::tuned::gemm {

constexpr TransformerKernels kVnniTransformers = kTransformerKernels;

}  // namespace nnd::tuned::gemm
