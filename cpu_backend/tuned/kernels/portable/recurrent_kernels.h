// LSTM and GRU cells. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector_math.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {
namespace {

/// As many rows as leave registers for one set of weights.
inline constexpr int kCellRows = kLanes == 16 ? 4 : 2;

/// Finishes the units from `unit` on of one row, given the products with its previous state.
template <int kGates>
NND_INLINE void FinishCells(const CellUpdate& u, int64_t row, int64_t unit,
                            const Floats* products) {
  const int64_t room = u.units - unit;
  // Lanes past the last unit would otherwise compute on anything, slow subnormal numbers included.
  const auto inside = LaneNumbers() < static_cast<int32_t>(room);
  const auto load = [&](const float* values) { return inside ? Load(values + unit) : Floats{}; };
  const auto sum = [&](int gate) { return load(u.sums + row * u.sum_stride + gate * u.units); };
  const auto gate = [&](int index) { return Logistic(sum(index) + products[index]); };
  Floats hidden;
  if constexpr (kGates == 4) {
    float* const cell = u.cell + row * u.units;
    const Floats state = Clamp(gate(2) * load(cell) + gate(0) * Tanh(sum(3) + products[3]),
                               Splat(-u.cell_clip), Splat(u.cell_clip));
    StoreUpTo(state, cell + unit, room);
    hidden = gate(1) * Tanh(state);
  } else {
    const Floats candidate = Tanh(sum(2) + gate(1) * (products[2] + load(u.bias)));
    hidden = candidate + gate(0) * (load(u.previous + row * u.previous_stride) - candidate);
  }
  StoreUpTo(hidden, u.hidden + row * u.hidden_stride + unit, room);
}

template <int kGates, int kRows>
void UpdateCellTile(const CellUpdate& u, int64_t block, int64_t row) {
  const float* weights = u.weights + block * kGates * kLanes * u.units;
  const float* const previous = u.previous + row * u.previous_stride;
  Floats sums[kRows * kGates] = {};
  for (int64_t k = 0; k < u.units; ++k, weights += kGates * kLanes) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kGates; ++i) {
      sums[i] += Load(weights + i % kGates * kLanes) * previous[i / kGates * u.previous_stride + k];
    }
  }
  // A copy that is indexed by a variable, so that the sums themselves can stay in registers.
  Floats products[kRows * kGates];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kGates; ++i) products[i] = sums[i];
  for (int i = 0; i < kRows; ++i) {
    FinishCells<kGates>(u, row + i, block * kLanes, products + i * kGates);
  }
}

template <int kGates>
void UpdateCellsOf(const CellUpdate& u, int64_t first_block, int64_t end_block) {
  for (int64_t block = first_block; block < end_block; ++block) {
    int64_t row = 0;
    for (; row + kCellRows <= u.rows; row += kCellRows) {
      UpdateCellTile<kGates, kCellRows>(u, block, row);
    }
    for (; row < u.rows; ++row) UpdateCellTile<kGates, 1>(u, block, row);
  }
}

inline void UpdateCells(const CellUpdate& update, int64_t first_block, int64_t end_block) {
  (update.gates == 3 ? UpdateCellsOf<3> : UpdateCellsOf<4>)(update, first_block, end_block);
}

}  // namespace
}  // namespace nnd::tuned
