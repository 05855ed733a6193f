// SVDF: each filter projects the input to one number, and weighs its last `memory` of those. A unit
// is the sum of `rank` filters.
#pragma once

#include "core/ops/recurrent.h"

namespace nnd {

struct SvdfParams {
  int64_t batches = 0;
  int64_t units = 0;
  int64_t rank = 0;
  int64_t memory = 0;
  /// The state's length for one filter. It holds `memory` - 1 values, oldest first, and may have
  /// one more place, which is not read and is written as 0.
  int64_t state_stride = 0;
  RecurrentActivation activation{};
};

/// Requires: the operation is valid and its inputs' shapes are known.
Result<SvdfParams> ParseSvdf(const OpContext& op);

}  // namespace nnd
