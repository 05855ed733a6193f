#pragma once

#include <cmath>

#include "core/ops/op_context.h"

namespace nnd {

/// Reads a float input that must be finite and above 0.
inline Result<float> PositiveFloat(const OpContext& op, size_t index) {
  NND_ASSIGN(const float value, op.Float(index));
  if (std::isfinite(value) && value > 0) return value;
  return BadData("input {} is {}, expected above 0", index, value);
}

/// Reads a float input that must be at least 0.
inline Result<float> NonNegativeFloat(const OpContext& op, size_t index) {
  NND_ASSIGN(const float value, op.Float(index));
  if (value >= 0) return value;
  return BadData("input {} is {}, expected at least 0", index, value);
}

}  // namespace nnd
