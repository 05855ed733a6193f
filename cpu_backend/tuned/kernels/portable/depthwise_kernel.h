// kLanes for 3x3, 5x5 and 7x7 windows, where neighbouring pixels share most of their loads. See
// vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"

namespace nnd::tuned::gemm {
namespace {

/// Walks along kRows rows from `top` on, Grid::kMinColumns at a time.
template <int kSide, int kStride, int kRows>
void SlideRows(const Product& product, const Grid& grid, int64_t top) {
  constexpr int kColumns = Grid::kMinColumns;
  constexpr bool kHoldsWeights = kSide == 3;
  // Copies, which no store can change.
  const Finish finish = *product.finish;
  const Grid g = grid;
  Product p = product;
  p.finish = &finish;
  const int64_t column_bytes = p.runs[1];
  const int64_t row_bytes = p.runs[kSide];
  Floats weights[kSide][kSide];
  const auto load_weights = [&](int x) __attribute__((always_inline)) {
    NND_UNROLL for (int y = 0; y < kSide; ++y) {
      weights[y][x] = Load(p.panel + (kPanelHeaderRows + y * kSide + x) * kVectorBytes);
      if constexpr (!kHoldsWeights) KeepInRegister(weights[y][x]);
    }
  };
  if constexpr (kHoldsWeights) {
    NND_UNROLL for (int x = 0; x < kSide; ++x) load_weights(x);
  }
  const std::byte* const input = p.input + g.first.window_bytes + top * kStride * row_bytes;
  for (int64_t next = 0; next < g.columns; next += kColumns) {
    const int64_t left = Min(next, g.columns - kColumns);
    Tile<Arithmetic::kLanes, kRows * kColumns, 1> tile;
    tile.Start(p, 0);
    const std::byte* column = input + left * kStride * column_bytes;
    NND_UNROLL for (int x = 0; x < (kColumns - 1) * kStride + kSide; ++x, column += column_bytes) {
      asm("" : "+r"(column));  // One pointer, rather than one for each load.
      if (!kHoldsWeights && x < kSide) load_weights(x);
      NND_UNROLL for (int y = 0; y < (kRows - 1) * kStride + kSide; ++y) {
        Floats value = Load(column + y * row_bytes);
        KeepInRegister(value);  // One load, rather than one for each use.
        NND_UNROLL for (int i = 0; i < kRows * kColumns; ++i) {
          const int down = y - i / kColumns * kStride;
          const int across = x - i % kColumns * kStride;
          if (down >= 0 && down < kSide && across >= 0 && across < kSide) {
            tile.Add(i, 0, value, weights[down][across]);
          }
        }
      }
    }
    tile.Write(p, [&](int i) {
      return g.first.pixel + (top + i / kColumns) * g.row_step +
             (left + i % kColumns) * g.column_step;
    });
  }
}

template <int kSide, int kStride>
void Slide(const Product& product, const Grid& grid) {
  int64_t top = 0;
  if constexpr (kVectorRegisters == 32) {
    for (; top + 4 <= grid.rows; top += 4) SlideRows<kSide, kStride, 4>(product, grid, top);
    if constexpr (kSide < 7) {
      if (top + 3 == grid.rows) return SlideRows<kSide, kStride, 3>(product, grid, top);
    }
  }
  for (; top + 2 <= grid.rows; top += 2) SlideRows<kSide, kStride, 2>(product, grid, top);
  if (top < grid.rows) SlideRows<kSide, kStride, 1>(product, grid, top);
}

inline void MultiplyGrid(const Product& product, const Grid& grid) {
  if (product.run_count == 9) return (grid.stride == 1 ? Slide<3, 1> : Slide<3, 2>)(product, grid);
  if (product.run_count == 49) return Slide<7, 1>(product, grid);
  (grid.stride == 1 ? Slide<5, 1> : Slide<5, 2>)(product, grid);
}

}  // namespace
}  // namespace nnd::tuned::gemm
