#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// A tensor seen as [outer, size, inner]: `outer * inner` lanes of `size` elements each, which lie
/// `inner` apart.
struct Lanes {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  static Lanes Along(const Shape& shape, size_t axis) {
    return {shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
  }
  int64_t count() const { return outer * inner; }
  /// Where lane `lane` starts.
  int64_t offset(int64_t lane) const { return lane / inner * size * inner + lane % inner; }
};

/// The lanes of input 0 along the axis in input `axis_index`: the last, if there are fewer inputs.
inline Result<Lanes> ParseLanes(const OpContext& op, size_t axis_index) {
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  const Shape& shape = op.input(0).shape;
  if (axis_index >= op.inputs().size()) return Lanes::Along(shape, shape.rank() - 1);
  NND_ASSIGN(const size_t axis, op.Axis(axis_index, shape.rank()));
  return Lanes::Along(shape, axis);
}

}  // namespace nnd
