// The inner loops of products on NEON, which multiply a vector of weights by one lane of a vector
// of input. See portable/vector.h for the rules of this file.
//
// Little cores issue in order, so the order here is the schedule: each instruction is a volatile
// statement, and each load comes a row of multiplications before its first use.
// tests/arm/throughput.py holds the loops to that.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector.h"
#include "cpu_backend/tuned/kernels/product_kernels.h"

namespace nnd::tuned::gemm {
namespace {

NND_INLINE Floats LoadNow(const std::byte* from, int64_t index) {
  Floats value;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(from), "r"(index));
  return value;
}
template <int kOffset>
NND_INLINE Floats LoadNow(const std::byte* from) {
  Floats value;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(from), "i"(kOffset));
  return value;
}

/// Calls `body.template operator()<i>()` for each i below kCount.
template <int kCount>
NND_INLINE void Unrolled(const auto& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) NND_INLINE_LAMBDA {
    (body.template operator()<kIndex>(), ...);
  }(std::make_integer_sequence<int, kCount>());
}

/// Adds runs of the windows, times rows of a panel, to the sums of a tile.
template <Arithmetic kArithmetic, int kRows, int kVectors>
struct RunAdder {
  static constexpr int kHeldRows = kRows;
  using Sums = Floats[kHeldRows][kVectors];

  /// Before the first run and after the last.
  NND_INLINE static void Reorder(Sums& /*sums*/) {}

  /// Reads one vector beyond the run, and one beyond its weights.
  NND_INLINE static void Add(Sums& sums, const std::byte* const* windows, int64_t at, int64_t end,
                             const std::byte*& row) {
    Floats inputs[kRows];
    if (const int64_t last = end - kVectorBytes; at <= last) {
      NND_UNROLL for (int r = 0; r < kRows; ++r) inputs[r] = LoadNow(windows[r], at);
      Floats weights[2] = {LoadNow<0>(row)};
      do {
        at += kVectorBytes;
        Unrolled<kLanes * kVectors>([&]<int kStep>() NND_INLINE_LAMBDA {
          weights[(kStep + 1) % 2] = LoadNow<(kStep + 1) * kVectorBytes>(row);
          AddColumn<kStep / kVectors>(sums, kStep % kVectors, weights[kStep % 2], inputs,
                                      [&](int r) NND_INLINE_LAMBDA {
                                        if (kStep == kLanes * kVectors - 1)
                                          inputs[r] = LoadNow(windows[r], at);
                                      });
        });
        row += kLanes * kVectors * kVectorBytes;
      } while (at <= last);
    }
    for (; at != end; at += kWordBytes, row += kVectors * kVectorBytes) {
      NND_UNROLL for (int r = 0; r < kRows; ++r) inputs[r] = LoadNow(windows[r], at);
      Unrolled<kVectors>([&]<int kVector>() NND_INLINE_LAMBDA {
        AddColumn<0>(sums, kVector, LoadNow<kVector * kVectorBytes>(row), inputs, [](int) {});
      });
    }
  }

 private:
  /// `used(row)` follows the last use of each row's input.
  template <int kWord>
  NND_INLINE static void AddColumn(Sums& sums, int vector, Floats weights,
                                   const Floats (&inputs)[kRows], const auto& used) {
    if constexpr (kArithmetic == Arithmetic::kPairs) {
      // Only the first 16 registers have lanes of shorts.
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                     : "+w"(sums[r][vector])
                     : "w"(weights), "x"(inputs[r]), "i"(2 * kWord));
      }
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      Floats& sum = sums[r][vector];
      if constexpr (kArithmetic == Arithmetic::kFloats) {
        asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                     : "+w"(sum)
                     : "w"(weights), "w"(inputs[r]), "i"(kWord));
      } else if constexpr (kArithmetic == Arithmetic::kPairs) {
        asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                     : "+w"(sum)
                     : "w"(weights), "x"(inputs[r]), "i"(2 * kWord + 1));
      } else {
        asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                     : "+w"(sum)
                     : "w"(weights), "w"(inputs[r]), "i"(kWord));
      }
      used(r);
    }
  }
};

/// IntegerKernels::arrange for kPairs: the first shorts of four columns, then the second ones.
inline void SeparatePairs(std::byte* rows, int64_t count, int64_t row_words) {
  for (std::byte* const end = rows + count * row_words * kWordBytes; rows != end;
       rows += kVectorBytes) {
    const auto pairs = Load<int16x8_t>(rows);
    Store(__builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 1, 3, 5, 7), rows);
  }
}

#if defined(__ARM_FEATURE_MATMUL_INT8)
NND_INLINE void AddSquare(Floats& sums, int8x16_t inputs, Floats weights) {
  asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(inputs), "w"(weights));
}

/// One instruction multiplies two words of two rows by those of two columns. So the sums of rows r
/// and r + 1 are held as two squares, and runs are whole pairs of words.
template <int kRows, int kVectors>
struct RunAdder<Arithmetic::kQuads, kRows, kVectors> {
  static constexpr int kHeldRows = kRows + kRows % 2;
  using Sums = Floats[kHeldRows][kVectors];

  NND_INLINE static void Reorder(Sums& sums) {
    NND_UNROLL for (int r = 0; r < kRows; r += 2) {
      NND_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats upper = sums[r][v];
        const Floats lower = sums[r + 1][v];
        sums[r][v] = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
        sums[r + 1][v] = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
      }
    }
  }

  NND_INLINE static void Add(Sums& sums, const std::byte* const* windows, int64_t at, int64_t end,
                             const std::byte*& row) {
    do {
      int8x16_t inputs[kHeldRows / 2];
      NND_UNROLL for (int r = 0; r < kRows; r += 2) {
        inputs[r / 2] = vcombine_s8(Load<int8x8_t>(windows[r] + at),
                                    Load<int8x8_t>(windows[Min(r + 1, kRows - 1)] + at));
      }
      Unrolled<2 * kVectors>([&]<int kStep>() NND_INLINE_LAMBDA {
        const Floats weights = LoadNow<kStep * kVectorBytes>(row);
        NND_UNROLL for (int r = 0; r < kRows; r += 2) {
          AddSquare(sums[r + kStep / kVectors][kStep % kVectors], inputs[r / 2], weights);
        }
      });
      row += 2 * kVectors * kVectorBytes;
      at += 2 * kWordBytes;
    } while (at != end);
  }
};

/// IntegerKernels::arrange for that: of each two rows, the first gets both words of the first two
/// columns of each vector, and the second those of the other two.
inline void PairWords(std::byte* rows, int64_t count, int64_t row_words) {
  const int64_t row_bytes = row_words * kWordBytes;
  for (; count > 0; count -= 2, rows += 2 * row_bytes) {
    for (std::byte* at = rows; at != rows + row_bytes; at += kVectorBytes) {
      const auto first = Load<Words>(at);
      const auto second = Load<Words>(at + row_bytes);
      Store(vzip1q_u32(first, second), at);
      Store(vzip2q_u32(first, second), at + row_bytes);
    }
  }
}
#endif

}  // namespace
}  // namespace nnd::tuned::gemm
