#include "cpu_backend/tuned/kernels/transformer_kernels.h"

#include "cpu_backend/tuned/kernels/portable/transformer_table.h"

namespace nnd::tuned::gemm {

const TransformerKernels& TransformerKernelsFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx2) return Avx2TransformerKernels();
  if (isa == Isa::kAvx512) return Avx512TransformerKernels();
  if (isa == Isa::kAvx512Vnni) return VnniTransformerKernels();
#endif
  return kTransformerKernels;
}

}  // namespace nnd::tuned::gemm
