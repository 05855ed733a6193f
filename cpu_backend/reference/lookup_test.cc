#include <algorithm>
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

TEST(Lookup, CopiesRowsByIndexOrByKey) {
  const TestTensor table = Counting({3, 2});
  const TestTensor hits = Stored(kTensorQuant8Asymm, {3}, {1, 0, 1}, {1});
  ExpectResults({
      {kEmbeddingLookup, {IntList({2, 0}), table}, {Floats({2, 2}, {4, 5, 0, 1})}},
      {kHashtableLookup,
       {IntList({40, 41, 7}), IntList({-5, 7, 40}), table},
       {Floats({3, 2}, {4, 5, 0, 0, 2, 3}), hits}},
  });
  ExpectRefusals({
      {kEmbeddingLookup, {IntList({3}), table}, "input 0 has the index 3", {OutputOf(table.type)}},
      {kHashtableLookup,
       {IntList({1}), IntList({3, 2, 1}), table},
       "input 1 is not in ascending order",
       {OutputOf(table.type), OutputOf(hits.type, {1})}},
  });
}

TEST(Lookup, ProjectsOntoTheSignsOfHashes) {
  // FarmHash's fingerprints of the seeds 0.5 and 1.5, each followed by 7, are positive; the others
  // negative.
  const Operands inputs = {Floats({2, 2}, {0.5, 2.5, 3.5, 1.5}), IntList({7}),
                           OmittedTensor(kTensorFloat32)};
  ExpectResults({
      {kLshProjection, inputs + IntScalar(2), {IntList({1, 0, 0, 1})}},
      {kLshProjection, inputs + IntScalar(1), {IntList({0b10, 0b01})}},
      {kLshProjection, inputs + IntScalar(3), {IntList({0b010, 0b101})}},
      {kLshProjection, With(inputs, 2, Floats({1}, {-1})) + IntScalar(2), {IntList({0, 1, 1, 0})}},
  });
}

TEST(Multinomial, DrawsInProportionAndRepeatsForASeed) {
  constexpr int kSamples = 4000;
  const auto draw = [](int32_t seed) {
    const Result<Operands> outputs =
        RunOperation(kRandomMultinomial,
                     {Floats({1, 3}, {500, -INFINITY, 500 + std::log(3.F)}), IntScalar(kSamples),
                      IntList({seed, 0})},
                     {OutputOf(kTensorInt32)});
    EXPECT_OK(outputs);
    return outputs.ok() ? Numbers(outputs->at(0)) : std::vector<double>();
  };
  const std::vector<double> samples = draw(1);
  EXPECT_NEAR(std::ranges::count(samples, 0), kSamples * 0.25, 120);
  EXPECT_EQ(std::ranges::count(samples, 0) + std::ranges::count(samples, 2), kSamples);
  EXPECT_TRUE(samples == draw(1));
  EXPECT_TRUE(samples != draw(2));
  EXPECT_TRUE(draw(0) != draw(0));
}

}  // namespace
}  // namespace nnd
