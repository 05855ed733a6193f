// A BlockProduct of many rows. The weights of two vectors of units are unpacked into a panel, with
// a lane for each unit, which all rows then meet. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/block_rounding.h"
#include "cpu_backend/tuned/kernels/portable/outer_products.h"

namespace nnd::tuned::gemm {
namespace {

/// Rounded values meet the weights a chunk at a time: 32 of them, or a block of 16.
template <int kWords>
struct InputChunk {
  uint32_t words[kWords];
  float scale;
  float sum;  // Of the real values.
};

/// Weights of 8 bits make two of these for each InputChunk: their low halves, then their high ones.
template <int kWords>
struct WeightChunk {
  Words nibbles[kWords][2];
  FloatPair scales;
  FloatPair offsets;  // What a weight of 0 stands for.
};

inline int64_t PanelRowBytes(const BlockProduct& p) {
  if (!p.rounds_input) return p.depth * 4;
  return p.block_size == 16 ? p.blocks * sizeof(InputChunk<4>)
                            : PaddedDepth(p) / 32 * sizeof(InputChunk<8>);
}

template <int kWords>
void StageChunks(const BlockProduct& p, const float* from, InputChunk<kWords>* chunks) {
  RoundBlocks(p, from, [&](int64_t k, Vector<int8_t, 16> bytes, float scale) {
    InputChunk<kWords>& chunk = chunks[k / (4 * kWords)];
    const int64_t word = k / 4 % kWords;
    // A word of weights gives its low halves, then its high ones.
    Store(p.bits == 8 ? bytes
                      : __builtin_shufflevector(bytes, bytes, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14,
                                                9, 11, 13, 15),
          chunk.words + word);
    const auto pairs = Bits<Vector<int16_t, 8> >(bytes);
    const auto sums = Bits<Vector<int32_t, 4> >(
        (Bits<Vector<int16_t, 8> >(Bits<Vector<uint16_t, 8> >(pairs) << 8) >> 8) + (pairs >> 8) +
        256);
    const int32_t total = Fold<int32_t, 4>(sums, [](auto a, auto b) { return a + b; });
    chunk.scale = scale;
    chunk.sum = (word == 0 ? 0 : chunk.sum) +
                scale * static_cast<float>((total & 0xffff) + (total >> 16) - 8 * 256);
  });
}

inline void StageForPanels(const BlockProduct& p, const float* from, std::byte* to) {
  if (!p.rounds_input) {
    __builtin_memcpy(to, from, p.depth * 4);
  } else if (p.block_size == 16) {
    StageChunks(p, from, reinterpret_cast<InputChunk<4>*>(to));
  } else {
    StageChunks(p, from, reinterpret_cast<InputChunk<8>*>(to));
  }
}

/// Calls `use(index, words)` for each of the first `count` words of the rows, with a lane for each.
/// The rows are those from `first` on, and the last stands in for any beyond it.
template <typename Use>
NND_INLINE void ForEachColumn(const void* rows, int64_t row_bytes, int64_t first, int64_t last,
                              int64_t count, const Use& use) {
  constexpr auto kAll = std::make_index_sequence<kLanes>();
  for (int64_t column = 0; column < count; column += kLanes) {
    Words square[kLanes];
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      const char* const from =
          static_cast<const char*>(rows) + Min(first + lane, last) * row_bytes + column * 4;
      __builtin_prefetch(from + 2 * kLanes * row_bytes);
      square[lane] = Load<Words>(from);
    }
#pragma GCC unroll 4
    for (int round = 1; round < kLanes; round *= 2) {
      Words zipped[kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes / 2; ++i) {
        zipped[2 * i] = Zip<0>(square[i], square[i + kLanes / 2], kAll);
        zipped[2 * i + 1] = Zip<1>(square[i], square[i + kLanes / 2], kAll);
      }
      __builtin_memcpy(square, zipped, sizeof square);
    }
    for (int64_t i = 0; i < Min<int64_t>(kLanes, count - column); ++i) use(column + i, square[i]);
  }
}

/// Of `block`, for a vector of units.
inline Floats ZeroPointsOf(const BlockProduct& p, int64_t unit, int64_t block) {
  Floats zeros = Splat(static_cast<float>(1 << (p.bits - 1)));
  if (p.byte_zero_points == nullptr && p.float_zero_points == nullptr) return zeros;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int64_t index = Min(unit + lane, p.units - 1) * p.blocks + block;
    zeros[lane] = p.byte_zero_points != nullptr ? static_cast<float>(p.byte_zero_points[index])
                                                : p.float_zero_points[index];
  }
  return zeros;
}

template <int kWords>
void UnpackNibbles(const BlockProduct& p, int64_t unit, int half, WeightChunk<kWords>* chunks) {
  const int64_t row_bytes = WeightRowBytes(p);
  const bool narrow = p.bits == 4;
  ForEachColumn(
      p.weights, row_bytes, unit, p.units - 1, row_bytes / 4, [&](uint64_t word, Words weights) {
        if (narrow) {
          chunks[2 * word / kWords].nibbles[2 * word % kWords][half] = LowNibbles(weights);
          chunks[2 * word / kWords].nibbles[2 * word % kWords + 1][half] = HighNibbles(weights);
        } else {
          chunks[word / kWords * 2].nibbles[word % kWords][half] = LowNibbles(weights);
          chunks[word / kWords * 2 + 1].nibbles[word % kWords][half] = HighNibbles(weights);
        }
      });
  const int64_t per_block = p.block_size / (4 * kWords) * (narrow ? 1 : 2);
  ForEachColumn(p.scales, p.blocks * 4, unit, p.units - 1, p.blocks,
                [&](int64_t block, Words words) {
                  const auto scales = Bits<Floats>(words);
                  const Floats offsets = -scales * ZeroPointsOf(p, unit, block);
                  for (int64_t i = 0; i < per_block; ++i) {
                    const bool high = !narrow && i % 2 == 1;
                    chunks[block * per_block + i].scales.half[half] = high ? scales * 16 : scales;
                    chunks[block * per_block + i].offsets.half[half] = high ? Floats{} : offsets;
                  }
                });
}

