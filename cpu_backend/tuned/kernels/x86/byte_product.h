// The kernel of ByteProduct. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/vector_kernels.h"
#include "cpu_backend/tuned/kernels/x86/vector.h"

namespace nnd::tuned {
namespace {

inline constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
inline constexpr int kPanelColumns = kPanelVectors * kLanes;

/// Sums wrap on the way to a result that fits.
using Sums = Vector<uint32_t>;

/// Adds to each lane the products of its four unsigned bytes of `a` and signed bytes of `b`.
NND_INLINE Sums AddQuads(Sums sums, Sums a, Sums b) {
#if defined(__AVX512VNNI__)
  return Bits<Sums>(_mm512_dpbusd_epi32(Bits<__m512i>(sums), Bits<__m512i>(a), Bits<__m512i>(b)));
#else
  using Words = Vector<int16_t>;
  using UnsignedWords = Vector<uint16_t>;
  const auto pairs = [](UnsignedWords x, Words y) {
#if NND_VECTOR_BITS == 512
    return Bits<Sums>(_mm512_madd_epi16(Bits<__m512i>(x), Bits<__m512i>(y)));
#elif NND_VECTOR_BITS == 256
    return Bits<Sums>(_mm256_madd_epi16(Bits<__m256i>(x), Bits<__m256i>(y)));
#else
    // A byte times a byte fits a word.
    const auto products = Bits<Sums>(Bits<Words>(x) * y);
    return Bits<Sums>((Bits<Ints>(products << 16) >> 16) + (Bits<Ints>(products) >> 16));
#endif
  };
  return sums +
         pairs(Bits<UnsignedWords>(a) & 0xff, Bits<Words>(Bits<UnsignedWords>(b) << 8) >> 8) +
         pairs(Bits<UnsignedWords>(a) >> 8, Bits<Words>(b) >> 8);
#endif
}

inline void FinishByteRow(const ByteProduct& p, int64_t row, int64_t column, const Sums* sums) {
  const ByteRow terms = p.row_terms[row];
  for (int i = 0; i < kPanelVectors && column < p.columns; ++i, column += kLanes) {
    auto result = Bits<Ints>(
        sums[i] - Load<Sums>(p.column_sums + column) * static_cast<uint32_t>(terms.zero_point) -
        Load<Sums>(p.column_zero_points + column) * static_cast<uint32_t>(terms.sum));
    if (p.scales != nullptr) {
      const Floats real =
          ToFloats(result) * (Load(p.scales + column) * terms.scale) + Load(p.biases + column);
      result = Bits<Ints>(Clamp(real, Splat(p.min), Splat(p.max)));
    }
    StoreUpTo(result, static_cast<int32_t*>(p.output) + row * p.columns + column,
              p.columns - column);
  }
}

template <int kRows>
void MultiplyByteTile(const ByteProduct& p, int64_t panel, int64_t row) {
  const int8_t* weights = p.weights + panel * p.quads * 4 * kPanelColumns;
  const uint8_t* input = p.input + row * p.input_stride;
  const Sums flip = Sums{} + p.flip * 0x01010101U;
  Sums sums[kRows * kPanelVectors] = {};
  for (int64_t quad = 0; quad < p.quads; ++quad, input += 4, weights += 4 * kPanelColumns) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      const Sums bytes = Sums{} + Load<uint32_t>(input + i / kPanelVectors * p.input_stride);
      sums[i] =
          AddQuads(sums[i], bytes ^ flip, Load<Sums>(weights + i % kPanelVectors * kVectorBytes));
    }
  }
  // A copy whose address is taken, so that the sums themselves can stay in registers.
  Sums results[kRows * kPanelVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPanelVectors; ++i) results[i] = sums[i];
  for (int i = 0; i < kRows; ++i) {
    FinishByteRow(p, row + i, panel * kPanelColumns, results + i * kPanelVectors);
  }
}

inline void MultiplyBytes(const ByteProduct& product, int64_t panel) {
  constexpr int kRows = 4;
  int64_t row = 0;
  for (; row + kRows <= product.rows; row += kRows) MultiplyByteTile<kRows>(product, panel, row);
  for (; row < product.rows; ++row) MultiplyByteTile<1>(product, panel, row);
}

}  // namespace
}  // namespace nnd::tuned
