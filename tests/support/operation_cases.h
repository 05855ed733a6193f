// Tables of single operations, run on nnapi-reference. A failure points at its row.
#pragma once

#include <initializer_list>
#include <source_location>
#include <string_view>

#include "tests/support/operands.h"

namespace nnd {

struct ResultCase {
  OpType type{};
  Operands inputs;
  /// Declared with these types and unknown shapes, unless their rank is 0.
  Operands expected;
  std::source_location row = std::source_location::current();
};

struct RefusalCase {
  OpType type{};
  Operands inputs;
  std::string_view words;
  Operands outputs;  ///< If empty, there is one, typed like input 0.
  std::source_location row = std::source_location::current();
};

struct LevelCase {
  OpType type{};
  Operands inputs;
  FeatureLevel level = FeatureLevel::k1;
  Operands outputs;  ///< If empty, there is one, typed like input 0.
  std::source_location row = std::source_location::current();
};

/// Each case runs twice: with constants, and with inputs that arrive at run time.
void ExpectResults(std::initializer_list<ResultCase> cases);
/// The same, expecting kBadData with the operation's name and `words`.
void ExpectRefusals(std::initializer_list<RefusalCase> cases);
void ExpectLevels(std::initializer_list<LevelCase> cases);

TestTensor Longs(const Shape& shape, const std::vector<int64_t>& values);
TestTensor Bools(const Shape& shape, const std::vector<uint8_t>& values);
/// TENSOR_INT32 of rank 1.
TestTensor IntList(const std::vector<int32_t>& values);
/// TENSOR_FLOAT32 that holds 0, 1, 2 and so on.
TestTensor Counting(const Shape& shape);

}  // namespace nnd
