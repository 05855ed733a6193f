// Pooling, resizing and ARGMAX. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/span_kernels.h"

namespace nnd::tuned {
namespace {

/// Stores `finish` of `add` over one window, for `kVectors` vectors of `kStep` channels.
template <int kVectors, int kStep, typename T, typename V, typename Add, typename Finish>
NND_INLINE void ReduceChannels(const WindowReduction& w, const T* input, T* output, int64_t room,
                               V identity, Add add, Finish finish) {
  V results[kVectors];
#pragma GCC unroll 4
  for (V& result : results) result = identity;
  for (int64_t row = 0; row < w.rows; ++row) {
    const T* pixel = input + row * w.row_stride;
    for (int64_t column = 0; column < w.columns; ++column, pixel += w.column_stride) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) results[i] = add(results[i], pixel + i * kStep);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) {
    StoreUpTo(finish(results[i]), output + i * kStep, room - i * kStep);
  }
}

template <int kStep, typename T, typename V, typename Add, typename Finish>
NND_INLINE void ReduceWindows(const WindowReduction w, const T* input, T* output, V identity,
                              Add add, Finish finish) {
  for (int64_t at = 0; at < w.positions; ++at, input += w.input_step, output += w.output_step) {
    int64_t done = 0;
    for (; w.channels - done > 3 * kStep; done += 4 * kStep) {
      ReduceChannels<4, kStep>(w, input + done, output + done, w.channels - done, identity, add,
                               finish);
    }
    for (; done < w.channels; done += kStep) {
      ReduceChannels<1, kStep>(w, input + done, output + done, w.channels - done, identity, add,
                               finish);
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
        w, input, output, SplatInt(w.initial_sum),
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
  } else if (w.combiner == Combiner::kMaxNumber) {
    ReduceFloatWindows<Combiner::kMaxNumber>(w, input, output);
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
  Generate<float>(out, count, [a, b, weight = params.scale](int64_t i) NND_INLINE_LAMBDA {
    return FloatsAt(a, i) * (1 - weight) + FloatsAt(b, i) * weight;
  });
}

/// A blend of bytes needs no clamp.
inline void BlendRowsToBytes(const void* a, const void* b, const void* /*c*/, void* out,
                             int64_t count, const SpanParams& params) {
  Generate<uint8_t>(out, count, [a, b, p = params](int64_t i) NND_INLINE_LAMBDA {
    const Floats raised = FloatsAt(a, i) * (1 - p.scale) + 0.5F + FloatsAt(b, i) * p.scale;
    return ToBytes(ToInts(raised) ^ p.out_flip);
  });
}

inline void FindLargestBytes(const uint8_t* input, int64_t rows, int64_t columns, uint8_t flip,
                             int32_t* indices) {
  // The value goes in the high bits of a key, above the index counted backwards.
  constexpr int32_t kLast = (1 << 23) - 1;
  const auto size = static_cast<int32_t>(columns);
  const Ints first_bits = (kLast - LaneNumbers()) | flip << 23;
  const int32_t tail = (size - 1) / kLanes * kLanes;
  const Ints inside = LaneNumbers() < size - tail;
  for (int64_t row = 0; row < rows; row += kLanes) {
    Ints best[kLanes];
    const uint8_t* bytes = input + row * columns;
    for (int lane = 0; lane < kLanes; ++lane) {
      Ints key = (LoadBytes(bytes + tail) << 23 ^ (first_bits - tail)) & inside;
      Ints bits = first_bits;
      for (int32_t i = 0; i < tail; i += kLanes, bits -= kLanes) {
        key = Max(key, LoadBytes(bytes + i) << 23 ^ bits);
      }
      best[lane] = key;
      if (row + lane + 1 < rows) bytes += columns;
    }
    const Ints keys = FoldEach(best, [](Ints a, Ints b) { return Max(a, b); });
    StoreUpTo(kLast - (keys & kLast), indices + row, rows - row);
  }
}

inline void FindLargestFloats(const float* input, int64_t rows, int64_t columns, float sign,
                              int32_t* indices) {
  const auto size = static_cast<int32_t>(columns);
  for (int64_t row = 0; row < rows; ++row, input += columns) {
    const float best =
        sign > 0
            ? Fold<float>(CombineRow<Combiner::kMax>(input, columns), Combine<Combiner::kMax>())
            : Fold<float>(CombineRow<Combiner::kMin>(input, columns), Combine<Combiner::kMin>());
    // The last index stands if a client has changed the row since.
    Ints first = SplatInt(size - 1);
    for (int32_t i = 0; i < size; i += kLanes) {
      const Floats values = Load(input + i);
      const Ints found = (values == best) | IsNan(values);
      first = found != 0 ? Min(first, LaneNumbers() + i) : first;
    }
    indices[row] = Fold<int32_t>(first, [](auto a, auto b) { return Min(a, b); });
  }
}

}  // namespace
}  // namespace nnd::tuned
