// Uses of every operation but IF and WHILE, at a size that takes a while.
#pragma once

#include <string_view>
#include <vector>

#include "tests/support/examples.h"

namespace nnd {

struct LargeCase {
  std::string_view operations;
  std::string_view operands;  ///< As ParseExample takes them.
  OperandType main = OperandType::kTensorFloat32;
};

std::vector<LargeCase> LargeCasesOf(OpType type);

/// Makes the first input, or the first large one, an input of the model, so that nothing is folded.
Graph LargeGraphOf(const Example& example);

}  // namespace nnd
