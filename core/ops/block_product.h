// BLOCK_FULLY_CONNECTED(x, weights, scales, zero_points?, bias?, INT32 bits, INT32 block_size,
//                       BOOL rounds_input)
//   float32 x [..., depth] times the transpose of weights that have a scale for each block of a
//   row, to [..., units]. `bits` is 4 or 8, and `block_size` a power of two from 16 to 65,536.
//   `weights` are plain uint8 [units, bytes]: whole blocks, two values to a byte with 4 bits, the
//   low half first. `scales` are float32 [units, blocks]; `zero_points` the same, or plain uint8,
//   and 2^(bits - 1) if omitted. With `rounds_input`, each block of x is first rounded to whole
//   127ths of its largest magnitude, halves to even.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

struct BlockProductParams {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t units = 0;
  int64_t bits = 0;
  int64_t block_size = 0;
  bool rounds_input = false;

  static bool IsBlockSize(int64_t size) {
    return size >= 16 && size <= 1 << 16 && (size & (size - 1)) == 0;
  }

  int64_t blocks() const { return (depth + block_size - 1) / block_size; }
  int64_t row_bytes() const { return blocks() * block_size * bits / 8; }
};

Result<BlockProductParams> ParseBlockProduct(const OpContext& op);

}  // namespace nnd
