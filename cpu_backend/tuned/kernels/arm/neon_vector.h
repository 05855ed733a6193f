// The primitives of portable/plain_vector.h, for 64-bit NEON.
#pragma once

#include <arm_neon.h>

#define NND_VECTOR_BYTES 16
#include "cpu_backend/tuned/kernels/portable/vector_types.h"

namespace nnd::tuned {
namespace {

inline constexpr int kVectorRegisters = 32;

template <typename V>
NND_INLINE void KeepInRegister(V& value) {
  asm volatile("" : "+w"(value));
}

NND_INLINE Floats Clamp(Floats value, Floats min, Floats max) {
  return vminq_f32(vmaxq_f32(value, min), max);
}
NND_INLINE Floats MultiplyAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

template <typename V>
NND_INLINE void StoreFirstBytes(V value, void* to, int64_t size) {
  StoreInPieces(value, to, size);
}

NND_INLINE Ints LoadBytes(const void* from) {
  return Bits<Ints>(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(static_cast<const uint8_t*>(from))))));
}
NND_INLINE LaneBytes ToBytes(Ints value) {
  const uint8x8_t firsts = vcreate_u8(0x0c080400);
  return Bits<LaneBytes>(
      vget_lane_f32(Bits<float32x2_t>(vqtbl1_u8(Bits<Octets>(value), firsts)), 0));
}
NND_INLINE LaneBytes LowBytes(Ints value) { return ToBytes(value); }
NND_INLINE auto LowShorts(Ints value) { return vmovn_s32(value); }

NND_INLINE Floats FromHalves(Halves halves) { return vcvt_f32_f16(vreinterpret_f16_u16(halves)); }
NND_INLINE Halves ToHalves(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }

NND_INLINE Floats RoundEven(Floats x) { return vrndnq_f32(x); }
NND_INLINE Floats Sqrt(Floats x) { return vsqrtq_f32(x); }
NND_INLINE bool Any(Ints holds) { return vmaxvq_u32(Bits<Words>(holds)) != 0; }
NND_INLINE Floats Permuted(Floats values, Ints indices) {
  const Words bytes = Bits<Words>(indices) * 0x04040404 + 0x03020100;
  return Bits<Floats>(vqtbl1q_u8(Bits<Octets>(values), Bits<Octets>(bytes)));
}
NND_INLINE Words SumBytes(Octets bytes) { return vpaddlq_u16(vpaddlq_u8(bytes)); }

/// One instruction looks up 64 entries, and leaves alone the lanes whose index lies beyond them.
struct ByteTable {
  NND_INLINE explicit ByteTable(const uint8_t* table)
      : first(vld1q_u8_x4(table)),
        second(vld1q_u8_x4(table + 64)),
        third(vld1q_u8_x4(table + 128)),
        fourth(vld1q_u8_x4(table + 192)) {}
  NND_INLINE Octets operator()(Octets indices) const {
    const Octets low = vqtbx4q_u8(vqtbl4q_u8(first, indices), second, indices ^ 64);
    return vqtbx4q_u8(vqtbx4q_u8(low, third, indices ^ 128), fourth, indices ^ 192);
  }
  uint8x16x4_t first, second, third, fourth;
};

}  // namespace
}  // namespace nnd::tuned
