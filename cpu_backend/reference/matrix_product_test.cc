#include "tests/support/expect.h"
#include "tests/support/operands.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

TEST(FullyConnected, FlattensItsInputAndActivates) {
  const Operands inputs = {Halves({1, 1, 4}, {1, 2, 3, 4}), Halves({2, 2}, {1, 1, -1, 0}),
                           Halves({2}, {0, 2}), IntScalar(3)};
  EXPECT_OK(CompareValues(RunOperation(kFullyConnected, inputs), {2, 2}, {3, 1, 6, 0}));
  EXPECT_ERROR(RunOperation(kFullyConnected, With(inputs, 0, Halves({1, 3}, {1, 2, 3}))),
               Code::kBadData, "input 0 has 3 elements");
}

TEST(FullyConnected, SpansManyTiles) {
  constexpr int kRows = 70;
  constexpr int kUnits = 600;
  std::vector<float> ramp(kUnits);
  std::vector<double> expected;
  for (int i = 0; i < kUnits; ++i) ramp[i] = static_cast<float>(i);
  for (int row = 0; row < kRows; ++row) {
    for (int unit = 0; unit < kUnits; ++unit) expected.push_back((row + 1) * unit);
  }
  const Operands inputs = {Floats({kRows, 1}, {ramp.begin(), ramp.begin() + kRows}),
                           Floats({kUnits, 1}, ramp), Floats({kUnits}, ramp), IntScalar(0)};
  EXPECT_OK(CompareValues(RunOperation(kFullyConnected, inputs), {kRows, kUnits}, expected));
}

TEST(FullyConnected, SumsInt16PastThirtyTwoBits) {
  const Operands inputs = {Filled(kTensorQuant16Symm, {1, 1024}, 32767, {1}),
                           Filled(kTensorQuant8Symm, {1, 1024}, 127, {1}),
                           Stored(kTensorInt64, {1}, {1e10}), IntScalar(0)};
  const Operands outputs = {OutputOf(kTensorQuant16Symm, {1 << 20})};
  EXPECT_OK(CompareValues(RunOperation(kFullyConnected, inputs, outputs), {1, 1}, {13601}, 0));
  EXPECT_EQ(LevelOfOperation(kFullyConnected, inputs, outputs), FeatureLevel::kExtended);
}

TEST(FullyConnected, RefusesABiasOnAnotherScale) {
  const TestTensor one = Stored(kTensorQuant8Asymm, {1, 1}, {1}, {0.5});
  EXPECT_ERROR(
      RunOperation(kFullyConnected, {one, one, Stored(kTensorInt32, {1}, {1}, {1}), IntScalar(0)}),
      Code::kBadData, "input 2 has scale 1, expected 0.25");
}

TEST(HybridFullyConnected, QuantizesEachRowOnItsOwnRange) {
  const auto run = [](const std::vector<float>& rows, bool asymmetric) {
    return RunOperation(kHybridFullyConnected,
                        {Floats({2, 2}, rows), Stored(kTensorQuant8Symm, {1, 2}, {0, 4}, {0.5}),
                         Floats({1}, {1}), IntScalar(0), BoolScalar(asymmetric)});
  };
  EXPECT_OK(CompareValues(run({127, 1.4, 0, 0}, false), {2, 1}, {3, 1}));
  EXPECT_OK(CompareValues(run({255, 1.4, -510, -3.2}, true), {2, 1}, {3, -7}));
}

TEST(MatMul, TransposesAndBroadcasts) {
  const Operands inputs = {Floats({2, 2, 1}, {1, 2, 3, 4}), Floats({1, 2}, {1, 10}),
                           BoolScalar(true), BoolScalar(true)};
  EXPECT_OK(CompareValues(RunOperation(kBatchMatmul, inputs), {2, 1, 1}, {21, 43}));
  EXPECT_EQ(LevelOfOperation(kBatchMatmul, inputs), FeatureLevel::kExtended);
  EXPECT_EQ(LevelOfOperation(kBatchMatmul, With(inputs, 1, inputs[0])), FeatureLevel::k6);
  EXPECT_ERROR(RunOperation(kBatchMatmul, With(inputs, 3, BoolScalar(false))), Code::kBadData,
               "depth of 1, expected 2");
}

TEST(MatMul, TakesVectorsEmptyDepthsAndWrappingIntegers) {
  EXPECT_OK(CompareValues(RunOperation(kMatMul, {Ints({2}, {INT32_MAX, 1}), Ints({2}, {2, 7})}), {},
                          {5}, 0));
  EXPECT_OK(CompareValues(RunOperation(kMatMul, {Floats({2, 0}, {}), Floats({0, 1}, {})}), {2, 1},
                          {0, 0}));
}

TEST(MatMulInteger, SubtractsAZeroPointForEachRow) {
  const Operands inputs = {Stored(kTensorQuant8Asymm, {2, 2}, {3, 4, 10, 20}, {1}),
                           Stored(kTensorQuant8AsymmSigned, {2, 1}, {-1, 2}, {1}),
                           Stored(kTensorQuant8Asymm, {2}, {1, 10}, {1}),
                           OmittedTensor(kTensorInt32)};
  EXPECT_OK(CompareValues(RunOperation(kMatMulInteger, inputs, {OutputOf(kTensorInt32)}), {2, 1},
                          {4, 20}, 0));
}

}  // namespace
}  // namespace nnd
