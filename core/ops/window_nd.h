// Convolution and pooling over any number of spatial axes, for what NNAPI's 2-D operations cannot
// say. Tensors are channels first: [batch, channels, spatial...]. `strides` and `dilations` have
// one entry per spatial axis, and `pads` all begins, then all ends.
//
// CONV_ND(x, weights [out, in / groups, kernel...], bias?, strides, dilations, pads,
//         INT32 WindowPadding, INT32 groups): float, or int32 that wraps.
// TRANSPOSE_CONV_ND(x, weights [in, out / groups, kernel...], bias?, strides, dilations, pads,
//         INT32 WindowPadding, INT32 groups, output_padding, spatial_output_shape?)
// POOL_ND(x, kernel, BOOL ceil_mode, strides, dilations, pads, INT32 WindowPadding, INT32 PoolKind)
//   Maxima may have a second output: their int64 positions in the flattened `x`.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ops/op_context.h"

namespace nnd {

/// With "same", `pads` is ignored, and an odd amount puts the extra at the end (upper) or begin.
enum class WindowPadding : int32_t { kExplicit = 0, kSameUpper = 1, kSameLower = 2 };

enum class PoolKind : int32_t {
  kMax = 0,
  kMaxColumnMajor = 1,  ///< Positions count the first spatial axis fastest.
  kAverage = 2,
  kAverageWithPadding = 3,
  kSum = 4,
};

/// Tap `k` of window `w` lies at `w * stride + k * dilation - pad_begin`. Windows are the outputs
/// and taps lie in the input, except in a transposed convolution, where it is the reverse.
struct SpatialAxis {
  int64_t windows = 1;
  int64_t extent = 1;  ///< Of the tensor that the taps lie in.
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

struct WindowNdParams {
  std::vector<SpatialAxis> axes;
  int64_t groups = 1;
  PoolKind kind = PoolKind::kMax;
  std::vector<int64_t> output_dims;
};

/// Reads and checks any of the three operations. Requires: input shapes are known.
Result<WindowNdParams> ParseWindowNd(const OpContext& op);

}  // namespace nnd
