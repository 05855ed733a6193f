#include "cpu_backend/tuned/kernels/product_kernels.h"

#include "cpu_backend/tuned/kernels/portable/row_kernels.h"
#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"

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
      kernels.multiply_narrow_quads = nullptr;
      return kernels;
    }();
    return &kWithQuads;
  }
#endif
  return nullptr;
}

const Kernels& IntegerKernelsFor(Isa isa) {
  static constexpr Kernels kPortable{.lanes = kLanes,
                                     .max_panel_vectors = kMaxPanelVectors,
                                     .integers = Arithmetic::kPairs,
                                     .multiply_integers = Multiply<Arithmetic::kPairs>,
                                     .stage = Stage,
                                     .correct_sums = CorrectSums};
  const Kernels* const own = KernelsFor(isa);
  return own != nullptr ? *own : kPortable;
}

}  // namespace nnd::tuned::gemm
