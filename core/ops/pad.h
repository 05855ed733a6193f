#pragma once

#include <cstddef>

#include "core/ops/op_context.h"
#include "nnd/op_params.h"

namespace nnd {

/// Reads input `index`, of shape [`count`, 2], as the margins of that many axes from `first_axis`.
Result<Margins> ReadMargins(const OpContext& op, size_t index, size_t first_axis, size_t count);

/// Of PAD, PAD_V2, MIRROR_PAD or PAD_MODE.
Result<Margins> ParsePad(const OpContext& op);

/// Of SPACE_TO_BATCH_ND.
Result<Margins> ParseBlockMargins(const OpContext& op);

}  // namespace nnd
