// The table of the instruction set that the including file is compiled for.
#pragma once

#include "cpu_backend/tuned/simd/byte_product.h"
#include "cpu_backend/tuned/simd/copy_kernels.h"
#include "cpu_backend/tuned/simd/fourier_kernels.h"
#include "cpu_backend/tuned/simd/image_kernels.h"
#include "cpu_backend/tuned/simd/recurrent_kernels.h"
#include "cpu_backend/tuned/simd/span_kernels.h"

namespace nnd::tuned {

const VectorKernels& Avx2VectorKernels();
const VectorKernels& Avx512VectorKernels();
/// All that VNNI changes.
void MultiplyBytesWithVnni(const ByteProduct& product, int64_t panel);

namespace {

inline constexpr VectorKernels kVectorKernels{
    .lanes = kLanes,
    .panel_columns = kPanelColumns,
    .span = FindSpanKernel,
    .reduce_window = ReduceWindow,
    .copy_plane = FindPlaneKernel,
    .blend_pixels = BlendPixels,
    .blend_rows = BlendRows,
    .blend_rows_to_bytes = BlendRowsToBytes,
    .find_largest_bytes = FindLargestBytes,
    .find_largest_floats = FindLargestFloats,
    .update_cells = UpdateCells,
    .multiply_bytes = MultiplyBytes,
    .fourier_pass = RunFourierPass,
};

}  // namespace
}  // namespace nnd::tuned
