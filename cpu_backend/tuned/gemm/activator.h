// Applies a convolution's activation function to its results, while they are in the cache.
#pragma once

#include <array>

#include "cpu_backend/tuned/ir/convolution.h"

namespace nnd::tuned::gemm {

class Activator {
 public:
  /// `shift` is added to each result of a table.
  Activator(const ActivationFunction& activation, int32_t shift, Isa isa)
      : kernel_(VectorKernelsFor(isa).span(activation.function)), params_(activation.params) {
    const std::span<const uint8_t> entries = activation.table.as<uint8_t>();
    for (size_t i = 0; i < entries.size(); ++i)
      table_[i] = static_cast<uint8_t>(entries[i] + shift);
  }

  /// In place, to `rows` of `count` values.
  void Apply(std::byte* values, int64_t count, int64_t rows, int64_t row_bytes) const {
    SpanParams params = params_;
    params.table = table_.data();
    for (; rows > 0; --rows, values += row_bytes)
      kernel_(values, nullptr, nullptr, values, count, params);
  }

 private:
  SpanKernel kernel_;
  SpanParams params_;
  std::array<uint8_t, 256> table_{};
};

}  // namespace nnd::tuned::gemm
