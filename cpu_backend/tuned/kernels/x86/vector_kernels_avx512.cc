#include "cpu_backend/tuned/kernels/portable/vector_table.h"
#include "cpu_backend/tuned/kernels/x86/tables.h"

namespace nnd::tuned {

constexpr VectorKernels kAvx512Vectors = kVectorKernels;

}  // namespace nnd::tuned
