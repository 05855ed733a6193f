#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"

namespace nnd::tuned::gemm {

constexpr IntegerKernels kI8mmIntegers{.arithmetic = Arithmetic::kQuads,
                                       .multiply = Multiply<Arithmetic::kQuads>,
                                       .input_flip = kInputFlip,
                                       .word_multiple = 2,
                                       .arrange = PairWords};

}  // namespace nnd::tuned::gemm
