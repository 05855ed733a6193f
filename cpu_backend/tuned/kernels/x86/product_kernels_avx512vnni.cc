#if defined(__x86_64__)
#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"

namespace nnd::tuned::gemm {

void MultiplyQuadsAvx512(const Product& product) { Multiply<Arithmetic::kQuads>(product); }

}  // namespace nnd::tuned::gemm
#endif
