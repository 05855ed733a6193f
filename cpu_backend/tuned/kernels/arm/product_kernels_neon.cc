#include "cpu_backend/tuned/kernels/arm/depthwise.h"
#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/portable/product_table.h"

namespace nnd::tuned::gemm {

constexpr Kernels kNeonProducts = [] {
  Kernels kernels = kKernels;
  kernels.multiply_grid = MultiplyGridOnNeon;
  return kernels;
}();
constexpr IntegerKernels kNeonIntegers{.arithmetic = Arithmetic::kPairs,
                                       .multiply = Multiply<Arithmetic::kPairs>,
                                       .arrange = SeparatePairs};

}  // namespace nnd::tuned::gemm
