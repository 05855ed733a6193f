// The activations that NNAPI fuses into an operation. Each is a clamp of its result.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ops/op_context.h"
#include "nnd/op_params.h"

namespace nnd {

/// Reads the INT32 input at `index`.
Result<Activation> ParseActivation(const OpContext& op, size_t index);

inline Range<int32_t> QuantizedRange(Activation activation, const Tensor& output) {
  return QuantizedRange(activation, output.type(), output.quantization());
}

/// What an element of an integer, boolean or quantized tensor can hold.
Range<int64_t> StoredRange(OperandType type);

}  // namespace nnd
