#include "tests/support/operands.h"

#include "core/base/half.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/visit.h"
#include "tests/support/expect.h"

namespace nnd {

Operands operator+(Operands front, const Operands& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Operands operator+(Operands front, const TestTensor& back) {
  front.push_back(back);
  return front;
}

Operands IntScalars(std::initializer_list<int32_t> values) {
  Operands operands;
  for (const int32_t value : values) operands.push_back(IntScalar(value));
  return operands;
}

Operands FloatScalars(std::initializer_list<float> values) {
  Operands operands;
  for (const float value : values) operands.push_back(FloatScalar(value));
  return operands;
}

Operands With(Operands operands, size_t index, const TestTensor& value) {
  operands.at(index) = value;
  return operands;
}

TestTensor Stored(OperandType type, const Shape& shape, const std::vector<double>& values,
                  Quantization quantization) {
  const auto make = [&]<typename T>() {
    std::vector<T> stored;
    for (const double value : values) {
      if constexpr (std::is_integral_v<T>) {
        stored.push_back(Saturate<T>(value));
      } else if constexpr (std::is_same_v<T, double>) {
        stored.push_back(value);
      } else {
        stored.push_back(T(static_cast<float>(value)));
      }
    }
    return MakeTensor(type, shape, stored, quantization);
  };
  using enum OperandType;
  switch (type) {
    case kFloat32:
    case kTensorFloat32: return make.operator()<float>();
    case kTensorFloat64: return make.operator()<double>();
    case kFloat16:
    case kTensorFloat16: return make.operator()<Half>();
    case kInt32:
    case kUint32: return make.operator()<int32_t>();
    default: return VisitInteger(type, make);
  }
}

TestTensor Filled(OperandType type, const Shape& shape, double value, Quantization quantization) {
  return Stored(type, shape, std::vector<double>(shape.elements(), value), std::move(quantization));
}

FeatureLevel LevelOfOperation(OpType type, const Operands& inputs, Operands outputs) {
  if (outputs.empty()) outputs.push_back(OutputOf(inputs[0].type, inputs[0].quantization));
  const Result<FeatureLevel> level = ValidateGraph(SingleOperation(type, inputs, outputs));
  EXPECT_OK(level);
  return level.ok() ? *level : FeatureLevel::k1;
}

}  // namespace nnd
