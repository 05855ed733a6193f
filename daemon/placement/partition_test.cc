#include "daemon/placement/partition.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/ops/validate.h"
#include "daemon/placement/explain.h"
#include "daemon/placement/search.h"
#include "nnd/graph_builder.h"
#include "tests/support/expect.h"
#include "tests/support/graphs.h"

namespace nnd::daemon {
namespace {

using enum OpType;
using Names = std::vector<std::string>;

/// With no `types`, it supports everything.
Candidate Offer(const Graph& graph, const std::string& name, Performance claim,
                const std::vector<OpType>& types = {}) {
  Candidate candidate{.info = {.name = name, .capabilities = Capabilities::Uniform(claim)},
                      .is_cpu = name == "cpu"};
  for (const Subgraph& subgraph : graph.subgraphs) {
    std::vector<Support>& row = candidate.support.emplace_back();
    for (const Operation& operation : subgraph.operations) {
      row.push_back({types.empty() || std::ranges::count(types, operation.type) > 0, "it says no"});
    }
  }
  return candidate;
}

ipc::PlanReport Place(const Graph& graph, const std::vector<Candidate>& candidates,
                      Placement placement, Preference preference = Preference::kFastSingleAnswer) {
  const Result<Partition> partition = PartitionGraph(graph, candidates, placement, preference);
  EXPECT_OK(partition);
  if (!partition.ok()) return {};
  return ExplainPartition(graph, candidates, placement, preference, {}, *partition);
}

Names DevicesOf(const ipc::PlanReport& plan) {
  Names names;
  for (const ipc::StepReport& step : plan.steps) names.push_back(step.device);
  return names;
}

Names Declared(const Graph& graph, const std::vector<Candidate>& candidates) {
  return DevicesOf(Place(graph, candidates, Placement::kDeclared));
}

TEST(DeclaredTest, TheLowestClaimWinsAndTiesGoToTheCpu) {
  const Graph graph = Chain({kAdd, kMul, kSub});
  EXPECT_EQ(Declared(graph, {Offer(graph, "cpu", {}), Offer(graph, "same", {}),
                             Offer(graph, "good", {0.5}, {kAdd, kMul}),
                             Offer(graph, "best", {0.1}, {kMul})}),
            (Names{"good", "best", "cpu"}));
}

TEST(DeclaredTest, LowPowerGoesByPowerWhateverThePlacement) {
  const Graph graph = Chain({kAdd});
  const std::vector offers{Offer(graph, "cpu", {}), Offer(graph, "fast", {0.1, 0.9}),
                           Offer(graph, "frugal", {2, 0.1})};
  for (const Placement placement : {Placement::kDeclared, Placement::kCost}) {
    EXPECT_EQ(DevicesOf(Place(graph, offers, placement, Preference::kLowPower)), Names{"frugal"});
  }
}

TEST(DeclaredTest, TheFigureIsThatOfTheFirstInputOrTheRelaxedOne) {
  Graph graph = Chain({kAdd});
  std::vector offers{Offer(graph, "cpu", {}), Offer(graph, "npu", {0.1})};
  offers[1].info.capabilities.by_type = {{OperandType::kTensorFloat32, {2, 2}}};
  EXPECT_EQ(Declared(graph, offers), Names{"cpu"});
  graph.relaxed = true;
  EXPECT_EQ(Declared(graph, offers), Names{"npu"});
}

TEST(DeclaredTest, ControlFlowCostsItsOwnFigureAndItsSubgraphs) {
  // The CPU's IF costs 1 + (2 + 2) / 2, and its WHILE 1 + 1 + 1.
  for (const Graph& graph : {InsideIf({Chain({kAdd, kMul})}, true).graph, CountingLoop()}) {
    std::vector offers{Offer(graph, "cpu", {}), Offer(graph, "npu", {0.5})};
    Capabilities& claims = offers[1].info.capabilities;
    claims.if_operation = claims.while_operation = {1.9};
    EXPECT_EQ(Declared(graph, offers), Names{"npu"});
    claims.if_operation = claims.while_operation = {2};
    const Names interpreted = Declared(graph, offers);
    EXPECT_EQ(interpreted.front(), "nnd");
    EXPECT_EQ(interpreted.back(), "npu");
  }
}

TEST(DeclaredTest, ADeviceTakesEverythingOfItsOwnThatIsReady) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(OperandType::kTensorFloat32, {4});
  for (const OpType type : {kAbs, kNeg, kAbs, kNeg}) builder.MarkOutput(builder.Apply(type, {x}));
  const Graph graph = builder.Build();
  EXPECT_EQ(Declared(graph, {Offer(graph, "cpu", {}), Offer(graph, "npu", {0.1}, {kNeg})}).size(),
            2);
}

TEST(PartitionTest, AnOperationThatNobodySupportsIsNamed) {
  const Graph graph = Chain({kAdd, kMul, kSub});
  const std::vector offers{Offer(graph, "a", {}, {kAdd}), Offer(graph, "b", {}, {kMul})};
  EXPECT_ERROR(PartitionGraph(graph, offers, Placement::kCost, Preference::kSustainedSpeed),
               Code::kBadData, "operation 2 (SUB): a: it says no; b: it says no");
}

TEST(CostTest, AnAcceleratorIsUsedOnlyWhereItPays) {
  const auto plan_for = [](int64_t elements) {
    const Graph graph = Chain({kAdd, kAdd, kMaximum}, {elements});
    std::vector offers{Offer(graph, "cpu", {}), Offer(graph, "npu", {9}, {kAdd})};
    offers[1].speed = {.call_ns = 1e6, .operation_ns = 0, .byte_ns = 0.001, .unit_ns = {}};
    return Place(graph, offers, Placement::kCost);
  };
  const ipc::PlanReport small = plan_for(1000);
  ASSERT_EQ(DevicesOf(small), Names{"cpu"});
  EXPECT_EQ(small.steps[0].reason,
            "not on npu: not worth the call and the transfer (ADD); "
            "not on npu: unsupported, as it says no (MAXIMUM)");
  const ipc::PlanReport large = plan_for(10'000'000);
  ASSERT_EQ(DevicesOf(large), (Names{"npu", "cpu"}));
  EXPECT_EQ(large.steps[0].output_bytes, 40'000'000);
  EXPECT_EQ(large.steps[1].input_bytes, 80'000'000);
}

TEST(CostTest, ImagesWithTheirChannelsFirstCostMoreToPass) {
  for (const bool channels_first : {false, true}) {
    GraphBuilder builder;
    const Shape shape{1, 8, 8, 8};
    const uint32_t one = builder.Int32(1);
    const std::vector inputs{builder.Input(OperandType::kTensorFloat32, shape),
                             builder.Input(OperandType::kTensorFloat32, {8, 1, 1, 8}),
                             builder.Input(OperandType::kTensorFloat32, {8}),
                             one,
                             one,
                             one,
                             builder.Int32(0),
                             builder.Bool(channels_first)};
    builder.MarkOutput(builder.Apply(kConv2d, inputs, shape));
    const Graph graph = builder.Build();
    std::vector offers{Offer(graph, "cpu", {}), Offer(graph, "npu", {})};
    offers[1].speed = {.layout_byte_ns = 1, .unit_ns = {}};
    EXPECT_EQ(DevicesOf(Place(graph, offers, Placement::kCost)),
              Names{channels_first ? "cpu" : "npu"});
  }
}

/// A graph of which only the edges and sizes matter, with costs for a CPU and some accelerators.
struct Problem {
  Problem(uint64_t seed, size_t operations, size_t accelerators) {
    std::mt19937_64 random(seed);
    const auto between = [&](double low, double high) {
      return low * std::pow(high / low, static_cast<double>(random() % 1000) / 1000);
    };
    costs = {.call_ns = {0, 200}, .byte_ns = {0, 0}};
    std::vector<double> ratios;
    for (size_t i = 0; i < accelerators; ++i) {
      costs.call_ns.push_back(between(5e3, 1e6));
      costs.byte_ns.push_back(between(0.01, 1));
      ratios.push_back(between(0.03, 1.5));
    }
    builder.Input(OperandType::kTensorFloat32, {1000});
    for (uint32_t last = 0; last < operations; ++last) {
      const auto recent = [&] {
        return last - static_cast<uint32_t>(random() % std::min(last + 1, 3U));
      };
      const std::vector inputs{random() % 4 == 0 ? recent() : last, recent()};
      builder.Apply(kMaximum, inputs, {static_cast<int64_t>(between(100, 1e5))});
      const double cpu_ns = between(1e3, 2e6);
      costs.operation_ns.insert(costs.operation_ns.end(), {kImpossible, cpu_ns});
      for (const double ratio : ratios) {
        costs.operation_ns.push_back(random() % 4 == 0 ? kImpossible
                                                       : cpu_ns * ratio * between(0.5, 2));
      }
    }
    builder.MarkOutput(static_cast<uint32_t>(operations));
  }

