#include "cpu_backend/tuned/kernels/isa.h"
#include "cpu_backend/tuned/kernels/portable/vector_table.h"

namespace nnd::tuned {

const VectorKernels& VectorKernelsFor(Isa isa) {
  if (isa >= Isa::kAvx512) return Avx512VectorKernels();
  return isa == Isa::kAvx2 ? Avx2VectorKernels() : kVectorKernels;
}

}  // namespace nnd::tuned
