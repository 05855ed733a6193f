// How every kind of storage lays out a tensor.
#pragma once

#include <cstddef>

namespace nnd {

inline constexpr size_t kTensorAlignment = 64;
/// Vector kernels may read this far past a tensor, so every kind of storage has it to spare.
inline constexpr size_t kTensorTailBytes = 64;

}  // namespace nnd
