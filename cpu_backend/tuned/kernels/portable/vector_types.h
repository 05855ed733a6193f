// Vectors of NND_VECTOR_BYTES, and what the compiler does well with them on any processor. See
// vector.h for the rules of this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace nnd::tuned {
namespace {

inline constexpr int kVectorBytes = NND_VECTOR_BYTES;
inline constexpr int kLanes = kVectorBytes / 4;

template <typename T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
template <typename T, int kCount = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, kCount>::Type;

using Floats = Vector<float>;
using Ints = Vector<int32_t>;
/// Sums wrap around.
using Words = Vector<uint32_t>;
using Octets = Vector<uint8_t>;

/// One for each lane of Floats.
using LaneBytes = Vector<uint8_t, kLanes>;
using Halves = Vector<uint16_t, kLanes>;

#define NND_UNROLL _Pragma("GCC unroll 16")
#define NND_INLINE [[gnu::always_inline]] inline
#define NND_INLINE_LAMBDA __attribute__((always_inline))

template <typename To, typename From>
NND_INLINE To Bits(From value) {
  return __builtin_bit_cast(To, value);
}

/// Both return `a` if it is NaN.
template <typename T>
NND_INLINE T Max(T a, T b) {
  return b > a ? b : a;
}
template <typename T>
NND_INLINE T Min(T a, T b) {
  return b < a ? b : a;
}

NND_INLINE Floats Splat(float value) { return value - Floats{}; }
NND_INLINE Ints SplatInt(int32_t value) { return value - Ints{}; }
NND_INLINE Floats ToFloats(Ints value) { return __builtin_convertvector(value, Floats); }
/// Towards zero. Requires: the values fit.
NND_INLINE Ints ToInts(Floats value) { return __builtin_convertvector(value, Ints); }

/// 0, 1, 2...
NND_INLINE Ints LaneNumbers() {
  Ints numbers{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

template <typename V = Floats>
NND_INLINE V Load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <typename V>
NND_INLINE void Store(V value, void* to) {
  __builtin_memcpy(to, &value, sizeof value);
}

NND_INLINE Floats Abs(Floats x) { return Bits<Floats>(Bits<Ints>(x) & INT32_MAX); }
/// Requires: `magnitude` is not negative.
NND_INLINE Floats WithSignOf(Floats sign, Floats magnitude) {
  return Bits<Floats>(Bits<Ints>(magnitude) | (Bits<Ints>(sign) & INT32_MIN));
}

/// StoreFirstBytes, for processors without fast masked stores.
template <typename V>
NND_INLINE void StoreInPieces(V value, void* to, int64_t size) {
  const char* source = reinterpret_cast<const char*>(&value);
  char* target = static_cast<char*>(to);
#pragma GCC unroll 6
  for (size_t piece = sizeof value; piece > 0; piece /= 2) {
    if ((size & piece) == 0) continue;
    __builtin_memcpy(target, source, piece);
    source += piece;
    target += piece;
  }
}

}  // namespace
}  // namespace nnd::tuned