  GraphBuilder builder;
  Costs costs;
};

double BestPossibleNs(Dataflow& flow, const Costs& costs, Assignment& assignment, size_t at = 0) {
  if (at == assignment.size()) return flow.Predict(assignment, costs);
  double best_ns = kImpossible;
  for (assignment[at] = 0; assignment[at] < costs.assignees(); ++assignment[at]) {
    if (costs.Time(at, assignment[at]) == kImpossible) continue;
    best_ns = std::min(best_ns, BestPossibleNs(flow, costs, assignment, at + 1));
  }
  return best_ns;
}

TEST(CostTest, IsWithinFivePercentOfTheBestPlan) {
  // Most of these have too many plans for the search to try them all.
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const size_t accelerators = 1 + seed % 2;
    Problem problem(seed, accelerators == 1 ? 21 : 12, accelerators);
    Dataflow flow(problem.builder.subgraph());
    Assignment scratch(flow.operations());
    const Assignment found = SearchAssignment(flow, problem.costs, kDefaultSearchEffort);
    EXPECT_LE(flow.Predict(found, problem.costs),
              1.05 * BestPossibleNs(flow, problem.costs, scratch))
        << "seed " << seed;
  }
}

TEST(CostTest, IsNeverPredictedSlowerThanTheCpuAlone) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Problem problem(seed, 1 + seed * 5, 1 + seed % 3);
    Dataflow flow(problem.builder.subgraph());
    const Assignment found = SearchAssignment(flow, problem.costs, seed % 2 * 10'000);
    EXPECT_LE(flow.Predict(found, problem.costs),
              flow.Predict(Assignment(flow.operations(), AssigneeOf(0)), problem.costs))
        << "seed " << seed;
  }
}

