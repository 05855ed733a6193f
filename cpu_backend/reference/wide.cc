#include "cpu_backend/reference/wide.h"

#include <algorithm>

#include "core/base/half.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

using enum OperandType;

void LoadPerChannel(const Tensor& tensor, float* values) {
  const Quantization& quantization = tensor.quantization();
  const int64_t run = tensor.shape.elements(quantization.channel_dim + 1, tensor.rank());
  const int64_t count = tensor.elements();
  for (int64_t at = 0; at < count;) {
    for (const float scale : quantization.channel_scales) {
      ForPaced(run, [&](int64_t i) {
        values[at + i] = Dequantize(tensor.as<int8_t>()[at + i], scale, 0);
      });
      at += run;
    }
  }
}

}  // namespace

void LoadWide(const Tensor& tensor, float* values) {
  if (tensor.type() == kTensorFloat32) {
    CopyPaced(tensor.as<float>(), tensor.elements(), values);
  } else if (tensor.type() == kTensorFloat16) {
    EachPaced(tensor.view<Half>(),
              [&](const Half value) { *values++ = static_cast<float>(value); });
  } else if (tensor.type() == kTensorFloat64) {
    EachPaced(tensor.view<double>(),
              [&](const double value) { *values++ = static_cast<float>(value); });
  } else if (tensor.type() == kTensorQuant8SymmPerChannel) {
    LoadPerChannel(tensor, values);
  } else {
    const float scale = tensor.scale();
    const int32_t zero_point = tensor.zero_point();
    VisitInteger(tensor.type(), [&]<typename T>() {
      EachPaced(tensor.view<T>(), [&](const T value) {
        *values++ = Dequantize(static_cast<int32_t>(value), scale, zero_point);
      });
    });
  }
}

void LoadWide(const Tensor& tensor, double* values) {
  CopyPaced(tensor.as<double>(), tensor.elements(), values);
}

void LoadWide(const Tensor& tensor, int64_t* values) {
  if (tensor.type() == kTensorBool8) {
    EachPaced(tensor.view<uint8_t>(), [&](const uint8_t value) { *values++ = value != 0 ? 1 : 0; });
    return;
  }
  VisitInteger(tensor.type(),
               [&]<typename T>() { CopyPaced(tensor.as<T>(), tensor.elements(), values); });
}

void StoreWide(const float* values, const Tensor& tensor) {
  if (values == tensor.as<float>()) return;
  if (tensor.type() == kTensorFloat32) {
    CopyPaced(values, tensor.elements(), tensor.as<float>());
  } else if (tensor.type() == kTensorFloat16) {
    EachPaced(tensor.view<Half>(), [&](Half& value) { value = Half(*values++); });
  } else if (tensor.type() == kTensorFloat64) {
    CopyPaced(values, tensor.elements(), tensor.as<double>());
  } else {
    const float scale = tensor.scale();
    const int32_t zero_point = tensor.zero_point();
    VisitInteger(tensor.type(), [&]<typename T>() {
      EachPaced(tensor.view<T>(),
                [&](T& value) { value = Quantize<T>(*values++, scale, zero_point); });
    });
  }
}

void StoreWide(const double* values, const Tensor& tensor) {
  if (values != tensor.as<double>()) CopyPaced(values, tensor.elements(), tensor.as<double>());
}

void StoreWide(const int64_t* values, const Tensor& tensor) {
  if (values == tensor.as<int64_t>()) return;
  if (tensor.type() == kTensorBool8) {
    EachPaced(tensor.view<uint8_t>(), [&](uint8_t& value) { value = *values++ != 0 ? 1 : 0; });
    return;
  }
  VisitInteger(tensor.type(), [&]<typename T>() {
    EachPaced(tensor.view<T>(), [&](T& value) { value = static_cast<T>(*values++); });
  });
}

template <typename T>
Result<T*> WideStorage(const KernelContext& op, const Tensor& tensor) {
  constexpr OperandType kType = std::is_same_v<T, float>    ? kTensorFloat32
                                : std::is_same_v<T, double> ? kTensorFloat64
                                                            : kTensorInt64;
  if (tensor.type() == kType) return tensor.as<T>();
  NND_ASSIGN(const std::span<T> scratch, op.Scratch<T>(tensor.elements()));
  return scratch.data();
}

template <typename T>
Result<const T*> WideInput(const KernelContext& op, size_t index) {
  const Tensor& input = op.input(index);
  NND_ASSIGN(T* const values, WideStorage<T>(op, input));
  if (values != input.as<T>()) LoadWide(input, values);
  return values;
}

template Result<float*> WideStorage(const KernelContext&, const Tensor&);
template Result<double*> WideStorage(const KernelContext&, const Tensor&);
template Result<int64_t*> WideStorage(const KernelContext&, const Tensor&);
template Result<const float*> WideInput(const KernelContext&, size_t);
template Result<const double*> WideInput(const KernelContext&, size_t);
template Result<const int64_t*> WideInput(const KernelContext&, size_t);

Result<const std::byte*> RescaledInput(const KernelContext& op, size_t index) {
  const Tensor& input = op.input(index);
  const Tensor& output = op.output(0);
  if (!kScaledTensors.contains(input.type()) || input.quantization() == output.quantization()) {
    return input.data;
  }
  NND_ASSIGN(const float* const reals, WideInput<float>(op, index));
  NND_ASSIGN(std::byte* const bytes, op.host().AllocateScratch(input.size_bytes()));
  StoreWide(reals, {.operand = output.operand, .shape = input.shape, .data = bytes});
  return bytes;
}

}  // namespace nnd
