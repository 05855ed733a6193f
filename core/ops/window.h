// Images, and the windows that convolutions and pools slide over them.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// The dimensions of a dense tensor of rank 4, in either layout.
struct ImageDims {
  int64_t batches = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool nchw = false;

  Shape shape() const {
    return nchw ? Shape{batches, channels, height, width} : Shape{batches, height, width, channels};
  }
  /// The distance in elements between the channels of a pixel.
  int64_t channel_stride() const { return nchw ? height * width : 1; }
  int64_t offset(int64_t batch, int64_t y, int64_t x, int64_t channel = 0) const {
    return nchw ? ((batch * channels + channel) * height + y) * width + x
                : ((batch * height + y) * width + x) * channels + channel;
  }
};

/// Reads the shape of input `index`, in the layout that BOOL input `layout_index` gives: NHWC if
/// the operation has fewer inputs. Only the batch dimension may be 0.
Result<ImageDims> ParseImage(const OpContext& op, size_t index, size_t layout_index);

/// A window along one axis. Implicit padding has been made explicit.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t extent() const { return (size - 1) * dilation + 1; }
  /// The input position of tap `tap` for output position `at`. It may be in the padding.
  int64_t position(int64_t at, int64_t tap) const {
    return at * stride - pad_before + tap * dilation;
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;
};

/// NNAPI's PaddingCode.
enum class PaddingScheme : int32_t { kSame = 1, kValid = 2 };

/// Reads padding from input `first` on, then the two strides, into a window whose sizes and
/// dilations are set. Padding is a PaddingScheme for an image of `dims` if `implicit`, and
/// otherwise left, right, top and bottom.
Status ParsePaddingAndStrides(const OpContext& op, size_t first, bool implicit,
                              const ImageDims& dims, Window& window);

/// `input` with the height and width that sliding `window` over it gives.
Result<ImageDims> SlideWindow(const ImageDims& input, const Window& window);

}  // namespace nnd
