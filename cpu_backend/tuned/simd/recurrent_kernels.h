// LSTM and GRU cells. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/simd/vector_kernels.h"
#include "cpu_backend/tuned/simd/vector_math.h"

namespace nnd::tuned {
namespace {

/// As many rows as leave registers for one set of weights.
inline constexpr int kGateRows = kLanes == 16 ? 4 : 2;

template <int kGates, int kRows>
void MultiplyGateTile(const GateProduct& p, int64_t block, int64_t row) {
  const int64_t column = block * kGates * kLanes;
  const float* weights = p.weights + column * p.depth;
  const float* const vectors = p.vectors + row * p.vector_stride;
  Floats sums[kRows * kGates];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kGates; ++i) {
    sums[i] =
        Load(p.initial + (row + i / kGates) * p.initial_stride + column + i % kGates * kLanes);
  }
  for (int64_t k = 0; k < p.depth; ++k, weights += kGates * kLanes) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kGates; ++i) {
      sums[i] += Load(weights + i % kGates * kLanes) * vectors[i / kGates * p.vector_stride + k];
    }
  }
  float* const out = p.sums + row * p.sum_stride + column;
  const int64_t stride = p.sum_stride;
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kGates; ++i) {
    Store(sums[i], out + i / kGates * stride + i % kGates * kLanes);
  }
}

template <int kGates>
void MultiplyGatesOf(const GateProduct& p) {
  for (int64_t block = 0; block < p.blocks; ++block) {
    int64_t row = 0;
    for (; row + kGateRows <= p.rows; row += kGateRows) {
      MultiplyGateTile<kGates, kGateRows>(p, block, row);
    }
    for (; row < p.rows; ++row) MultiplyGateTile<kGates, 1>(p, block, row);
  }
}

inline void MultiplyGates(const GateProduct& p) {
  p.gates == 3 ? MultiplyGatesOf<3>(p) : MultiplyGatesOf<4>(p);
}

inline void UpdateLstm(const float* sums, int64_t blocks, float cell_clip, float* cell,
                       float* hidden) {
  for (int64_t i = 0; i < blocks * kLanes; i += kLanes, sums += 4 * kLanes) {
    const Floats kept = Logistic(Load(sums + kLanes)) * Load(cell + i);
    const Floats added = Logistic(Load(sums)) * Tanh(Load(sums + 2 * kLanes));
    const Floats state = Clamp(kept + added, Splat(-cell_clip), Splat(cell_clip));
    Store(state, cell + i);
    Store(Logistic(Load(sums + 3 * kLanes)) * Tanh(state), hidden + i);
  }
}

inline void UpdateGru(const float* input_sums, const float* hidden_sums, int64_t blocks,
                      float* hidden) {
  for (int64_t i = 0; i < blocks * kLanes; i += kLanes) {
    const float* const x = input_sums + 3 * i;
    const float* const h = hidden_sums + 3 * i;
    const Floats update = Logistic(Load(x) + Load(h));
    const Floats reset = Logistic(Load(x + kLanes) + Load(h + kLanes));
    const Floats candidate = Tanh(Load(x + 2 * kLanes) + reset * Load(h + 2 * kLanes));
    Store(candidate + update * (Load(hidden + i) - candidate), hidden + i);
  }
}

}  // namespace
}  // namespace nnd::tuned
