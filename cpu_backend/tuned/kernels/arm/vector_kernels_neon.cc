#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/portable/vector_table.h"

namespace nnd::tuned {

constexpr VectorKernels kNeonVectors = kVectorKernels;

}  // namespace nnd::tuned
