#include <numeric>
#include <random>

#include "nnd/graph_builder.h"
#include "tests/support/examples.h"
#include "tests/support/operands.h"
#include "tests/support/operation_cases.h"
#include "tests/support/test_machine.h"

namespace nnd::daemon {
namespace {

using enum OpType;
using enum OperandType;

/// One operation, whose first input arrives at run time.
Graph OfFirstInput(OpType type, const Operands& inputs, const Operands& outputs) {
  Graph graph = SingleOperation(type, inputs, outputs);
  Subgraph& main = graph.subgraphs[0];
  main.inputs = {main.operations[0].inputs[0]};
  main.operands[main.inputs[0]].lifetime = Lifetime::kInput;
  main.operands[main.inputs[0]].value = {};
  return graph;
}

/// Expects the reference's answer beside a driver of level 8, and returns what that was given.
std::vector<std::string> RunOnDriver(const Graph& graph, const TestTensor& input,
                                     const std::vector<OpType>& supported = {}) {
  Machine machine;
  machine.AddDriver(supported).info.feature_level = FeatureLevel::k8;
  const auto model = machine.Compile(graph);
  const auto expected = RunGraph(graph, {input});
  EXPECT_OK(model);
  EXPECT_OK(expected);
  if (!model.ok() || !expected.ok()) return {};
  const TestTensor& first = expected->front();
  const double tolerance = kQuant8Tensors.contains(first.type) ? 1 : 1e-5;
  EXPECT_OK(
      CompareValues(RunPrepared(**model, graph, {input}), first.shape, Numbers(first), tolerance));
  std::vector<std::string> types;
  const ipc::PlanReport report = (*model)->DescribePlans().at(0);
  for (const ipc::StepReport& step : report.steps) {
    for (const ipc::OperationReport& operation : step.operations) {
      if (step.device != "nnd-cpu") types.push_back(operation.type);
    }
  }
  return types;
}

TEST(LoweringTest, EveryExampleKeepsItsAnswer) {
  int lowered = 0;
  for (const OpType type : {kErf,
                            kGelu,
                            kCeil,
                            kSoftplus,
                            kLayerNorm,
                            kRmsNorm,
                            kBroadcastTo,
                            kTranspose,
                            kMean,
                            kMul,
                            kDiv,
                            kQuantize,
                            kQuantizeLinear,
                            kDequantizeLinear,
                            kFullyConnected,
                            kBatchMatmul,
                            kAveragePool2d,
                            kLogistic,
                            kTanh,
                            kSoftmax,
                            kReduceSum}) {
    for (const Example& example : ExamplesOf(type)) {
      SCOPED_TRACE(Name(type));
      const Graph graph = OfFirstInput(type, example.inputs, example.outputs);
      const bool ran = !RunOnDriver(graph, example.inputs[0]).empty();
      lowered += ran && *ValidateGraph(graph) == FeatureLevel::kExtended;
    }
  }
  EXPECT_GE(lowered, 15);
}

TEST(LoweringTest, FunctionsHoldOverTheirWholeRange) {
  std::vector<float> values{-1e30F, 1e30F, 0, 1e-20F};
  for (int i = -3000; i <= 3000; ++i) values.push_back(static_cast<float>(i) / 300);
  const TestTensor x = Floats({std::ssize(values)}, values);
  const Operands outputs{OutputOf(kTensorFloat32)};
  for (const OpType type : {kErf, kSoftplus, kCeil}) {
    EXPECT_FALSE(RunOnDriver(OfFirstInput(type, {x}, outputs), x).empty()) << Name(type);
  }
  for (const bool approximate : {false, true}) {
    EXPECT_FALSE(
        RunOnDriver(OfFirstInput(kGelu, {x, BoolScalar(approximate)}, outputs), x).empty());
  }
}

Graph Rearrangement(const Shape& outer, const std::vector<int32_t>& inner,
                    const std::vector<int32_t>& order) {
  GraphBuilder builder;
  uint32_t x = builder.Input(kTensorFloat32, outer);
  x = builder.Apply(kReshape, {x, builder.Int32Vector(inner)});
  x = builder.Apply(kTranspose, {x, builder.Int32Vector(order)});
  builder.MarkOutput(
      builder.Apply(kReshape, {x, builder.Int32Vector({outer.begin(), outer.end()})}));
  return builder.Build();
}

TEST(LoweringTest, AChannelShuffleBecomesWhatTheDriverHas) {
  using Types = std::vector<std::string>;
  const TestTensor x = Counting({2, 6, 4, 5});
  const Graph first = Rearrangement(x.shape, {2, 2, 3, 4, 5}, {0, 2, 1, 3, 4});
  EXPECT_EQ(RunOnDriver(first, x), Types{"CHANNEL_SHUFFLE"});
  EXPECT_EQ(RunOnDriver(first, x, {kReshape, kTranspose}),
            (Types{"RESHAPE", "TRANSPOSE", "RESHAPE"}));
  EXPECT_EQ(RunOnDriver(first, x, {kAdd}), Types());
  const TestTensor y = Counting({1, 4, 5, 6});
  EXPECT_EQ(RunOnDriver(Rearrangement(y.shape, {1, 4, 5, 3, 2}, {0, 1, 2, 4, 3}), y),
            Types{"CHANNEL_SHUFFLE"});
}

TEST(LoweringTest, RandomRearrangementsKeepTheirAnswers) {
  std::mt19937 random(1);
  int lowered = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int32_t> inner(5 + random() % 2);
    for (int32_t& size : inner) size = static_cast<int32_t>(1 + random() % 3);
    std::vector<int32_t> order(inner.size());
    std::iota(order.begin(), order.end(), 0);
    for (uint32_t swaps = 1 + random() % 2; swaps > 0; --swaps) {
      std::swap(order[random() % order.size()], order[random() % order.size()]);
    }
    const int64_t rest = std::reduce(inner.begin() + 3, inner.end(), 1, std::multiplies());
    const TestTensor x = Counting({inner[0], int64_t{inner[1]} * inner[2], rest});
    lowered += !RunOnDriver(Rearrangement(x.shape, inner, order), x,
                            {kTranspose, kReshape, kChannelShuffle})
                    .empty();
  }
  EXPECT_GT(lowered, 250);
}

TEST(LoweringTest, AProductWithWeightsPerChannelBecomesAConvolution) {
  const TestTensor x = Stored(kTensorQuant8Asymm, {2, 3}, {0, 100, 255, 7, 90, 130}, {0.5, 100});
  const TestTensor weights = Stored(kTensorQuant8SymmPerChannel, {2, 3}, {1, -2, 3, 127, 0, -127},
                                    {.channel_scales = {0.25, 0.01F}});
  for (const TestTensor& bias : {OmittedTensor(kTensorInt32), Ints({2}, {40, -900})}) {
    const Graph graph = OfFirstInput(kFullyConnected, {x, weights, bias, IntScalar(0)},
                                     {OutputOf(kTensorQuant8Asymm, {1, 128})});
    EXPECT_EQ(RunOnDriver(graph, x).at(1), "CONV_2D");
  }
}

TEST(LoweringTest, AnErrorNamesWhatTheDeviceLacksWhateverTheShapes) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd});
  driver.info.feature_level = FeatureLevel::k2;  // Which takes no unknown shapes.
  machine.request.named = true;
  EXPECT_ERROR(machine.Compile(Chain({kAdd, kAdd, kMul}, {kUnknownDim})), Code::kBadData,
               "operation 2 (MUL)");
}

}  // namespace
}  // namespace nnd::daemon
