// The table of the instruction set that the including file is compiled for.
#pragma once

#include "cpu_backend/tuned/kernels/portable/copy_kernels.h"
#include "cpu_backend/tuned/kernels/portable/fourier_kernels.h"
#include "cpu_backend/tuned/kernels/portable/image_kernels.h"
#include "cpu_backend/tuned/kernels/portable/recurrent_kernels.h"
#include "cpu_backend/tuned/kernels/portable/span_kernels.h"
#include "cpu_backend/tuned/kernels/x86/byte_product.h"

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
