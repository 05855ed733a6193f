// Each is defined by the file that is compiled for its instruction set.
#pragma once

#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {

extern const VectorKernels kNeonVectors;

namespace gemm {

extern const Kernels kNeonProducts;
extern const IntegerKernels kNeonIntegers;
extern const IntegerKernels kDotIntegers;
extern const IntegerKernels kI8mmIntegers;
extern const TransformerKernels kNeonTransformers;
extern const TransformerKernels kDotTransformers;

}  // namespace gemm
}  // namespace nnd::tuned
