#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"

namespace nnd::tuned::gemm {

constexpr IntegerKernels kDotIntegers{.arithmetic = Arithmetic::kQuads,
                                      .multiply = Multiply<Arithmetic::kQuads>,
                                      .input_flip = kInputFlip};

}  // namespace nnd::tuned::gemm
