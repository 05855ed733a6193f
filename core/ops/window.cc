#include "core/ops/window.h"

#include <algorithm>

namespace nnd {
namespace {

void PadSame(int64_t image_size, WindowAxis& axis) {
  const int64_t last_start = (image_size - 1) / axis.stride * axis.stride;
  const int64_t total = std::max<int64_t>(last_start + axis.extent() - image_size, 0);
  axis.pad_before = total / 2;
  axis.pad_after = total - axis.pad_before;
}

Result<int64_t> CountPositions(int64_t image_size, const WindowAxis& axis, std::string_view side) {
  const int64_t padded = image_size + axis.pad_before + axis.pad_after;
  if (padded < axis.extent()) {
    return BadData("input 0 has a padded {} of {}, expected at least the window's {}", side, padded,
                   axis.extent());
  }
  return (padded - axis.extent()) / axis.stride + 1;
}

}  // namespace

Result<ImageDims> ParseImage(const OpContext& op, size_t index, size_t layout_index) {
  NND_TRY(op.ExpectRank(index, 4));
  bool nchw = false;
  if (layout_index < op.inputs().size()) {
    NND_ASSIGN(nchw, op.Bool(layout_index));
  }
  const Shape& shape = op.input(index).shape;
  if (shape.elements(1, 4) == 0) {
    return BadData("input {} has shape {}, but only its batch may be empty", index,
                   ToString(shape));
  }
  return nchw ? ImageDims{shape[0], shape[2], shape[3], shape[1], true}
              : ImageDims{shape[0], shape[1], shape[2], shape[3], false};
}

Status ParsePaddingAndStrides(const OpContext& op, size_t first, bool implicit,
                              const ImageDims& dims, Window& window) {
  const size_t strides = first + (implicit ? 1 : 4);
  NND_ASSIGN(window.x.stride, op.IntInRange(strides, 1, kMaxDim));
  NND_ASSIGN(window.y.stride, op.IntInRange(strides + 1, 1, kMaxDim));
  if (implicit) {
    NND_ASSIGN(const int64_t scheme, op.IntInRange(first, 1, 2));
    if (static_cast<PaddingScheme>(scheme) == PaddingScheme::kSame) {
      PadSame(dims.width, window.x);
      PadSame(dims.height, window.y);
    }
    return {};
  }
  for (int64_t* pad :
       {&window.x.pad_before, &window.x.pad_after, &window.y.pad_before, &window.y.pad_after}) {
    NND_ASSIGN(*pad, op.IntInRange(first++, 0, kMaxDim));
  }
  return {};
}

Result<ImageDims> SlideWindow(const ImageDims& input, const Window& window) {
  ImageDims output = input;
  NND_ASSIGN(output.height, CountPositions(input.height, window.y, "height"));
  NND_ASSIGN(output.width, CountPositions(input.width, window.x, "width"));
  return output;
}

}  // namespace nnd
