// With a wide dilation, most taps of most windows lie in the padding. An image is then cut into
// zones whose windows have the same taps inside it.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ops/window.h"

namespace nnd::tuned::gemm {

/// Along one axis: outputs [begin, end) read the input with taps [first_tap, end_tap).
struct Zone {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t first_tap = 0;
  int64_t end_tap = 0;
};

struct Zones {
  static constexpr int64_t kMaxSize = 7;  ///< Of a window, along each axis.

  /// Empty unless they save enough to pay for shorter products.
  static Zones For(const Window& window, const ImageDims& input, const ImageDims& output);

  bool empty() const { return rows.empty(); }

  std::vector<Zone> rows;
  std::vector<Zone> columns;
  double share = 1;  ///< Of all the taps of all windows.
};

}  // namespace nnd::tuned::gemm
