// See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/attention_kernel.h"
#include "cpu_backend/tuned/kernels/portable/block_panel_kernel.h"
#include "cpu_backend/tuned/kernels/portable/block_row_kernel.h"

namespace nnd::tuned::gemm {
namespace {

inline constexpr TransformerKernels kTransformerKernels{
    .lanes = kLanes,
    .staged_row_bytes =
        [](const BlockProduct& p) { return p.in_panels ? PanelRowBytes(p) : LoneRowBytes(p); },
    .stage_row =
        [](const BlockProduct& p, const float* from, std::byte* to) {
          p.in_panels ? StageForPanels(p, from, to) : StageLoneRow(p, from, to);
        },
    .multiply_blocks =
        [](const BlockProduct& p, int64_t first, int64_t end, std::byte* panel) {
          p.in_panels ? MultiplyPanels(p, first, end, panel) : MultiplyLoneRows(p, first, end);
        },
    .attend = Attend,
    .turn_halves = TurnHalves};

}  // namespace
}  // namespace nnd::tuned::gemm
