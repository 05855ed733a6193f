#include "tools/random_graph/random_graph.h"

#include <algorithm>
#include <cmath>
#include <set>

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

}  // namespace
}  // namespace nnd
