// 3x3 depthwise windows on NEON. A vector has only four channels, so whatever is not a
// multiplication weighs more than on x86. See portable/vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/depthwise_kernel.h"

namespace nnd::tuned::gemm {
namespace {

template <int kLane>
NND_INLINE void StoreLaneAndStep(Octets value, std::byte*& to, int64_t step) {
  asm volatile("st1 {%2.s}[%3], [%0], %4"
               : "+r"(to), "=m"(*reinterpret_cast<std::byte(*)[4]>(to))
               : "w"(value), "i"(kLane), "r"(step));
}

/// For a whole vector of channels and no residual. It gives floats, or with kBytes bytes.
template <int kStride, bool kBytes>
class Slider {
 public:
  [[gnu::noinline]] static void Run(const Product& p, const Grid& grid) {
    const Slider slider(p, grid);
    const std::byte* input = p.input + grid.first.window_bytes;
    std::byte* output = p.output + grid.first.pixel * p.output_pixel_bytes;
    const int64_t columns = grid.columns;
    int64_t rows = grid.rows;
    for (; rows >= 2; rows -= 2) {
      slider.Rows<2>(input, output, columns);
      input += 2 * kStride * slider.row_bytes_;
      output += 2 * slider.output_row_bytes_;
    }
    if (rows > 0) slider.Rows<1>(input, output, columns);
  }

 private:
  NND_INLINE Slider(const Product& p, const Grid& grid)
      : column_bytes_(p.runs[1]),
        row_bytes_(p.runs[3]),
        output_column_bytes_(grid.column_step * p.output_pixel_bytes),
        output_row_bytes_(grid.row_step * p.output_pixel_bytes),
        bias_(Load(p.panel)),
        scale_(Load(p.panel + kVectorBytes)) {
    NND_UNROLL for (int tap = 0; tap < 9; ++tap) {
      weights_[tap] = Load(p.panel + (kPanelHeaderRows + tap) * kVectorBytes);
    }
    const Finish& finish = *p.finish;
    if constexpr (kBytes) {
      // Bytes are made signed, whichever they are, and flipped back at the end.
      const int shift = finish.bounds.max > INT8_MAX ? 128 : 0;
      zero_ = vdupq_n_s16(static_cast<int16_t>(static_cast<int>(finish.zero) - shift));
      min_ = Bits<Floats>(
          vdupq_n_s8(static_cast<int8_t>(static_cast<int>(finish.bounds.min) - shift)));
      max_ = Bits<Floats>(
          vdupq_n_s8(static_cast<int8_t>(static_cast<int>(finish.bounds.max) - shift)));
      flip_ = vdupq_n_u8(shift);
    } else {
      min_ = Splat(finish.bounds.min);
      max_ = Splat(finish.bounds.max);
    }
  }

  template <int kRows>
  NND_INLINE void Rows(const std::byte* input, std::byte* output, int64_t columns) const {
    const std::byte* from[kStride * (kRows - 1) + 3];
    std::byte* to[kRows];
    NND_UNROLL for (const std::byte*& row : from) {
      row = input;
      asm("" : "+r"(row));  // Keeps one index for all rows.
      input += row_bytes_;
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r) to[r] = output + r * output_row_bytes_;
    int64_t at = 0;
    for (; columns >= 4; columns -= 4) Block<kRows, 4>(from, at, to);
    if (columns == 3) return Block<kRows, 3>(from, at, to);
    if (columns == 2) return Block<kRows, 2>(from, at, to);
    if (columns == 1) return Block<kRows, 1>(from, at, to);
  }

  template <int kRows, int kColumns>
  NND_INLINE void Block(const std::byte* const* from, int64_t& at, std::byte** to) const {
    Floats sums[kRows][kColumns];
    NND_UNROLL for (auto& row : sums) { NND_UNROLL for (Floats& sum : row) sum = bias_; }
    int64_t index = at;
    NND_UNROLL for (int x = 0; x < kStride * (kColumns - 1) + 3; ++x, index += column_bytes_) {
      asm("" : "+r"(index));
      if (x == kStride * kColumns) at = index;
      NND_UNROLL for (int y = 0; y < kStride * (kRows - 1) + 3; ++y) {
        Floats value = Load(from[y] + index);
        KeepInRegister(value);
        NND_UNROLL for (int i = 0; i < kRows * kColumns; ++i) {
          const int down = y - i / kColumns * kStride;
          const int across = x - i % kColumns * kStride;
          if (down < 0 || down > 2 || across < 0 || across > 2) continue;
          Floats& sum = sums[i / kColumns][i % kColumns];
          sum = MultiplyAdd(value, weights_[3 * down + across], sum);
        }
      }
    }
    NND_UNROLL for (int r = 0; r < kRows; ++r) Write(sums[r], to[r]);
  }

  template <int kColumns>
  NND_INLINE void Write(const Floats (&sums)[kColumns], std::byte*& to) const {
    if constexpr (kBytes) {
      const auto shorts = [&](int x) NND_INLINE_LAMBDA {
        const int16x4_t low = vqmovn_s32(vcvtnq_s32_f32(sums[Min(x, kColumns - 1)] * scale_));
        return vqaddq_s16(
            vqmovn_high_s32(low, vcvtnq_s32_f32(sums[Min(x + 1, kColumns - 1)] * scale_)), zero_);
      };
      const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(shorts(0)), shorts(kColumns > 2 ? 2 : 0));
      const Octets stored =
          Bits<Octets>(vminq_s8(vmaxq_s8(bytes, Bits<int8x16_t>(min_)), Bits<int8x16_t>(max_))) ^
          flip_;
      Unrolled<kColumns>([&]<int kColumn>() NND_INLINE_LAMBDA {
        StoreLaneAndStep<kColumn>(stored, to, output_column_bytes_);
      });
    } else {
      NND_UNROLL for (const Floats sum : sums) {
        Store(Clamp(sum, min_, max_), to);
        to += output_column_bytes_;
      }
    }
  }

  const int64_t column_bytes_;
  const int64_t row_bytes_;
  const int64_t output_column_bytes_;
  const int64_t output_row_bytes_;
  const Floats bias_;
  const Floats scale_;
  Floats weights_[9];
  Floats min_;  // With kBytes, these two are bytes.
  Floats max_;
  int16x8_t zero_{};
  Octets flip_{};
};

inline void MultiplyGridOnNeon(const Product& p, const Grid& grid) {
  if (p.run_count == 9 && p.columns == kLanes && p.residual == nullptr) {
    if (p.finish->element == Element::kWord) {
      return grid.stride == 1 ? Slider<1, false>::Run(p, grid) : Slider<2, false>::Run(p, grid);
    }
    if (p.finish->element == Element::kByte) {
      return grid.stride == 1 ? Slider<1, true>::Run(p, grid) : Slider<2, true>::Run(p, grid);
    }
  }
  MultiplyGrid(p, grid);
}

}  // namespace
}  // namespace nnd::tuned::gemm
