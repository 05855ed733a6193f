#include "cpu_backend/tuned/simd/kernel_table.h"

namespace nnd::tuned {

const VectorKernels& Avx2VectorKernels() { return kVectorKernels; }

}  // namespace nnd::tuned