TEST(SliceTest, ADriverSeesOnlyItsLevelAndItsAnswersAreMappedBack) {
  Graph graph = Chain({kMaximum, kAdd, kMaximum, kMul});
  graph.relaxed = true;
  ASSERT_ASSIGN(Slice slice,
                Slice::Make(graph, {.feature_level = FeatureLevel::k1}, Slice::Scope::kMain));
  EXPECT_EQ(*ValidateGraph(*slice.question()), FeatureLevel::k1);
  EXPECT_FALSE(slice.question()->relaxed);
  const SupportTable table = std::move(slice).MapBack(std::vector<Support>{{false, "no"}, {true}});
  EXPECT_EQ(table[0][0].reason,
            "the operation needs feature level 3, and the device has feature level 1");
  EXPECT_EQ(table[0][1].reason, "no");
  EXPECT_FALSE(table[0][2].supported);
  EXPECT_TRUE(table[0][3].supported);
}

TEST(SliceTest, AnErrorOrTheWrongNumberOfAnswersMeansNone) {
  const Graph graph = Chain({kAdd, kMul});
  using Answers = Result<std::vector<Support>>;
  for (const Answers& answers :
       {Answers(Status(Code::kOpFailed, "broken")), Answers(std::vector<Support>{{true}})}) {
    ASSERT_ASSIGN(Slice slice, Slice::Make(graph, {}, Slice::Scope::kMain));
    const SupportTable table = std::move(slice).MapBack(answers);
    EXPECT_TRUE(std::ranges::none_of(table[0], &Support::supported));
  }
}

TEST(SliceTest, UnknownOutputShapesNeedLevelThree) {
  const Graph graph = Chain({kAdd}, {kUnknownDim});
  for (const FeatureLevel level : {FeatureLevel::k2, FeatureLevel::k3}) {
    ASSERT_ASSIGN(const Slice slice,
                  Slice::Make(graph, {.feature_level = level}, Slice::Scope::kMain));
    EXPECT_EQ(slice.question() != nullptr, level == FeatureLevel::k3);
  }
}

}  // namespace
}  // namespace nnd::daemon
