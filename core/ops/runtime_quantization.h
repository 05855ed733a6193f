// Quantization whose parameters are tensors, so that they may be computed, per axis or per block.
// The operand types' own scales and zero points are ignored. Halves round to even.
//
// QUANTIZE_LINEAR(x, scale, zero_point?, INT32 axis, INT32 block_size)
// DEQUANTIZE_LINEAR(x, scale, zero_point?, INT32 axis, INT32 block_size)
//   Floats are float32; integers have 8 or 16 bits, or 32 when dequantizing. `scale` and
//   `zero_point` have one element; or one per index of `axis`; or, with a block size above 0, the
//   shape of `x` with `axis` divided by it, rounded up.
// DYNAMIC_QUANTIZE(x) to uint8 values, and the scale and zero point, of rank 0, that spread the
//   range of `x` and 0 over 0 to 255.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// Says which scale belongs to each element.
struct ScaleLayout {
  int64_t size = 1;   ///< Of the axis.
  int64_t inner = 1;  ///< The elements after it.
  int64_t block = 0;

  int64_t IndexFor(int64_t element) const {
    const int64_t along = element / inner % size;
    if (block == 0) return along;
    const int64_t blocks = (size + block - 1) / block;
    return (element / inner / size * blocks + along / block) * inner + element % inner;
  }
};

/// Reads and checks QUANTIZE_LINEAR or DEQUANTIZE_LINEAR. Requires: input shapes are known.
Result<ScaleLayout> ParseScaleLayout(const OpContext& op);

}  // namespace nnd
