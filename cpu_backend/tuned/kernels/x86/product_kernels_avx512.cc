#if defined(__x86_64__)
#include "cpu_backend/tuned/kernels/portable/product_table.h"

namespace nnd::tuned::gemm {

const Kernels& Avx512Kernels() { return kKernels; }

}  // namespace nnd::tuned::gemm
#endif
