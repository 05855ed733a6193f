// Shorthand for the long input lists of operations.
#pragma once

#include <initializer_list>
#include <vector>

#include "nnd/op_type.h"
#include "tests/support/run_graph.h"

namespace nnd {

using Operands = std::vector<TestTensor>;

Operands operator+(Operands front, const Operands& back);
Operands operator+(Operands front, const TestTensor& back);
Operands IntScalars(std::initializer_list<int32_t> values);
Operands FloatScalars(std::initializer_list<float> values);
/// `operands`, with `value` at `index`.
Operands With(Operands operands, size_t index, const TestTensor& value);

/// A tensor of any standard type, from the values as they are stored.
TestTensor Stored(OperandType type, const Shape& shape, const std::vector<double>& values,
                  Quantization quantization = {});
/// The same with one value throughout.
TestTensor Filled(OperandType type, const Shape& shape, double value,
                  Quantization quantization = {});

/// The feature level of one operation, which must be valid. With no `outputs`, it has one, typed
/// like input 0.
FeatureLevel LevelOfOperation(OpType type, const Operands& inputs, Operands outputs = {});

}  // namespace nnd
