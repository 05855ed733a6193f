// The activations that NNAPI fuses into an operation. Each is a clamp of its result.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// NNAPI's FuseCode.
enum class Activation : int32_t { kNone = 0, kRelu = 1, kRelu1 = 2, kRelu6 = 3 };

/// Reads the INT32 input at `index`.
Result<Activation> ParseActivation(const OpContext& op, size_t index);

/// A closed interval.
template <typename T>
struct Range {
  T min{};
  T max{};

  /// NaN stays NaN.
  constexpr T Clamp(T value) const { return value < min ? min : (value > max ? max : value); }
};

/// Unbounded sides are infinite.
Range<float> FloatRange(Activation activation);

/// The stored values that `activation` lets through to an output of an 8- or 16-bit quantized type.
Range<int32_t> QuantizedRange(Activation activation, OperandType type,
                              const Quantization& quantization);
inline Range<int32_t> QuantizedRange(Activation activation, const Tensor& output) {
  return QuantizedRange(activation, output.type(), output.quantization());
}

/// What an element of an integer, boolean or quantized tensor can hold.
Range<int64_t> StoredRange(OperandType type);

}  // namespace nnd
