// Turns operations into launches of the kernels in kernels.cl.
#pragma once

#include <nnd/graph.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <vector>

namespace nnd::opencl {

/// A kernel's int or float argument.
struct Scalar {
  template <std::integral T>
  Scalar(T value) : bits(static_cast<uint32_t>(value)) {}
  Scalar(float value) : bits(std::bit_cast<uint32_t>(value)) {}

  uint32_t bits;
};

struct Launch {
  const char* kernel;
  std::vector<uint32_t> buffers;  ///< Operand indices. The last is written.
  int64_t work_items;
  std::vector<Scalar> scalars;
};

/// Whether a tensor can live on the device: float32, of a known shape, not empty, and within
/// `max_bytes`, the most that the device allocates at once.
Status CheckTensor(const Operand& operand, uint64_t max_bytes);

/// The error says why the operation is not supported.
Result<std::vector<Launch>> Lower(const Subgraph& subgraph, const Operation& operation,
                                  uint64_t max_tensor_bytes);

}  // namespace nnd::opencl
