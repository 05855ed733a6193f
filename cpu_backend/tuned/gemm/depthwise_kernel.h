// kLanes for 3x3 windows, where neighbouring pixels share most of their loads. See simd/vector.h
// for the rules of this file.
#pragma once

#include "cpu_backend/tuned/gemm/tile_kernel.h"

namespace nnd::tuned::gemm {
namespace {

/// Walks along kRows rows from `top` on, Grid::kMinColumns at a time.
template <int kStride, int kRows>
void SlideRows(const Product& product, const Grid& grid, int64_t top) {
  constexpr int kColumns = Grid::kMinColumns;
  // Copies, which no store can change.
  const Finish finish = *product.finish;
  const Grid g = grid;
  Product p = product;
  p.finish = &finish;
  const int64_t column_bytes = p.runs[1];
  const int64_t row_bytes = p.runs[3];
  Floats weights[3][3];
  NND_UNROLL for (int y = 0; y < 3; ++y) {
    NND_UNROLL for (int x = 0; x < 3; ++x) {
      weights[y][x] = Load(p.panel + (kPanelHeaderRows + y * 3 + x) * kVectorBytes);
    }
  }
  const std::byte* const input = p.input + g.first.window_bytes + top * kStride * row_bytes;
  for (int64_t next = 0; next < g.columns; next += kColumns) {
    const int64_t left = Min(next, g.columns - kColumns);
    Tile<Arithmetic::kLanes, kRows * kColumns, 1> tile;
    tile.Start(p, 0);
    const std::byte* row = input + left * kStride * column_bytes;
    NND_UNROLL for (int y = 0; y < (kRows - 1) * kStride + 3; ++y, row += row_bytes) {
      asm("" : "+r"(row));  // One pointer, rather than one for each load.
      NND_UNROLL for (int x = 0; x < (kColumns - 1) * kStride + 3; ++x) {
        Floats value = Load(row + x * column_bytes);
        asm("" : "+v"(value));  // One load, rather than one for each use.
        NND_UNROLL for (int i = 0; i < kRows * kColumns; ++i) {
          const int down = y - i / kColumns * kStride;
          const int across = x - i % kColumns * kStride;
          if (down >= 0 && down < 3 && across >= 0 && across < 3) {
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

template <int kStride>
void Slide(const Product& product, const Grid& grid) {
  int64_t top = 0;
  if constexpr (kMaxPanelVectors > 2) {
    for (; top + 4 <= grid.rows; top += 4) SlideRows<kStride, 4>(product, grid, top);
    if (top + 3 == grid.rows) return SlideRows<kStride, 3>(product, grid, top);
  }
  for (; top + 2 <= grid.rows; top += 2) SlideRows<kStride, 2>(product, grid, top);
  if (top < grid.rows) SlideRows<kStride, 1>(product, grid, top);
}

inline void MultiplyGrid(const Product& product, const Grid& grid) {
  (grid.stride == 1 ? Slide<1> : Slide<2>)(product, grid);
}

}  // namespace
}  // namespace nnd::tuned::gemm
