#include "cpu_backend/tuned/kernels/product_kernels.h"

namespace nnd::tuned::gemm {

const Kernels* KernelsFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx2) return &Avx2Kernels();
  if (isa == Isa::kAvx512) return &Avx512Kernels();
  if (isa == Isa::kAvx512Vnni) {
    static const Kernels kWithQuads = [] {
      Kernels kernels = Avx512Kernels();
      kernels.integers = Arithmetic::kQuads;
      kernels.multiply_integers = MultiplyQuadsAvx512;
      return kernels;
    }();
    return &kWithQuads;
  }
#endif
  return nullptr;
}

}  // namespace nnd::tuned::gemm
