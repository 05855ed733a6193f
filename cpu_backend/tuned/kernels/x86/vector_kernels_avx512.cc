#include "cpu_backend/tuned/kernels/portable/vector_table.h"

namespace nnd::tuned {

const VectorKernels& Avx512VectorKernels() { return kVectorKernels; }

}  // namespace nnd::tuned
