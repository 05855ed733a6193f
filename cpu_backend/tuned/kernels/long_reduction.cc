#include "cpu_backend/tuned/kernels/long_reduction.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace nnd::tuned {
namespace {

/// The channels of one part, and its taps.
constexpr int64_t kPartChannels = 64;
constexpr int64_t kPartTaps = 1 << 14;
/// For such a pixel, which is unlikely to be in the cache.
constexpr double kPartTapNs = 20;

/// One position of at most kPartChannels: reduces slabs of the window, and then their results.
Status ReduceInSlabs(const VectorKernels& kernels, const WindowReduction& window,
                     const std::byte* input, std::byte* output, Team& team) {
  constexpr int64_t kSlabsAtOnce = 32;
  const int64_t element_bytes = window.bytes ? 1 : sizeof(float);
  const int64_t width = std::min(window.columns, kPartTaps);
  const int64_t height = kPartTaps / width;
  const int64_t across = (window.columns + width - 1) / width;
  const int64_t slabs = (window.rows + height - 1) / height * across;
  WindowReduction plain = window;
  plain.params.scale = 1;
  plain.params.min = window.bytes ? 0 : -INFINITY;
  plain.params.max = window.bytes ? UINT8_MAX : INFINITY;
  plain.params.out_flip = plain.params.a_flip;

  // Slot 0 holds the first slab's result, and later the result so far.
  alignas(64) std::array<float, (1 + kSlabsAtOnce) * kPartChannels> storage{};
  auto* const slots = reinterpret_cast<std::byte*>(storage.data());
  for (int64_t first = 0; first < slabs; first += kSlabsAtOnce) {
    const int64_t count = std::min(kSlabsAtOnce, slabs - first);
    const int64_t held = first > 0 ? 1 : 0;
    team.For(count, kPartTaps * kPartTapNs, [&](int64_t begin, int64_t end, int) {
      for (int64_t at = begin; at < end; ++at) {
        const int64_t y = (first + at) / across * height;
        const int64_t x = (first + at) % across * width;
        WindowReduction slab = plain;
        slab.rows = std::min(height, window.rows - y);
        slab.columns = std::min(width, window.columns - x);
        kernels.reduce_window(
            slab, input + (y * window.row_stride + x * window.column_stride) * element_bytes,
            slots + (held + at) * kPartChannels * element_bytes);
      }
    });
    NND_TRY(team.Checkpoint());
    const bool last = first + count == slabs;
    WindowReduction merge = last ? window : plain;
    merge.rows = 1;
    merge.columns = held + count;
    merge.column_stride = kPartChannels;
    kernels.reduce_window(merge, slots, last ? output : slots);
  }
  return {};
}

}  // namespace

Status ReduceInParts(const VectorKernels& kernels, const WindowReduction& window,
                     const std::byte* input, std::byte* output, Team& team) {
  const int64_t element_bytes = window.bytes ? 1 : sizeof(float);
  const int64_t blocks = (window.channels + kPartChannels - 1) / kPartChannels;
  const int64_t taps = window.rows * window.columns;
  const auto visit = [&](int64_t item, const auto& reduce) {
    const int64_t position = item / blocks;
    const int64_t channel = item % blocks * kPartChannels;
    WindowReduction part = window;
    part.positions = 1;
    part.channels = std::min(kPartChannels, window.channels - channel);
    return reduce(part, input + (position * window.input_step + channel) * element_bytes,
                  output + (position * window.output_step + channel) * element_bytes);
  };
  // A sum of bytes is rounded as it is stored, so it cannot be divided. It has under 2^23 taps.
  if (taps <= 4 * kPartTaps || (window.bytes && window.combiner == Combiner::kSum)) {
    team.For(window.positions * blocks, static_cast<double>(taps) * kPartTapNs,
             [&](int64_t begin, int64_t end, int) {
               for (int64_t item = begin; item < end; ++item) visit(item, kernels.reduce_window);
             });
    return team.Checkpoint();
  }
  const auto in_slabs = [&](const WindowReduction& part, const std::byte* from, std::byte* to) {
    return ReduceInSlabs(kernels, part, from, to, team);
  };
  for (int64_t item = 0; item < window.positions * blocks; ++item) NND_TRY(visit(item, in_slabs));
  return {};
}

}  // namespace nnd::tuned
