#include "cpu_backend/tuned/weights/panels.h"

#include <unistd.h>

#include <algorithm>

#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned::gemm {

int64_t CoreCacheBytes() {
  static const int64_t kBytes =
      sysconf(_SC_LEVEL2_CACHE_SIZE) > 0
          ? std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20)
          : 512 << 10;  // As on Arm, where the C library cannot tell.
  return kBytes;
}

PanelSet::PanelSet(const Kernels& kernels, int64_t groups, int64_t columns, int64_t rows,
                   int64_t depth, int64_t max_vectors) {
  // The cache holds a panel, the next one, and the input.
  const int64_t fitting = CoreCacheBytes() / 3 / (depth * kernels.lanes * kWordBytes);
  const int64_t vectors = DivideUp(columns, kernels.lanes);
  const int64_t count = DivideUp(
      vectors, std::min({std::max<int64_t>(fitting, 2), kernels.max_panel_vectors, max_vectors}));
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = vectors * i / count * kernels.lanes;
      const int64_t end = vectors * (i + 1) / count * kernels.lanes;
      panels.push_back(
          {group * columns + begin, std::min(end, columns) - begin, end - begin, size_bytes});
      size_bytes += rows * (end - begin) * kWordBytes;
      widest_row_words = std::max(widest_row_words, end - begin);
    }
  }
}

void CopyWords(Isa isa, const void* from, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride, void* to, int64_t row_words) {
  const Plane plane{rows, columns, row_stride, column_stride, row_words, 1};
  VectorKernelsFor(isa).copy_plane(plane, kWordBytes)(plane, static_cast<const std::byte*>(from),
                                                      static_cast<std::byte*>(to));
}

}  // namespace nnd::tuned::gemm