inline void UnpackFloats(const BlockProduct& p, int64_t unit, int half, FloatPair* panel) {
  const int64_t row_bytes = WeightRowBytes(p);
  const int64_t per_word = 32 / p.bits;
  const uint32_t mask = (1U << p.bits) - 1;
  // Each block's scales wait in its first place.
  ForEachColumn(p.scales, p.blocks * 4, unit, p.units - 1, p.blocks,
                [&](int64_t block, Words scales) {
                  panel[block * p.block_size].half[half] = Bits<Floats>(scales);
                });
  Floats scales{};
  Floats zeros{};
  ForEachColumn(
      p.weights, row_bytes, unit, p.units - 1, row_bytes / 4, [&](int64_t word, Words weights) {
        const int64_t k = word * per_word;
        if ((k & (p.block_size - 1)) == 0) {
          scales = panel[k].half[half];
          zeros = ZeroPointsOf(p, unit, k / p.block_size);
        }
        for (int64_t i = 0; i < per_word; ++i, weights >>= p.bits) {
          panel[k + i].half[half] = (ToFloats(Bits<Ints>(weights & mask)) - zeros) * scales;
        }
      });
}

inline void StorePanelRow(const BlockProduct& p, int64_t row, int64_t unit, const FloatPair& sums) {
  NND_UNROLL for (int half = 0; half < 2; ++half, unit += kLanes) {
    if (unit >= p.units) return;
    StoreUpTo(p.bias != nullptr ? sums.half[half] + Load(p.bias + unit) : sums.half[half],
              p.output + row * p.units + unit, p.units - unit);
  }
}

template <int kWords, int kRows>
void MultiplyChunks(const BlockProduct& p, int64_t unit, const WeightChunk<kWords>* chunks,
                    int64_t row) {
  const int planes_shift = p.bits == 8 ? 1 : 0;
  const int64_t count = PaddedDepth(p) / (4 * kWords) << planes_shift;
  const int64_t stride = p.staged_row_bytes;
  for (; row + kRows <= p.rows; row += kRows) {
    Floats totals[kRows][2];
    NND_UNROLL for (int r = 0; r < kRows; ++r) totals[r][0] = totals[r][1] = Floats{};
    for (int64_t index = 0; index < count; ++index) {
      const WeightChunk<kWords>& chunk = chunks[index];
      const std::byte* const first =
          p.staged + row * stride + (index >> planes_shift) * sizeof(InputChunk<kWords>);
      const auto input = [&](int r) NND_INLINE_LAMBDA {
        return reinterpret_cast<const InputChunk<kWords>*>(first + r * stride);
      };
      NibbleSums sums[kRows][2];
      NND_UNROLL for (int word = 0; word < kWords; ++word) {
        const Words nibbles[2] = {chunk.nibbles[word][0], chunk.nibbles[word][1]};
        NND_UNROLL for (int r = 0; r < kRows; ++r) {
          const Words bytes = Words{} + input(r)->words[word];
          NND_UNROLL for (int half = 0; half < 2; ++half) {
            // An initializer would keep the array out of registers.
            if (word == 0) sums[r][half].sums = decltype(NibbleSums::sums){};
            sums[r][half].Add(nibbles[half], bytes);
            Pin(sums[r][half]);
          }
        }
      }
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        NND_UNROLL for (int half = 0; half < 2; ++half) {
          Floats& total = totals[r][half];
          total = MultiplyAdd(ToFloats(sums[r][half].Total()),
                              chunk.scales.half[half] * input(r)->scale,
                              MultiplyAdd(chunk.offsets.half[half], Splat(input(r)->sum), total));
        }
      }
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r)
        StorePanelRow(p, row + r, unit, {{totals[r][0], totals[r][1]}});
  }
  if constexpr (kRows > 1) MultiplyChunks<kWords, 1>(p, unit, chunks, row);
}

template <int kWords>
NND_INLINE void MultiplyRoundedPanel(const BlockProduct& p, int64_t unit, std::byte* panel) {
  auto* const chunks = reinterpret_cast<WeightChunk<kWords>*>(panel);
  for (int half = 0; half < 2; ++half) UnpackNibbles(p, unit + half * kLanes, half, chunks);
  MultiplyChunks<kWords, 4>(p, unit, chunks, 0);
}

inline void MultiplyPanels(const BlockProduct& given, int64_t first, int64_t end,
                           std::byte* panel) {
  const BlockProduct p = given;  // So that no store can change it.
  for (int64_t unit = first; unit < end; unit += 2 * kLanes) {
    if (p.rounds_input) {
      p.block_size == 16 ? MultiplyRoundedPanel<4>(p, unit, panel)
                         : MultiplyRoundedPanel<8>(p, unit, panel);
      continue;
    }
    auto* const floats = reinterpret_cast<FloatPair*>(panel);
    for (int half = 0; half < 2; ++half) UnpackFloats(p, unit + half * kLanes, half, floats);
    SumOuterProducts(
        {reinterpret_cast<const float*>(p.staged), p.staged_row_bytes / 4, 1}, p.rows, floats,
        p.depth, [&](int64_t row, const FloatPair& sums) { StorePanelRow(p, row, unit, sums); });
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
