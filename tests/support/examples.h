// A few small, valid uses of every operation but IF and WHILE.
#pragma once

#include <vector>

#include "tests/support/operands.h"

namespace nnd {

struct Example {
  OpType type{};
  Operands inputs;
  Operands outputs;
};

/// Every operation but IF and WHILE.
std::vector<OpType> OperationsWithKernels();

/// The examples of `type`, each in every element type with which it runs.
/// An example that runs with none fails the current test.
std::vector<Example> ExamplesOf(OpType type);

/// A constant of the type and quantization of `like`, whose stored values repeat `pattern`.
TestTensor Repeating(const Operand& like, const Shape& shape, const std::vector<double>& pattern);

}  // namespace nnd
