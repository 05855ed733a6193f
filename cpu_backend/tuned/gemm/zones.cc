#include "cpu_backend/tuned/gemm/zones.h"

#include <algorithm>

namespace nnd::tuned::gemm {
namespace {

/// Multiplies `share` by that of the taps inside, and gives none if some window has none.
std::vector<Zone> CutAxis(const WindowAxis& axis, int64_t input_size, int64_t output_size,
                          double& share) {
  std::vector<Zone> zones;
  int64_t inside = 0;
  for (int64_t at = 0; at < output_size; ++at) {
    const auto taps_before = [&](int64_t limit) {
      return std::clamp<int64_t>((limit - axis.position(at, 0) + axis.dilation - 1) / axis.dilation,
                                 0, axis.size);
    };
    const Zone zone{at, at + 1, taps_before(0), taps_before(input_size)};
    if (zone.first_tap == zone.end_tap) return {};
    inside += zone.end_tap - zone.first_tap;
    if (at > 0 && zone.first_tap == zones.back().first_tap &&
        zone.end_tap == zones.back().end_tap) {
      zones.back().end = zone.end;
    } else {
      zones.push_back(zone);
    }
  }
  share *= static_cast<double>(inside) / static_cast<double>(output_size * axis.size);
  return zones;
}

}  // namespace

Zones Zones::For(const Window& window, const ImageDims& input, const ImageDims& output) {
  constexpr int64_t kMaxSide = 4096;  // Bounds the time to find them.
  constexpr double kMaxShare = 0.85;
  if (window.x.dilation == 1 || window.x.size == 1 ||
      std::max(window.y.size, window.x.size) > kMaxSize ||
      std::max(output.height, output.width) > kMaxSide) {
    return {};
  }
  Zones zones;
  zones.rows = CutAxis(window.y, input.height, output.height, zones.share);
  zones.columns = CutAxis(window.x, input.width, output.width, zones.share);
  return zones.rows.empty() || zones.columns.empty() || zones.share > kMaxShare ? Zones() : zones;
}

}  // namespace nnd::tuned::gemm
