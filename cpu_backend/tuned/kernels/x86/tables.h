// Each is defined by the file that is compiled for its instruction set.
#pragma once

#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {

extern const VectorKernels kAvx2Vectors;
extern const VectorKernels kAvx512Vectors;

namespace gemm {

extern const Kernels kAvx2Products;
extern const IntegerKernels kAvx2Integers;
extern const Kernels kAvx512Products;
extern const IntegerKernels kAvx512Integers;
extern const IntegerKernels kVnniIntegers;
extern const TransformerKernels kAvx2Transformers;
extern const TransformerKernels kAvx512Transformers;
extern const TransformerKernels kVnniTransformers;

}  // namespace gemm
}  // namespace nnd::tuned
