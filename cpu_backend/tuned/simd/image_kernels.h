// Pooling, resizing and ARGMAX. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/simd/span_kernels.h"

namespace nnd::tuned {
namespace {

/// For each position and vector of `kStep` channels, stores `finish` of `add` over the window.
template <int kStep, typename T, typename V, typename Add, typename Finish>
NND_INLINE void ReduceWindows(const WindowReduction w, const T* input, T* output, V identity,
                              Add add, Finish finish) {
  for (int64_t at = 0; at < w.positions; ++at, input += w.input_step, output += w.output_step) {
    for (int64_t channel = 0; channel < w.channels; channel += kStep) {
      V result = identity;
      for (int64_t row = 0; row < w.rows; ++row) {
        const T* pixel = input + row * w.row_stride + channel;
        for (int64_t column = 0; column < w.columns; ++column, pixel += w.column_stride) {
          result = add(result, pixel);
        }
      }
      StoreUpTo(finish(result), output + channel, w.channels - channel);
    }
  }
}

template <Combiner kCombiner>
void ReduceFloatWindows(const WindowReduction& w, const std::byte* input, std::byte* output) {
  constexpr Combine<kCombiner> kCombine;
  ReduceWindows<kLanes>(
      w, reinterpret_cast<const float*>(input), reinterpret_cast<float*>(output),
      Splat(kCombine.kIdentity),
      [kCombine](Floats result, const float* pixel) { return kCombine(result, Load(pixel)); },
      [p = w.params](Floats result) {
        return Clamp(result * p.scale, Splat(p.min), Splat(p.max));
      });
}

inline void ReduceByteWindows(const WindowReduction& w, const uint8_t* input, uint8_t* output) {
  const SpanParams p = w.params;
  if (w.combiner == Combiner::kSum) {
    ReduceWindows<kLanes>(
        w, input, output, Ints{},
        [&](Ints sum, const uint8_t* pixel) { return sum + BytesAt(pixel, 0, p.a_flip); },
        [&](Ints sum) { return RoundToBytes(ToFloats(sum) * p.scale + p.offset, p); });
    return;
  }
  // The smallest is the largest of the complements. Extremes are not rescaled.
  const uint8_t invert = w.combiner == Combiner::kMin ? 0xff : 0;
  const uint8_t flip = p.a_flip ^ invert;
  const Octets min = Octets{} + static_cast<uint8_t>(p.min);
  const Octets max = Octets{} + static_cast<uint8_t>(p.max);
  ReduceWindows<kVectorBytes>(
      w, input, output, Octets{},
      [&](Octets result, const uint8_t* pixel) { return Max(result, Load<Octets>(pixel) ^ flip); },
      [&](Octets result) { return Clamp(result ^ invert, min, max) ^ p.out_flip; });
}

inline void ReduceWindow(const WindowReduction& w, const std::byte* input, std::byte* output) {
  if (w.bytes) {
    ReduceByteWindows(w, reinterpret_cast<const uint8_t*>(input),
                      reinterpret_cast<uint8_t*>(output));
  } else if (w.combiner == Combiner::kSum) {
    ReduceFloatWindows<Combiner::kSum>(w, input, output);
  } else if (w.combiner == Combiner::kMax) {
    ReduceFloatWindows<Combiner::kMax>(w, input, output);
  } else {
    ReduceFloatWindows<Combiner::kMin>(w, input, output);
  }
}

inline void BlendPixels(const float* row, const Blend* blends, int64_t pixels, int64_t channels,
                        float* out) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel, out += channels) {
    const Blend blend = blends[pixel];
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      Store(Load(row + blend.low + channel) * (1 - blend.weight) +
                Load(row + blend.high + channel) * blend.weight,
            out + channel);
    }
  }
}

inline void BlendRows(const void* a, const void* b, const void* /*c*/, void* out, int64_t count,
                      const SpanParams& params) {
  Generate<float>(out, count, [a, b, weight = params.scale](int64_t i) {
    return FloatsAt(a, i) * (1 - weight) + FloatsAt(b, i) * weight;
  });
}

inline void BlendRowsToBytes(const void* a, const void* b, const void* /*c*/, void* out,
                             int64_t count, const SpanParams& params) {
  Generate<uint8_t>(out, count, [a, b, p = params](int64_t i) {
    return RoundToBytes(FloatsAt(a, i) * (1 - p.scale) + FloatsAt(b, i) * p.scale, p);
  });
}

inline void FindLargestBytes(const uint8_t* input, int64_t rows, int64_t columns, uint8_t flip,
                             int32_t* indices) {
  // The value goes in the high bits of a key, above the index counted backwards.
  constexpr int32_t kLast = (1 << 23) - 1;
  const auto size = static_cast<int32_t>(columns);
  for (int64_t row = 0; row < rows; ++row, input += columns) {
    Ints best{};
    for (int32_t i = 0; i < size; i += kLanes) {
      const Ints index = LaneNumbers() + i;
      const Ints key = BytesAt(input, i, flip) << 23 | (kLast - index);
      best = Max(best, index < size ? key : Ints{});
    }
    indices[row] = kLast - (Fold<int32_t>(best, [](auto a, auto b) { return Max(a, b); }) & kLast);
  }
}

}  // namespace
}  // namespace nnd::tuned
