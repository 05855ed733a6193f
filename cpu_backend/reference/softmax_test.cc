#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/operands.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

TEST(Softmax, WorksAlongAnyAxisWithoutOverflow) {
  const Operands inputs = {Floats({2, 2}, {1000, 0, 1000, std::log(3.0F) / 2}), FloatScalar(2),
                           IntScalar(0)};
  EXPECT_OK(CompareValues(RunOperation(kSoftmax, inputs), {2, 2}, {0.5, 0.25, 0.5, 0.75}));
  EXPECT_OK(CompareValues(RunOperation(kLogSoftmax, inputs), {2, 2},
                          {std::log(0.5), std::log(0.25), std::log(0.5), std::log(0.75)}));
  EXPECT_EQ(LevelOfOperation(kSoftmax, inputs), FeatureLevel::k3);
  EXPECT_EQ(LevelOfOperation(kSoftmax, With(inputs, 2, IntScalar(-1))), FeatureLevel::k1);
  EXPECT_ERROR(RunOperation(kSoftmax, With(inputs, 1, FloatScalar(0))), Code::kBadData, "input 1");
  EXPECT_ERROR(RunOperation(kSoftmax, With(inputs, 2, IntScalar(2))), Code::kBadData, "axis 2");
}

TEST(Softmax, SaturatesACertainty) {
  const Operands inputs = {Stored(kTensorQuant8Asymm, {2, 2}, {7, 7, 0, 255}, {1}), FloatScalar(1)};
  const Operands outputs = {OutputOf(kTensorQuant8Asymm, {1.0 / 256})};
  EXPECT_OK(CompareValues(RunOperation(kSoftmax, inputs, outputs), {2, 2}, {128, 128, 0, 255}, 0));
  EXPECT_EQ(LevelOfOperation(kSoftmax, inputs, outputs), FeatureLevel::k1);
  EXPECT_EQ(LevelOfOperation(kSoftmax, inputs), FeatureLevel::kExtended);
}

}  // namespace
}  // namespace nnd
