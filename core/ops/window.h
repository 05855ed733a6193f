// Images, and the windows that convolutions and pools slide over them.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"
#include "nnd/op_params.h"

namespace nnd {

/// Reads the shape of input `index`, in the layout that BOOL input `layout_index` gives: NHWC if
/// the operation has fewer inputs. Only the batch dimension may be 0.
Result<ImageDims> ParseImage(const OpContext& op, size_t index, size_t layout_index);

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
