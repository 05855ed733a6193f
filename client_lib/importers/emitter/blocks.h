// Weights that have a scale for each block of a row, kept as narrow as their values are.
#pragma once

#include <optional>

#include "client_lib/importers/emitter/algebra.h"

namespace nnd::emit {

/// The operands of BLOCK_FULLY_CONNECTED that describe its weights.
struct BlockWeights {
  /// Nothing, unless `matrix` dequantizes a constant in blocks along `depth_axis` that the
  /// operation takes.
  static std::optional<BlockWeights> Of(Value matrix, int64_t depth_axis);

  /// `x` [..., depth] times the weights, as [..., units]. `bias` may be omitted.
  Value Multiply(Value x, Value bias, bool rounds_input) const;

  Value bytes;
  Value scales;
  Value zero_points;
  int64_t bits = 0;
  int64_t block_size = 0;
  int64_t depth = 0;
};

/// As floats, the values of `bits` bits in each of the `bytes`, the low ones first, along the last
/// axis.
Value Unpacked(Value bytes, int64_t bits);

}  // namespace nnd::emit
