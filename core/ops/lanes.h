#pragma once

#include <cstdint>

#include "core/ops/op_context.h"
#include "nnd/op_params.h"

namespace nnd {

/// The lanes of input 0 along the axis in input `axis_index`: the last, if there are fewer inputs.
inline Result<Lanes> ParseLanes(const OpContext& op, size_t axis_index) {
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  const Shape& shape = op.input(0).shape;
  if (axis_index >= op.inputs().size()) return Lanes::Along(shape, shape.rank() - 1);
  NND_ASSIGN(const size_t axis, op.Axis(axis_index, shape.rank()));
  return Lanes::Along(shape, axis);
}

}  // namespace nnd
