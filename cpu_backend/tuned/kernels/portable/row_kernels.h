// The passes over rows that come before and after a Product. See vector.h for the rules of this
// file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

/// Calls `convert(from, to, count)` for each `kStep` columns. The count is kStep but at the end.
template <int kStep, int kFromSize, int kToSize, typename Convert>
NND_INLINE void StageRows(const Staging& s, const std::byte* from, std::byte* to, Convert convert) {
  const int64_t columns = s.columns;
  const int64_t to_row_bytes = s.to_row_bytes;
  for (int64_t rows = s.rows; rows > 0; --rows, from += columns * kFromSize, to += to_row_bytes) {
    int64_t i = 0;
    for (; i + kStep <= columns; i += kStep) convert(from + i * kFromSize, to + i * kToSize, kStep);
    if (i < columns) convert(from + i * kFromSize, to + i * kToSize, columns - i);
  }
}

/// A half of `narrow`, as values of twice the size.
template <typename Wide, int kHalf, typename Narrow>
NND_INLINE Vector<Wide> Widened(Narrow narrow) {
  constexpr auto kAll = std::make_index_sequence<2 * kVectorBytes / sizeof(Wide)>();
  return Bits<Vector<Wide>>(Zip<kHalf>(narrow, Narrow{}, kAll));
}

/// Bytes to shorts or to levels. Short vectors are widened faster from a whole one of bytes.
template <int kToSize>
NND_INLINE void StageWider(const Staging& s, const std::byte* input, std::byte* output) {
  constexpr bool kWhole = kVectorBytes == 16;
  const uint8_t flip = s.flip;
  const int32_t zero = s.zero;
  StageRows<kWhole ? kVectorBytes : kLanes, 1, kToSize>(
      s, input, output, [=](auto* from, auto* to, int64_t count) NND_INLINE_LAMBDA {
        if (kWhole && count == kVectorBytes) {
          const Octets bytes = Load<Octets>(from) ^ flip;
          const auto store = [&](Vector<int16_t> shorts, std::byte* place) NND_INLINE_LAMBDA {
            if constexpr (kToSize == 2) return Store(shorts - static_cast<int16_t>(zero), place);
            Store(ToFloats(Widened<int32_t, 0>(shorts) - zero), place);
            Store(ToFloats(Widened<int32_t, 1>(shorts) - zero), place + kVectorBytes);
          };
          store(Widened<int16_t, 0>(bytes), to);
          store(Widened<int16_t, 1>(bytes), to + kVectorBytes / 2 * kToSize);
          return;
        }
        int64_t i = 0;
        do {
          const Ints centered = (LoadBytes(from + i) ^ flip) - zero;
          FirstLanes(Min<int64_t>(count - i, kLanes))
              .Store<kToSize>(kToSize == 2 ? centered : Bits<Ints>(ToFloats(centered)),
                              to + i * kToSize);
        } while (kWhole && (i += kLanes) < count);
      });
}

inline void Stage(const Staging& s, const std::byte* input, std::byte* output) {
  switch (s.element) {
    case Element::kWord:
      return StageRows<kLanes, 4, 4>(s, input, output, [](auto* from, auto* to, int64_t count) {
        FirstLanes(count).Store<4>(Load<Ints>(from), to);
      });
    case Element::kByte:
      return StageRows<kVectorBytes, 1, 1>(s, input, output,
                                           [flip = s.flip](auto* from, auto* to, int64_t count) {
                                             StoreUpTo(Load<Octets>(from) ^ flip, to, count);
                                           });
    case Element::kShort: return StageWider<2>(s, input, output);
    case Element::kLevel: return StageWider<4>(s, input, output);
  }
}

NND_INLINE Octets BytesBelow(int64_t count) {
  Octets numbers{};
#pragma GCC unroll 64
  for (int i = 0; i < kVectorBytes; ++i) numbers[i] = i;
  return Bits<Octets>(numbers < static_cast<uint8_t>(Min<int64_t>(count, kVectorBytes)));
}

NND_INLINE uint32_t Total(Words sums) {
  return Fold<uint32_t>(sums, [](auto a, auto b) { return a + b; });
}

inline uint32_t SumAllBytes(const std::byte* bytes, int64_t count, uint8_t flip) {
  Words sums{};
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    sums += SumBytes((Load<Octets>(bytes + i) ^ flip) & BytesBelow(count - i));
  }
  return Total(sums);
}

/// Sums the bytes as unsigned ones, and then takes off what that added.
inline void SumWindows(const Product& p, int64_t size, int32_t factor, int32_t* terms) {
  const int64_t whole = (size - 1) / kVectorBytes * kVectorBytes;
  const Octets rest = BytesBelow(size - whole);
  const uint32_t* const runs = p.runs;
  const int64_t run_count = p.run_count;
  const auto added = static_cast<uint32_t>(kInputFlip * size * run_count);
  for (int64_t point = 0; point < p.point_count; ++point) {
    const std::byte* window = p.input + p.points[point].window_bytes;
    Words sums{};
    for (int64_t run = 0; run < run_count; ++run) {
      const std::byte* from = window + runs[run];
      for (int64_t i = 0; i < whole; i += kVectorBytes) {
        sums += SumBytes(Load<Octets>(from + i) ^ kInputFlip);
      }
      sums += SumBytes((Load<Octets>(from + whole) ^ kInputFlip) & rest);
    }
    terms[point] = static_cast<int32_t>((Total(sums) - added) * static_cast<uint32_t>(factor));
  }
}

inline void CorrectSums(const SumCorrection& correction, void* sums) {
  const SumCorrection c = correction;  // So that no store can change it.
  for (int64_t column = 0; column < c.columns; column += kLanes) {
    int32_t* const at = static_cast<int32_t*>(sums) + column;
    // A whole vector could reach the columns that another thread is writing.
    Words sum{};
    if (c.columns - column >= kLanes) {
      sum = Load<Words>(at);
    } else {
      __builtin_memcpy(&sum, at, (c.columns - column) * sizeof(int32_t));
    }
    if (c.column_sums != nullptr) {
      sum -= Load<Words>(c.column_sums + column) * static_cast<uint32_t>(c.zero_point);
    }
    if (c.column_zero_points != nullptr) {
      sum -= Load<Words>(c.column_zero_points + column) * static_cast<uint32_t>(c.sum);
    }
    if (c.scales != nullptr) {
      const Floats real =
          ToFloats(Bits<Ints>(sum)) * (Load(c.scales + column) * c.scale) + Load(c.biases + column);
      sum = Bits<Words>(Clamped(real, c.bounds));
    }
    StoreUpTo(sum, at, c.columns - column);
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
