#include <algorithm>
#include <bit>

#include "core/base/half.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/visit.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OperandType;

/// Keeps the real values, as nearly as the output's type can.
Status ConvertReals(const KernelContext& op) {
  const Tensor& output = op.output(0);
  if (output.type() == kTensorFloat32) {
    LoadWide(op.input(0), output.as<float>());
    return {};
  }
  NND_ASSIGN(const float* const values, WideInput<float>(op, 0));
  StoreWide(values, output);
  return {};
}

template <typename Real>
Status Truncate(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const Real* values, WideInput<Real>(op, 0));
  if (output.type() == kTensorBool8) {
    EachPaced(output.view<uint8_t>(), [&](uint8_t& value) { value = *values++ != 0 ? 1 : 0; });
    return {};
  }
  VisitInteger(output.type(), [&]<typename T>() {
    EachPaced(output.view<T>(), [&](T& value) { value = Saturate<T>(*values++); });
  });
  return {};
}

/// Rounding to float first could make a tie of what is none, so an inexact one is made odd.
Half ToHalf(double value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || nearest == value) return Half(nearest);
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value));
  return Half(std::bit_cast<float>(truncated | 1));
}

Status CastFloats(const KernelContext& op) {
  if (op.input(0).type() == kTensorFloat64 && op.output(0).type() == kTensorFloat16) {
    Half* out = op.output(0).as<Half>();
    EachPaced(op.input(0).view<double>(), [&](double value) { *out++ = ToHalf(value); });
    return {};
  }
  if (kAnyFloatTensors.contains(op.output(0).type())) return ConvertReals(op);
  return VisitFloat(op.input(0).type(), [&]<typename Real>() { return Truncate<Real>(op); });
}

Status CastIntegers(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const int64_t* values, WideInput<int64_t>(op, 0));
  if (output.type() == kTensorFloat64) {
    EachPaced(output.view<double>(),
              [&](double& value) { value = static_cast<double>(*values++); });
  } else if (kFloatTensors.contains(output.type())) {
    NND_ASSIGN(float* const reals, WideStorage<float>(op, output));
    ForPaced(output.elements(), [&](int64_t i) { reals[i] = static_cast<float>(values[i]); });
    StoreWide(reals, output);
  } else if (op.input(0).type() == kTensorInt32 && output.type() == kTensorQuant8Asymm) {
    EachPaced(output.view<uint8_t>(),
              [&](uint8_t& value) { value = Saturate<uint8_t>(*values++); });
  } else {
    StoreWide(values, output);
  }
  return {};
}

Status Cast(const KernelContext& op) {
  const Tensor& input = op.input(0);
  if (input.type() == op.output(0).type()) {
    CopyPaced(input.data, input.size_bytes(), op.output(0).data);
    return {};
  }
  return kAnyFloatTensors.contains(input.type()) ? CastFloats(op) : CastIntegers(op);
}

constexpr Kernel kConversionKernels[] = {
    {OpType::kCast, Cast},
    {OpType::kQuantize, ConvertReals},
    {OpType::kDequantize, ConvertReals},
};

}  // namespace

std::span<const Kernel> ConversionKernels() { return kConversionKernels; }

}  // namespace nnd
