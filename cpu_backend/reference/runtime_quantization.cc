#include "core/ops/runtime_quantization.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// NaN becomes the lowest value.
template <typename T>
T QuantizeValue(float x, float scale, T zero_point) {
  const double stored = static_cast<double>(std::nearbyint(x / scale)) + zero_point;
  constexpr double kLowest = std::numeric_limits<T>::min();
  constexpr double kHighest = std::numeric_limits<T>::max();
  return static_cast<T>(stored > kLowest ? std::min(stored, kHighest) : kLowest);
}

template <typename T>
void Convert(const KernelContext& op, const ScaleLayout& layout) {
  const Tensor& x = op.input(0);
  const Tensor& y = op.output(0);
  const int64_t count = x.elements();
  ForPaced(count, [&](int64_t at) {
    const int64_t index = layout.IndexFor(at);
    const float scale = op.input(1).as<float>()[index];
    const T zero_point = op.has_input(2) ? op.input(2).as<T>()[index] : 0;
    if (op.type() == OpType::kQuantizeLinear) {
      y.as<T>()[at] = QuantizeValue(x.as<float>()[at], scale, zero_point);
    } else {
      y.as<float>()[at] = static_cast<float>(int64_t{x.as<T>()[at]} - zero_point) * scale;
    }
  });
}

Status ConvertLinear(const KernelContext& op) {
  NND_ASSIGN(const ScaleLayout layout, ParseScaleLayout(op));
  switch ((op.type() == OpType::kQuantizeLinear ? op.output(0) : op.input(0)).type()) {
    case OperandType::kTensorQuant8Asymm: Convert<uint8_t>(op, layout); break;
    case OperandType::kTensorQuant8AsymmSigned: Convert<int8_t>(op, layout); break;
    case OperandType::kTensorQuant16Asymm: Convert<uint16_t>(op, layout); break;
    case OperandType::kTensorQuant16Symm: Convert<int16_t>(op, layout); break;
    default: Convert<int32_t>(op, layout);
  }
  return {};
}

Status DynamicQuantize(const KernelContext& op) {
  const std::span<const float> x = op.input(0).view<float>();
  float low = 0;
  float high = 0;
  EachPaced(x, [&](const float value) {
    low = std::min(low, value);
    high = std::max(high, value);
  });
  const float scale = high > low ? (high - low) / UINT8_MAX : 1;
  const auto zero_point = QuantizeValue<uint8_t>(-low, scale, 0);
  auto* out = op.output(0).as<uint8_t>();
  EachPaced(x, [&](float value) { *out++ = QuantizeValue(value, scale, zero_point); });
  *op.output(1).as<float>() = scale;
  *op.output(2).as<uint8_t>() = zero_point;
  return {};
}

constexpr Kernel kRuntimeQuantizationKernels[] = {
    {OpType::kQuantizeLinear, ConvertLinear},
    {OpType::kDequantizeLinear, ConvertLinear},
    {OpType::kDynamicQuantize, DynamicQuantize},
};

}  // namespace

std::span<const Kernel> RuntimeQuantizationKernels() { return kRuntimeQuantizationKernels; }

}  // namespace nnd
