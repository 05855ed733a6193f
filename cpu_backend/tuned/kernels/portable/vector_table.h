// The table of the instruction set that the including file is compiled for.
#pragma once

#include "cpu_backend/tuned/kernels/portable/copy_kernels.h"
#include "cpu_backend/tuned/kernels/portable/fourier_kernels.h"
#include "cpu_backend/tuned/kernels/portable/image_kernels.h"
#include "cpu_backend/tuned/kernels/portable/recurrent_kernels.h"
#include "cpu_backend/tuned/kernels/portable/span_kernels.h"

namespace nnd::tuned {
namespace {

inline constexpr VectorKernels kVectorKernels{
    .lanes = kLanes,
    .span = FindSpanKernel,
    .from_halves = FromHalvesSpan,
    .to_halves = ToHalvesSpan,
    .reduce_window = ReduceWindow,
    .copy_plane = FindPlaneKernel,
    .blend_pixels = BlendPixels,
    .blend_rows = BlendRows,
    .blend_rows_to_bytes = BlendRowsToBytes,
    .find_largest_bytes = FindLargestBytes,
    .find_largest_floats = FindLargestFloats,
    .update_cells = UpdateCells,
    .fourier_pass = RunFourierPass,
};

}  // namespace
}  // namespace nnd::tuned
