#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"
#include "cpu_backend/tuned/kernels/x86/tables.h"

namespace nnd::tuned::gemm {

constexpr IntegerKernels kVnniIntegers{.arithmetic = Arithmetic::kQuads,
                                       .multiply = Multiply<Arithmetic::kQuads>};

}  // namespace nnd::tuned::gemm
