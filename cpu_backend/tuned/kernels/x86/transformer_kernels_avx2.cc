#if defined(__x86_64__)
#include "cpu_backend/tuned/kernels/portable/transformer_table.h"

namespace nnd::tuned::gemm {

const TransformerKernels& Avx2TransformerKernels() { return kTransformerKernels; }

}  // namespace nnd::tuned::gemm
#endif
