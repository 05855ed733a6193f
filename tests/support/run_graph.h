// Runs graphs and single operations on a Device, in this process.
#pragma once

#include <iosfwd>
#include <vector>

#include "nnd/device.h"

namespace nnd {

/// A tensor or scalar with its value. One of Lifetime::kOmitted is omitted.
using TestTensor = Operand;

template <typename T>
TestTensor MakeTensor(OperandType type, const Shape& shape, const std::vector<T>& values,
                      Quantization quantization = {}) {
  return {.type = type,
          .shape = shape,
          .quantization = std::move(quantization),
          .lifetime = Lifetime::kConstant,
          .value = Bytes::Of(values)};
}
TestTensor Floats(const Shape& shape, const std::vector<float>& values);
TestTensor Halves(const Shape& shape, const std::vector<float>& values);
TestTensor Ints(const Shape& shape, const std::vector<int32_t>& values);
TestTensor IntScalar(int32_t value);
TestTensor FloatScalar(float value);
TestTensor BoolScalar(bool value);
TestTensor OmittedTensor(OperandType type);
/// Declares an output whose shape is left to inference.
TestTensor OutputOf(OperandType type, Quantization quantization = {});

/// The stored values of a tensor of any standard type, not dequantized.
std::vector<double> Numbers(const TestTensor& tensor);

/// Executes a prepared `graph`, growing outputs until they fit.
Result<std::vector<TestTensor>> RunPrepared(const PreparedModel& model, const Graph& graph,
                                            const std::vector<TestTensor>& inputs);

/// Validates, prepares and executes `graph`.
Result<std::vector<TestTensor>> RunGraph(Device& device, const Graph& graph,
                                         const std::vector<TestTensor>& inputs,
                                         const PrepareOptions& options = {});
/// The same on nnapi-reference.
Result<std::vector<TestTensor>> RunGraph(const Graph& graph, const std::vector<TestTensor>& inputs);

/// A graph of one operation whose inputs are constants.
Graph SingleOperation(OpType type, const std::vector<TestTensor>& inputs,
                      const std::vector<TestTensor>& outputs);

/// Runs one operation on nnapi-reference. With no `outputs`, it has one, typed like input 0.
Result<std::vector<TestTensor>> RunOperation(OpType type, const std::vector<TestTensor>& inputs,
                                             std::vector<TestTensor> outputs = {});

/// Success if `actual` has `shape`, and each stored value is within `tolerance` * (1 + |expected|),
/// or within `tolerance` for integers. NaN matches NaN.
Status CompareValues(const TestTensor& actual, const Shape& shape,
                     const std::vector<double>& expected, double tolerance = 1e-5);
/// The same for output `index` of a run, which must have succeeded.
Status CompareValues(const Result<std::vector<TestTensor>>& outputs, const Shape& shape,
                     const std::vector<double>& expected, double tolerance = 1e-5,
                     size_t index = 0);

std::ostream& operator<<(std::ostream& out, const Status& status);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, Code code);

}  // namespace nnd
