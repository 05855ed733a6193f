// Weights in the order in which the kernels read them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu_backend/tuned/kernels/product_kernels.h"

namespace nnd::tuned::gemm {

constexpr int64_t DivideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// The size of the largest cache that a core has to itself.
int64_t CoreCacheBytes();

/// Rough times on one core, to choose between methods: of one vector's multiplication, and of
/// bringing in a byte from beyond the core's own caches.
inline constexpr double kVectorNs = 0.16;
inline constexpr double kFarByteNs = 0.035;

/// Some adjacent columns of a matrix, laid out as Product::panel.
struct Panel {
  int64_t first_column = 0;
  int64_t columns = 0;
  int64_t row_words = 0;  ///< `columns`, rounded up to whole vectors.
  int64_t offset_bytes = 0;
};

/// Divides each of `groups` runs of `columns` into panels of nearly equal width, that follow each
/// other in memory and have `rows` rows each. A panel's Product reads `depth` of them.
struct PanelSet {
  PanelSet() = default;
  PanelSet(const Kernels& kernels, int64_t groups, int64_t columns, int64_t rows, int64_t depth,
           int64_t max_vectors = INT64_MAX);

  std::vector<Panel> panels;
  int64_t size_bytes = 0;
  int64_t widest_row_words = 0;
};

/// Copies a matrix of words into rows that are `row_words` apart. Strides count words.
void CopyWords(Isa isa, const void* from, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride, void* to, int64_t row_words);

}  // namespace nnd::tuned::gemm
