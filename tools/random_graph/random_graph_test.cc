#include "tools/random_graph/random_graph.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/half.h"
#include "core/ops/validate.h"
#include "tests/support/expect.h"
#include "tools/random_graph/compare.h"
#include "tools/random_graph/draft.h"
#include "tools/random_graph/shrink.h"

namespace nnd {
namespace {

Result<std::vector<TensorValue>> Evaluate(const GraphCase& graph_case) {
  std::vector<TestTensor> inputs;
  for (const TensorValue& input : graph_case.inputs) {
    inputs.push_back(graph_case.graph.main().input(inputs.size()));
    inputs.back().value = input.bytes;
  }
  NND_ASSIGN(const auto outputs, RunGraph(graph_case.graph, inputs));
  std::vector<TensorValue> values;
  for (const TestTensor& output : outputs) values.push_back({output.shape, output.value});
  return values;
}

bool Has(const GraphCase& graph_case, OpType type) {
  const auto& operations = graph_case.graph.main().operations;
  return std::ranges::find(operations, type, &Operation::type) != operations.end();
}

TEST(RandomGraphTest, EveryRecipeGivesAnNnapiOperationThatRuns) {
  std::set<OpType> made;
  for (const OpForm& form : AllOpForms()) {
    const auto graph_case = RandomGraph(1, {.forms = {form}});
    if (!graph_case) continue;
    made.insert(form.op);
    EXPECT_OK(Evaluate(*graph_case)) << ToString(*graph_case);
  }
  for (const auto recipes : {ArithmeticRecipes(), MovementRecipes()}) {
    for (const Recipe& recipe : recipes)
      EXPECT_TRUE(made.contains(recipe.type)) << Name(recipe.type);
  }
}

TEST(RandomGraphTest, ControlFlowAndRecurrentCellsRunAtEverySize) {
  for (const int64_t wide_dim : {0, 33}) {
    std::set<OpType> made;
    for (const OpForm& form : SoloOpForms()) {
      for (uint64_t seed = 0; seed < 8; ++seed) {
        const auto graph_case = RandomGraph(seed, {.forms = {form}, .wide_dim = wide_dim});
        if (!graph_case) continue;
        made.insert(form.op);
        ASSERT_ASSIGN(const FeatureLevel level, ValidateGraph(graph_case->graph));
        EXPECT_LE(level, FeatureLevel::k8);
        EXPECT_OK(Evaluate(*graph_case)) << ToString(*graph_case);
      }
    }
    EXPECT_EQ(made.size(), RecurrentRecipes().size() + ControlFlowRecipes().size());
  }
}

TEST(RandomGraphTest, AWideGraphHasAnAxisOfThatSize) {
  for (const OpForm& form : AllOpForms()) {
    if (form.op == OpType::kReduceProd || !RandomGraph(1, {.forms = {form}})) continue;
    const auto graph_case = RandomGraph(1, {.forms = {form}, .max_dim = 4, .wide_dim = 64});
    ASSERT_TRUE(graph_case) << Name(form.op);
    EXPECT_EQ(std::ranges::max(graph_case->inputs[0].shape), 64) << Name(form.op);
  }
}

TEST(RandomGraphTest, CoarseFloatsAreExactInFloat16) {
  const OpForm form{OpType::kFloor, OperandType::kTensorFloat32};
  const GraphCase coarse =
      RandomGraph(1, {.forms = {form}, .wide_dim = 64, .float32_bits = 11}).value();
  for (const float value : coarse.inputs[0].bytes.as<float>()) {
    EXPECT_EQ(static_cast<float>(Half(value)), value);
  }
}

TEST(RandomGraphTest, GraphsAreRepeatableAndKeepToTheirLevel) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const RandomGraphOptions options{.operations = 6, .max_level = FeatureLevel(1 + seed % 8)};
    const GraphCase graph_case = RandomGraph(seed, options).value();
    ASSERT_EQ(ToString(graph_case), ToString(RandomGraph(seed, options).value()));
    ASSERT_ASSIGN(const FeatureLevel level, ValidateGraph(graph_case.graph));
    EXPECT_LE(level, options.max_level);
    EXPECT_OK(Evaluate(graph_case)) << ToString(graph_case);
  }
}

TEST(RandomGraphTest, ShrinksToTheOperationAtFault) {
  const RandomGraphOptions options{.forms = {{OpType::kAdd, OperandType::kTensorFloat32},
                                             {OpType::kTanh, OperandType::kTensorFloat32}},
                                   .operations = 12};
  const GraphCase small = Shrink(RandomGraph(3, options).value(), options, Evaluate,
                                 [](const GraphCase& each) { return Has(each, OpType::kTanh); });
  ASSERT_EQ(small.graph.main().operations.size(), 1);
  EXPECT_TRUE(Has(small, OpType::kTanh));
  EXPECT_EQ(small.inputs.at(0).shape.elements(), 1);
}

TEST(CompareTest, AllowsRoundingAndNothingMore) {
  const auto compare = [](float expected, float actual) {
    return CompareTensors({}, {{1}, Bytes::Of<float>({expected})},
                          {{1}, Bytes::Of<float>({actual})}, {});
  };
  EXPECT_OK(compare(1, 1.00001F));
  EXPECT_OK(compare(NAN, NAN));
  EXPECT_ERROR(compare(1, 1.001F), Code::kOpFailed, "element 0 is 1.001, expected 1");
  EXPECT_ERROR(compare(1, NAN), Code::kOpFailed, "is nan");
  EXPECT_ERROR(compare(INFINITY, 1), Code::kOpFailed, "expected inf");
}

TEST(CompareTest, SumsErrorsButNotWhereAClampHidesThem) {
  ErrorSums sums;
  EXPECT_OK(CompareTensors({OperandType::kTensorQuant8Asymm, {5}, {1}},
                           {{5}, Bytes::Of<uint8_t>({0, 0, 5, 6, 9})},
                           {{5}, Bytes::Of<uint8_t>({0, 0, 4, 6, 7})}, {.quantized = 2}, &sums));
  EXPECT_EQ(sums.count, 3);
  EXPECT_EQ(sums.sum, -1.5);
  EXPECT_EQ(sums.squares, 1.25);
}

}  // namespace
}  // namespace nnd
