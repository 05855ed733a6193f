// A few small, valid uses of every operation but IF and WHILE.
#pragma once

#include <string_view>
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

/// From the notation that examples.cc describes, with `main` for its T.
Example ParseExample(OpType type, std::string_view operands, OperandType main);

/// A constant of the type and quantization of `like`, whose stored values repeat `pattern`.
TestTensor Repeating(const Operand& like, const Shape& shape, const std::vector<double>& pattern);

}  // namespace nnd
