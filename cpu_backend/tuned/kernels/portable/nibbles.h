// Products of 4-bit weights and signed bytes. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

NND_INLINE Words LowNibbles(Words bytes) { return bytes & 0x0f0f0f0f; }
NND_INLINE Words HighNibbles(Words bytes) { return bytes >> 4 & 0x0f0f0f0f; }

/// `start`, and two products of NibbleSums.
NND_INLINE Ints AddTwoProducts(Ints start, Words first, Words first_bytes, Words second,
                               Words second_bytes) {
  NibbleSums both{};
  if constexpr (NibbleSums::kWide) both.sums = Bits<decltype(both.sums)>(start);
  both.Add(first, first_bytes);
  both.Add(second, second_bytes);
  return NibbleSums::kWide ? both.Total() : start + both.Total();
}

/// Keeps the compiler from regrouping narrow sums, which would spill them.
NND_INLINE void Pin(NibbleSums& narrow) {
  if constexpr (!NibbleSums::kWide) {
    auto pinned = narrow.sums;
    KeepInRegister(pinned);
    narrow.sums = pinned;
  }
}

}  // namespace
}  // namespace nnd::tuned::gemm
