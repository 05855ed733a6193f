// Strided copies. See vector.h for the rules of this file.
#pragma once

#include <utility>

#include "cpu_backend/tuned/kernels/portable/vector.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {
namespace {

template <typename T>
void CopyElements(const Plane& plane, const std::byte* from, std::byte* to) {
  const Plane p = plane;
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  for (int64_t row = 0; row < p.rows; ++row) {
    const std::byte* source = from + row * p.from_row_stride * kSize;
    std::byte* target = to + row * p.to_row_stride * kSize;
#pragma GCC unroll 4
    for (int64_t column = 0; column < p.columns; ++column) {
      Store(Load<T>(source + column * p.from_column_stride * kSize),
            target + column * p.to_column_stride * kSize);
    }
  }
}

/// Rows that are dense at both ends or, with kFill, that repeat one element.
template <typename T, bool kFill>
void CopyRows(const Plane& plane, const std::byte* from, std::byte* to) {
  const Plane p = plane;
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  constexpr int64_t kLongRowBytes = 2048;
  const int64_t size = p.columns * kSize;
  for (int64_t row = 0; row < p.rows; ++row) {
    const std::byte* source = from + row * p.from_row_stride * kSize;
    auto* target = reinterpret_cast<uint8_t*>(to + row * p.to_row_stride * kSize);
    if constexpr (kFill) {
      const auto value = Bits<Octets>(Vector<T>{} + Load<T>(source));
      for (int64_t i = 0; i < size; i += kVectorBytes) StoreUpTo(value, target + i, size - i);
    } else if (size >= kLongRowBytes) {
      __builtin_memcpy(target, source, size);
    } else {
      for (int64_t i = 0; i < size; i += kVectorBytes) {
        StoreUpTo(Load<Octets>(source + i), target + i, size - i);
      }
    }
  }
}

/// Zips each vector with the one half the array away. log2(kCount) such rounds interleave all
/// kCount vectors, which transposes a square.
template <int kCount, int kWidth, typename V>
NND_INLINE void Interleave(V (&vectors)[kCount]) {
#pragma GCC unroll 4
  for (int round = 1; round < kCount; round *= 2) {
    V next[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount / 2; ++i) {
      constexpr auto kAll = std::make_index_sequence<kWidth>();
      next[2 * i] = Zip<0>(vectors[i], vectors[i + kCount / 2], kAll);
      next[2 * i + 1] = Zip<1>(vectors[i], vectors[i + kCount / 2], kAll);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) vectors[i] = next[i];
  }
}

/// The source is dense down the columns, and the target along the rows. Squares at the edges
/// overlap their neighbours. Requires: both sides are at least kSide.
template <typename T, int kSide>
void Transpose(const Plane& plane, const std::byte* from, std::byte* to) {
  const Plane p = plane;
  for (int64_t next_row = 0; next_row < p.rows; next_row += kSide) {
    const int64_t row = Min(next_row, p.rows - kSide);
    for (int64_t next_column = 0; next_column < p.columns; next_column += kSide) {
      const int64_t column = Min(next_column, p.columns - kSide);
      const T* source = reinterpret_cast<const T*>(from) + row + column * p.from_column_stride;
      T* target = reinterpret_cast<T*>(to) + row * p.to_row_stride + column;
      Vector<T, kSide> square[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        square[i] = Load<Vector<T, kSide>>(source + i * p.from_column_stride);
      }
      Interleave<kSide, kSide>(square);
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) Store(square[i], target + i * p.to_row_stride);
    }
  }
}

/// Element `index` of `kCount` vectors, once they are interleaved or, with kSplit, once that is
/// undone, is this one of them as they are.
template <int kCount, bool kSplit>
constexpr size_t WeaveSource(size_t index, size_t width) {
  return kSplit ? index % width * kCount + index / width : index % kCount * width + index / kCount;
}

/// Vector `kTo` of that result.
template <int kCount, bool kSplit, size_t kTo, size_t kFrom = kCount - 1, typename V,
          size_t... kLane>
