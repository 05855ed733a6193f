// DFT(x, length?, axis, BOOL inverse, BOOL one_sided): the discrete Fourier transform along `axis`.
// The last axis of `x` holds a real number (size 1) or a complex one (size 2). The signal is cut or
// padded with zeros to `length`. One-sided, the forward transform gives the first length / 2 + 1
// bins, and the inverse takes those and gives a real signal.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

struct DftParams {
  size_t axis = 0;
  int64_t length = 0;
  bool inverse = false;
  bool one_sided = false;
};

/// Requires: input shapes are known.
Result<DftParams> ParseDft(const OpContext& op);

}  // namespace nnd
