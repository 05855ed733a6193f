// The primitives of vector.h, in no processor's own instructions. Those of x86/ and arm/ mean the
// same.
#pragma once

#include <fp16.h>

#define NND_VECTOR_BYTES 16
#include "cpu_backend/tuned/kernels/portable/vector_types.h"

namespace nnd::tuned {
namespace {

inline constexpr int kVectorRegisters = 16;

/// Hides where `value` came from, so that the compiler neither loads it again nor regroups it.
template <typename V>
NND_INLINE void KeepInRegister(V& /*value*/) {}

/// Keeps NaN. Requires: the bounds are numbers.
NND_INLINE Floats Clamp(Floats value, Floats min, Floats max) { return Min(Max(value, min), max); }

/// Fused, where the processor can.
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }

/// Stores the first `size` bytes of `value`. Requires: `size <= sizeof value`.
template <typename V>
NND_INLINE void StoreFirstBytes(V value, void* to, int64_t size) {
  StoreInPieces(value, to, size);
}

/// kLanes unsigned bytes, widened.
NND_INLINE Ints LoadBytes(const void* from) {
  return __builtin_convertvector(Load<LaneBytes>(from), Ints);
}
/// Requires: each lane is in [0, 255].
NND_INLINE LaneBytes ToBytes(Ints value) { return __builtin_convertvector(value, LaneBytes); }

/// The low byte of each lane, and the low half.
NND_INLINE LaneBytes LowBytes(Ints value) { return ToBytes(value); }
NND_INLINE auto LowShorts(Ints value) {
  return __builtin_convertvector(value, Vector<int16_t, kLanes>);
}

NND_INLINE Floats FromHalves(Halves halves) {
  Floats x;
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = fp16_ieee_to_fp32_value(halves[lane]);
  return x;
}
/// To the nearest, and ties to the even one.
NND_INLINE Halves ToHalves(Floats x) {
  Halves halves;
  for (int lane = 0; lane < kLanes; ++lane) halves[lane] = fp16_ieee_from_fp32_value(x[lane]);
  return halves;
}

/// To the nearest integer, and ties to the even one.
NND_INLINE Floats RoundEven(Floats x) {
  const Floats limit = Splat(0x1p23F);
  return Abs(x) < limit ? WithSignOf(x, (Abs(x) + limit) - limit) : x;
}

NND_INLINE Floats Sqrt(Floats x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

/// Whether a comparison holds in any lane.
NND_INLINE bool Any(Ints holds) {
  const auto halves = Bits<Vector<uint64_t>>(holds);
  return (halves[0] | halves[1]) != 0;
}

/// Lane i is `values[indices[i]]`.
NND_INLINE Floats Permuted(Floats values, Ints indices) {
  return Floats{values[indices[0]], values[indices[1]], values[indices[2]], values[indices[3]]};
}

/// Lanes whose total is that of the bytes.
NND_INLINE Words SumBytes(Octets bytes) {
  const auto words = Bits<Words>(bytes);
  return (words & 0xff) + (words >> 8 & 0xff) + (words >> 16 & 0xff) + (words >> 24);
}

/// Looks up each byte of a vector among 256.
struct ByteTable {
  NND_INLINE explicit ByteTable(const uint8_t* table) : entries(table) {}
  NND_INLINE Octets operator()(Octets indices) const {
    NND_UNROLL for (int i = 0; i < kVectorBytes; ++i) indices[i] = entries[indices[i]];
    return indices;
  }
  const uint8_t* entries;
};

}  // namespace
}  // namespace nnd::tuned
