#include "cpu_backend/tuned/kernels/portable/product_table.h"
#include "cpu_backend/tuned/kernels/x86/tables.h"

namespace nnd::tuned::gemm {

constexpr Kernels kAvx512Products = kKernels;
constexpr IntegerKernels kAvx512Integers{
    .arithmetic = Arithmetic::kPairs,
    .multiply = Multiply<Arithmetic::kPairs>,
    .multiply_narrow_quads = Multiply<Arithmetic::kNarrowQuads>};

}  // namespace nnd::tuned::gemm
