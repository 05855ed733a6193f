#include "cpu_backend/reference/runs.h"

#include <cmath>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

template <typename Visitor>
void VisitNumber(OperandType type, Visitor visitor) {
  if (type == OperandType::kTensorFloat32) return visitor.template operator()<float>();
  if (type == OperandType::kTensorFloat64) return visitor.template operator()<double>();
  VisitInteger(type, visitor);
}

void LoadShifted(const Tensor& tensor, Run run, double zero, std::span<double> values) {
  VisitNumber(tensor.type(), [&]<typename T>() {
    const T* const data = tensor.as<T>();
    EachPaced(values, [&](double& value) {
      value = static_cast<double>(data[run.offset]) - zero;
      run.offset += run.stride;
    });
  });
}

}  // namespace

void LoadStored(const Tensor& tensor, Run run, std::span<double> values) {
  LoadShifted(tensor, run, 0, values);
}

void LoadCentered(const Tensor& tensor, Run run, std::span<double> values) {
  LoadShifted(tensor, run, tensor.zero_point(), values);
}

void LoadReal(const Tensor& tensor, Run run, std::span<double> values) {
  LoadCentered(tensor, run, values);
  if (tensor.scale() == 0) return;
  EachPaced(values, [&](double& value) { value *= tensor.scale(); });
}

void StoreStored(std::span<const double> values, const Tensor& tensor, Run run) {
  VisitNumber(tensor.type(), [&]<typename T>() {
    T* const data = tensor.as<T>();
    EachPaced(values, [&](const double value) {
      if constexpr (std::is_floating_point_v<T>) {
        data[run.offset] = static_cast<T>(value);
      } else {
        data[run.offset] = Saturate<T>(std::round(value));
      }
      run.offset += run.stride;
    });
  });
}

void StoreReal(std::span<double> values, const Tensor& tensor, Run run) {
  if (tensor.scale() != 0) {
    EachPaced(values, [&](double& value) {
      value = std::round(value / tensor.scale()) + tensor.zero_point();
    });
  }
  StoreStored(values, tensor, run);
}

void StoreRescaled(std::span<double> values, const Tensor& like, Activation activation,
                   const Tensor& tensor, Run run) {
  if (like.scale() != tensor.scale() || like.zero_point() != tensor.zero_point()) {
    const double factor = double{like.scale()} / tensor.scale();
    EachPaced(values, [&](double& value) {
      value = (value - like.zero_point()) * factor + tensor.zero_point();
    });
  }
  if (activation != Activation::kNone) {
    Range<double> range{FloatRange(activation).min, FloatRange(activation).max};
    if (tensor.type() != OperandType::kTensorFloat32) {
      const auto [min, max] = QuantizedRange(activation, tensor);
      range = {static_cast<double>(min), static_cast<double>(max)};
    }
    EachPaced(values, [&](double& value) { value = range.Clamp(value); });
  }
  StoreStored(values, tensor, run);
}

}  // namespace nnd
