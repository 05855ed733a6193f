// The table of the instruction set that the including file is compiled for.
#pragma once

#include "cpu_backend/tuned/simd/copy_kernels.h"
#include "cpu_backend/tuned/simd/image_kernels.h"
#include "cpu_backend/tuned/simd/recurrent_kernels.h"
#include "cpu_backend/tuned/simd/span_kernels.h"

namespace nnd::tuned {

const VectorKernels& Avx2VectorKernels();
const VectorKernels& Avx512VectorKernels();

namespace {

inline constexpr VectorKernels kVectorKernels{
    .lanes = kLanes,
    .span = FindSpanKernel,
    .reduce_window = ReduceWindow,
    .copy_plane = FindPlaneKernel,
    .blend_pixels = BlendPixels,
    .blend_rows = BlendRows,
    .blend_rows_to_bytes = BlendRowsToBytes,
    .find_largest_bytes = FindLargestBytes,
    .multiply_gates = MultiplyGates,
    .update_lstm = UpdateLstm,
    .update_gru = UpdateGru,
};

}  // namespace
}  // namespace nnd::tuned
