#pragma once

#include "core/ops/op_context.h"

namespace nnd {

/// For MEAN and REDUCE_*: the shape of input 0, with 1 for each axis that is reduced.
Result<Shape> ParseReducedShape(const OpContext& op);

}  // namespace nnd
