// The table of the instruction set that the including file is compiled for, less its integers.
#pragma once

#include "cpu_backend/tuned/kernels/portable/depthwise_kernel.h"
#include "cpu_backend/tuned/kernels/portable/row_kernels.h"
#include "cpu_backend/tuned/kernels/portable/thin_kernel.h"
#include "cpu_backend/tuned/kernels/portable/winograd_kernels.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr Kernels kKernels{
    .lanes = kLanes,
    .max_panel_vectors = kMaxPanelVectors,
    .multiply_floats = Multiply<Arithmetic::kFloats>,
    .multiply_lanes = Multiply<Arithmetic::kLanes>,
    .multiply_grid = MultiplyGrid,
    .stage = Stage,
    .sum_windows = SumWindows,
    .sum_bytes = SumAllBytes,
    .correct_sums = CorrectSums,
    .multiply_thin = MultiplyThin,
    .winograd2 = {TransformFilter<2>, TransformInput<2>, MeasurePixels<2>, TransformOutput<2>},
    .winograd4 = {TransformFilter<4>, TransformInput<4>, MeasurePixels<4>, TransformOutput<4>},
};

}  // namespace
}  // namespace nnd::tuned::gemm
