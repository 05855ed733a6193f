#include <gtest/gtest.h>

#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

TEST(Normalization, DividesByALength) {
  const TestTensor x = Floats({2, 2}, {3, -4, 0, 0});
  const Operands local = Operands{Floats({3}, {1, 2, 3}), IntScalar(1)} + FloatScalars({2, 2, 2});
  ExpectResults({
      {kL2Normalization, {x}, {Floats({2, 2}, {0.6, -0.8, 0, 0})}},
      {kL2Normalization, {x, IntScalar(0)}, {Floats({2, 2}, {1, -1, 0, 0})}},
      {kL2Normalization,
       {Stored(kTensorQuant8Asymm, {2, 2}, {13, 6, 11, 10}, {0.5, 10})},
       {Stored(kTensorQuant8Asymm, {2, 2}, {205, 26, 255, 128}, {1. / 128, 128})}},
      {kLocalResponseNormalization, local, {Floats({3}, {1. / 144, 2. / 900, 3. / 784})}},
  });
  ExpectRefusals({
      {kL2Normalization, {x, IntScalar(2)}, "input 1 names axis 2"},
      {kLocalResponseNormalization, With(local, 1, IntScalar(-1)), "input 1 is -1"},
  });
  ExpectLevels({
      {kL2Normalization, {Counting({1, 1, 1, 2})}, FeatureLevel::k1},
      {kL2Normalization, {x}, FeatureLevel::k3},
      {kL2Normalization, {Counting({1, 1, 1, 1, 2})}, FeatureLevel::kExtended},
  });
}

TEST(Normalization, Standardizes) {
  const Operands image = Operands{Floats({1, 2, 1, 2}, {0, 8, 8, 8})} + FloatScalars({5, 1, 9});
  const Operands layer = {Floats({1, 2}, {-1, 7}), Floats({2}, {1, 2}), Floats({2}, {10, 20}),
                          IntScalar(-1), FloatScalar(9)};
  ExpectResults({
      {kInstanceNormalization, image + BoolScalar(false), {Floats({1, 2, 1, 2}, {-3, 1, 5, 1})}},
      {kInstanceNormalization, image + BoolScalar(true), {Floats({1, 2, 1, 2}, {-3, 5, 1, 1})}},
      {kLayerNorm, layer, {Floats({1, 2}, {9.2, 21.6})}},
      {kRmsNorm, {layer[0], layer[1], layer[3], FloatScalar(0)}, {Floats({1, 2}, {-0.2, 2.8})}},
  });
  ExpectRefusals({{kLayerNorm, With(layer, 2, Counting({3})), "input 2 has shape [3]"}});
}

TEST(RuntimeQuantization, TakesScalesAsTensors) {
  const auto bytes = [](const Shape& shape, const std::vector<double>& values) {
    return Stored(kTensorQuant8Asymm, shape, values, {1});
  };
  const Operands by_row =
      Operands{Floats({2, 2}, {2.5, 3.5, -30, 900}), Floats({2}, {1, 2}), bytes({2}, {0, 20})} +
      IntScalars({0, 0});
  ExpectResults({
      {kQuantizeLinear, by_row, {bytes({2, 2}, {2, 4, 5, 255})}},
      {kDequantizeLinear,
       With(With(by_row, 0, bytes({3}, {1, 2, 23})), 4, IntScalar(2)),
       {Floats({3}, {1, 2, 6})}},
      {kDynamicQuantize,
       {Floats({3}, {-10, 1, 500})},
       {bytes({3}, {0, 5, 255}), Floats({}, {2}), bytes({}, {5})}},
  });
}

}  // namespace
}  // namespace nnd
