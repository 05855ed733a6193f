#include "core/ops/activation.h"

#include <cmath>
#include <limits>

namespace nnd {

Result<Activation> ParseActivation(const OpContext& op, size_t index) {
  NND_ASSIGN(const int64_t code, op.IntInRange(index, 0, static_cast<int64_t>(Activation::kRelu6)));
  return static_cast<Activation>(code);
}

Range<float> FloatRange(Activation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (activation) {
    case Activation::kRelu: return {0, kInfinity};
    case Activation::kRelu1: return {-1, 1};
    case Activation::kRelu6: return {0, 6};
    default: return {-kInfinity, kInfinity};
  }
}

Range<int32_t> QuantizedRange(Activation activation, OperandType type,
                              const Quantization& quantization) {
  const Range<int64_t> stored = StoredRange(type);
  const Range<double> limits{static_cast<double>(stored.min), static_cast<double>(stored.max)};
  const auto quantize = [&](float real) {
    const double steps = real == 0 ? 0 : std::round(real / quantization.scale);
    return static_cast<int32_t>(limits.Clamp(steps + quantization.zero_point));
  };
  const Range<float> real = FloatRange(activation);
  return {quantize(real.min), quantize(real.max)};
}

Range<int64_t> StoredRange(OperandType type) {
  using enum OperandType;
  switch (type) {
    case kTensorBool8: return {0, 1};
    case kTensorQuant8Asymm: return {0, UINT8_MAX};
    case kTensorQuant8AsymmSigned:
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel: return {INT8_MIN, INT8_MAX};
    case kTensorQuant16Asymm: return {0, UINT16_MAX};
    case kTensorQuant16Symm: return {INT16_MIN, INT16_MAX};
    case kTensorInt64: return {INT64_MIN, INT64_MAX};
    default: return {INT32_MIN, INT32_MAX};
  }
}

}  // namespace nnd
