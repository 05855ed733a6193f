// Operations that only pick elements at even strides, described once for every kernel.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/ops/op_context.h"
#include "nnd/op_params.h"

namespace nnd {

/// In elements, for each axis.
using AxisStrides = std::array<int64_t, kMaxRank>;

/// All 0 for an empty shape, so that multiples of them cannot overflow.
AxisStrides DenseStrides(const Shape& shape);

/// The strides with which a tensor of `shape` is read when it is broadcast to `rank` axes.
AxisStrides BroadcastStrides(const Shape& shape, size_t rank);

/// Where the elements of an output lie in an input, in elements.
struct View {
  struct Loop {
    int64_t count = 1;
    int64_t stride = 0;
  };
  /// An axis of the output, as nested loops over the input, outermost first.
  using Axis = std::vector<Loop>;

  int64_t offset = 0;
  std::vector<Axis> axes;

  /// The output's. Fails if it is past the limits.
  Result<Shape> shape() const;
};

/// Of SLICE, STRIDED_SLICE, SLICE_AXES or REVERSE.
Result<std::vector<AxisRange>> ParseSliceRanges(const OpContext& op);
Result<View> ParseSlice(const OpContext& op);

/// Of TRANSPOSE, TILE, BROADCAST_TO, CHANNEL_SHUFFLE, SPACE_TO_DEPTH, DEPTH_TO_SPACE or
/// BATCH_TO_SPACE_ND; or of SPACE_TO_BATCH_ND, where it views the padded input.
Result<View> ParseRearrangement(const OpContext& op);

}  // namespace nnd
