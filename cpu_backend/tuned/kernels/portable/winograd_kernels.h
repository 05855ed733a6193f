// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3). See vector.h for the rules of this
// file.
//
// They interpolate at 0, 1, -1 and infinity, or at 0, kNear, -kNear, kFar, -kFar and infinity.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

/// Points on both sides of 1 lose fewer bits than the usual 1 and 2.
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;
inline constexpr float kNear2 = kNear * kNear;
inline constexpr float kFar2 = kFar * kFar;

NND_INLINE void FilterLine(const Floats (&g)[3], Floats (&u)[4]) {
  u[0] = g[0];
  u[1] = (g[0] + g[2] + g[1]) * 0.5F;
  u[2] = (g[0] + g[2] - g[1]) * 0.5F;
  u[3] = g[2];
}
NND_INLINE void FilterLine(const Floats (&g)[3], Floats (&u)[6]) {
  constexpr float kNearWeight = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr float kFarWeight = 1 / (2 * kFar2 * (kFar2 - kNear2));
  u[0] = g[0] * (1 / (kNear2 * kFar2));
  u[1] = (g[0] + g[2] * kNear2 + g[1] * kNear) * kNearWeight;
  u[2] = (g[0] + g[2] * kNear2 - g[1] * kNear) * kNearWeight;
  u[3] = (g[0] + g[2] * kFar2 + g[1] * kFar) * kFarWeight;
  u[4] = (g[0] + g[2] * kFar2 - g[1] * kFar) * kFarWeight;
  u[5] = g[2];
}

NND_INLINE void InputLine(const Floats (&d)[4], Floats (&v)[4]) {
  v[0] = d[0] - d[2];
  v[1] = d[2] + d[1];
  v[2] = d[2] - d[1];
  v[3] = d[3] - d[1];
}
NND_INLINE void InputLine(const Floats (&d)[6], Floats (&v)[6]) {
  const Floats near_even = d[4] - d[2] * kFar2;
  const Floats near_odd = d[3] - d[1] * kFar2;
  const Floats far_even = d[4] - d[2] * kNear2;
  const Floats far_odd = d[3] - d[1] * kNear2;
  v[0] = near_even - (d[2] - d[0] * kFar2) * kNear2;
  v[1] = near_even + near_odd * kNear;
  v[2] = near_even - near_odd * kNear;
  v[3] = far_even + far_odd * kFar;
  v[4] = far_even - far_odd * kFar;
  v[5] = d[5] - d[3] * kFar2 - near_odd * kNear2;
}

NND_INLINE void OutputLine(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[1] - m[2] + m[3];
}
NND_INLINE void OutputLine(const Floats (&m)[6], Floats (&y)[4]) {
  const Floats near_even = m[1] + m[2];
  const Floats near_odd = m[1] - m[2];
  const Floats far_even = m[3] + m[4];
  const Floats far_odd = m[3] - m[4];
  y[0] = m[0] + near_even + far_even;
  y[1] = near_odd * kNear + far_odd * kFar;
  y[2] = near_even * kNear2 + far_even * kFar2;
  y[3] = m[5] + near_odd * (kNear2 * kNear) + far_odd * (kFar2 * kFar);
}

/// Applies `line` down the columns of a square of `read(y, x)`, then along the rows.
template <int kFrom, int kTo, typename Read, typename Line, typename Write>
NND_INLINE void TransformSquare(Read read, Line line, Write write) {
  Floats half[kTo][kFrom];
  NND_UNROLL for (int x = 0; x < kFrom; ++x) {
    Floats from[kFrom];
    Floats to[kTo];
    NND_UNROLL for (int y = 0; y < kFrom; ++y) from[y] = read(y, x);
    line(from, to);
    NND_UNROLL for (int y = 0; y < kTo; ++y) half[y][x] = to[y];
  }
  for (int y = 0; y < kTo; ++y) {
    Floats to[kTo];
    line(half[y], to);
    NND_UNROLL for (int x = 0; x < kTo; ++x) write(y, x, to[x]);
  }
}

template <int kSide>
void TransformFilter(const float* taps, int64_t count, float* planes, int64_t plane_floats) {
  constexpr int kSpan = kSide + 2;
  for (int64_t i = 0; i < count; i += kLanes) {
    TransformSquare<3, kSpan>(
        [&](int y, int x) { return Load(taps + (y * 3 + x) * count + i); },
        [](const auto& from, auto& to) { FilterLine(from, to); },
        [&](int y, int x, Floats u) { Store(u, planes + (y * kSpan + x) * plane_floats + i); });
  }
}