NND_INLINE V WeaveVector(const V (&from)[kCount], std::index_sequence<kLane...> lanes) {
  constexpr size_t kWidth = sizeof...(kLane);
  if constexpr (kFrom == 0) {
    return __builtin_shufflevector(
        from[0], from[0], (WeaveSource<kCount, kSplit>(kTo * kWidth + kLane, kWidth) % kWidth)...);
  } else {
    return __builtin_shufflevector(
        WeaveVector<kCount, kSplit, kTo, kFrom - 1>(from, lanes), from[kFrom],
        (WeaveSource<kCount, kSplit>(kTo * kWidth + kLane, kWidth) / kWidth == kFrom
             ? kWidth + WeaveSource<kCount, kSplit>(kTo * kWidth + kLane, kWidth) % kWidth
             : kLane)...);
  }
}

/// Bytes can be shuffled freely only within 128 bits.
template <typename T>
inline constexpr int kWeaveWidth = sizeof(T) == 1 ? 16 : kLanes;

/// Transposes a plane with a short side, as from planes of colour to pixels or, with kSplit, back.
/// Requires: the interleaved end is dense, and the long side is at least kWeaveWidth.
template <typename T, bool kSplit, size_t... kIndex>
void Weave(const Plane& plane, const std::byte* from, std::byte* to) {
  constexpr int kWidth = kWeaveWidth<T>;
  constexpr int kCount = sizeof...(kIndex);
  using V = Vector<T, kWidth>;
  const int64_t length = kSplit ? plane.columns : plane.rows;
  const int64_t from_stride = kSplit ? kWidth : plane.from_column_stride;
  const int64_t to_stride = kSplit ? plane.to_row_stride : kWidth;
  for (int64_t next = 0; next < length; next += kWidth) {
    const int64_t at = Min(next, length - kWidth);
    const T* const source = reinterpret_cast<const T*>(from) + (kSplit ? at * kCount : at);
    T* const target = reinterpret_cast<T*>(to) + (kSplit ? at : at * kCount);
    const V vectors[] = {Load<V>(source + int64_t{kIndex} * from_stride)...};
    (Store(WeaveVector<kCount, kSplit, kIndex>(vectors, std::make_index_sequence<kWidth>()),
           target + int64_t{kIndex} * to_stride),
     ...);
  }
}

template <typename T, bool kSplit>
PlaneKernel FindWeave(int64_t count, int64_t stride, int64_t length) {
  if (stride != count || length < kWeaveWidth<T>) return nullptr;
  switch (count) {
    case 2: return Weave<T, kSplit, 0, 1>;
    case 3: return Weave<T, kSplit, 0, 1, 2>;
    case 4: return Weave<T, kSplit, 0, 1, 2, 3>;
    default: return nullptr;
  }
}

/// Null if no kernel takes this transposition.
template <typename T>
PlaneKernel FindTransposition(const Plane& p) {
  if constexpr (sizeof(T) == 1 || sizeof(T) == 4) {
    if (const auto weave = FindWeave<T, false>(p.columns, p.to_row_stride, p.rows)) return weave;
    if (const auto split = FindWeave<T, true>(p.rows, p.from_column_stride, p.columns))
      return split;
    const int64_t side = Min(p.rows, p.columns);
    if (side >= kWeaveWidth<T>) return Transpose<T, kWeaveWidth<T>>;
    if (side >= 4 && sizeof(T) == 4) return Transpose<uint32_t, 4>;
  }
  return nullptr;
}

template <typename T>
PlaneKernel FindPlaneKernelOf(const Plane& p) {
  if (p.to_column_stride != 1) return CopyElements<T>;
  if (p.from_column_stride == 1) return CopyRows<T, false>;
  // That also repeats each element of a row a few times.
  const bool transposes = p.from_row_stride == 1 && (p.from_column_stride != 0 || p.columns <= 4);
  if (const PlaneKernel kernel = transposes ? FindTransposition<T>(p) : nullptr) return kernel;
  return p.from_column_stride == 0 ? CopyRows<T, true> : CopyElements<T>;
}

inline PlaneKernel FindPlaneKernel(const Plane& plane, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return FindPlaneKernelOf<uint8_t>(plane);
    case 2: return FindPlaneKernelOf<uint16_t>(plane);
    case 4: return FindPlaneKernelOf<uint32_t>(plane);
    default: return FindPlaneKernelOf<uint64_t>(plane);
  }
}

}  // namespace
}  // namespace nnd::tuned