NND_INLINE float SumLanes(Floats values) {
  return Fold<float>(values, [](auto a, auto b) { return a + b; });
}

/// The lanes that are not `inside` hold another pixel's channels, or anything.
NND_INLINE Floats AddEnergy(Floats energy, Floats squares, Floats gains, Ints inside) {
  return MultiplyAdd(Bits<Floats>(Bits<Ints>(squares) & inside), gains, energy);
}

template <int kSide>
[[gnu::flatten]] PatchEnergy TransformInput(const float* const* pixels, int64_t channels,
                                            const float* gains, float* planes,
                                            int64_t plane_floats) {
  constexpr int kSpan = kSide + 2;
  // Every window holds one of the four pixels in the middle.
  constexpr int kMiddle = kSide / 2;
  Floats total{};
  Floats middle[4] = {};
  for (int64_t i = 0; i < channels; i += kLanes) {
    const Ints inside = LanesBelow(channels - i);
    Floats squares{};
    TransformSquare<kSpan, kSpan>(
        [&](int y, int x) {
          const Floats value = Load(pixels[y * kSpan + x] + i);
          squares = y == 0 ? value * value : MultiplyAdd(value, value, squares);
          if (y == kSpan - 1) total = AddEnergy(total, squares, Load(gains + i), inside);
          return value;
        },
        [](const auto& from, auto& to) { InputLine(from, to); },
        [&](int y, int x, Floats v) { Store(v, planes + (y * kSpan + x) * plane_floats + i); });
    NND_UNROLL for (int k = 0; k < 4; ++k) {
      const Floats value = Load(pixels[(kMiddle + k / 2) * kSpan + kMiddle + k % 2] + i);
      middle[k] = AddEnergy(middle[k], value * value, Load(gains + i), inside);
    }
  }
  // Those of the smaller square hold all four.
  if constexpr (kSide == 2) {
    return {SumLanes(total), SumLanes(middle[0] + middle[1] + middle[2] + middle[3])};
  }
  return {SumLanes(total), Min(Min(SumLanes(middle[0]), SumLanes(middle[1])),
                               Min(SumLanes(middle[2]), SumLanes(middle[3])))};
}

template <int kSide>
void MeasurePixels(const float* const* pixels, int64_t channels, const float* gains,
                   float* energies) {
  constexpr int kPixels = (kSide + 2) * (kSide + 2);
  for (int first = 0; first < kPixels; first += kLanes) {
    Floats parts[kLanes] = {};
    for (int64_t i = 0; i < channels; i += kLanes) {
      const Ints inside = LanesBelow(channels - i);
      for (int k = 0; k < Min(kLanes, kPixels - first); ++k) {
        const Floats value = Load(pixels[first + k] + i);
        parts[k] = AddEnergy(parts[k], value * value, Load(gains + i), inside);
      }
    }
    Store(FoldEach(parts, [](Floats a, Floats b) { return a + b; }), energies + first);
  }
}

template <int kSide>
[[gnu::flatten]] void TransformOutput(const float* planes, int64_t plane_floats,
                                      const Product& product, int64_t height, int64_t width,
                                      int64_t row_pixels) {
  constexpr int kSpan = kSide + 2;
  const Product p = product;
  const Finish finish = *p.finish;
  for (int64_t i = 0; i < p.columns; i += kLanes) {
    const int64_t offset = i * kWordBytes;
    const Floats bias = Load(p.panel + offset);
    const Ints present = LanesBelow(p.residual_columns - i);
    const FirstLanes lanes(p.columns - i);
    TransformSquare<kSpan, kSide>(
        [&](int y, int x) { return Load(planes + (y * kSpan + x) * plane_floats + i); },
        [](const auto& from, auto& to) { OutputLine(from, to); },
        [&](int y, int x, Floats value) {
          if (y >= height || x >= width) return;
          const int64_t pixel = p.points->pixel + y * row_pixels + x;
          value = Clamped(value + bias, finish.bounds);
          if (i < p.residual_columns) {
            const auto other = Load<Ints>(p.residual + pixel * p.residual_pixel_bytes + offset);
            value += Bits<Floats>(other & present);
          }
          lanes.Store<4>(Bits<Ints>(Clamped(value, finish.sum_bounds)),
                         p.output + pixel * p.output_pixel_bytes + offset);
        });
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
