#include "tests/support/test_machine.h"

namespace nnd::daemon {
namespace {

using enum OpType;

const TestTensor kX = Floats({4}, {1, 2, 3, 4});

Status RunChain(const Machine& machine) {
  return CompareValues(machine.Run(Chain({kAdd, kMul, kSub}), {kX}), {4}, {1, 6, 15, 28});
}

auto Always(Code code) {
  return [code](const auto&...) { return Status(code, "simulated"); };
}

TEST(FallbackTest, AStepThatFailsToCompileGoesToTheCpuAndTheOthersStay) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd, kSub});
  driver.on_prepare = [](const Graph& graph) {
    return graph.main().operations[0].type == kSub ? OpFailed("simulated") : Status();
  };
  EXPECT_OK(RunChain(machine));
  EXPECT_EQ(driver.executions, 1);
  EXPECT_EQ(driver.fallbacks, 1);
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kMul, kSub})));
  const ipc::PlanReport plan = model->DescribePlans().at(0);
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.steps[0].device, "nnd-cpu");
  EXPECT_EQ(plan.steps[0].reason, "npu0 failed to compile: simulated");
}

TEST(FallbackTest, AFailedStepIsRetriedOnTheCpuThenTheWholeModelThenTheReference) {
  for (const int cpu_failures : {0, 1, 2}) {
    Machine machine;
    FakeDriver& driver = machine.AddDriver({kAdd});
    driver.on_execute = Always(Code::kDeadObject);
    machine.cpu->on_execute = [&](const Request&, Outcome&) {
      return machine.cpu->executions <= cpu_failures ? OpFailed("simulated") : Status();
    };
    EXPECT_OK(RunChain(machine));
    EXPECT_EQ(driver.fallbacks, 1);
    EXPECT_EQ(machine.cpu->fallbacks, cpu_failures);
    EXPECT_EQ(machine.cpu->executions, 2);
    EXPECT_EQ(machine.reference->executions, cpu_failures == 2 ? 1 : 0);
  }
}

TEST(FallbackTest, TheReferenceTakesWhatTheCpuCannotCompile) {
  const Machine machine;
  machine.cpu->on_prepare = Always(Code::kOpFailed);
  EXPECT_OK(RunChain(machine));
  EXPECT_EQ(machine.reference->executions, 1);
}

TEST(FallbackTest, NeverWithNamedDevicesNorWhenItIsTurnedOff) {
  for (const bool named : {true, false}) {
    Machine machine;
    machine.request.named = named;
    if (!named) machine.request.settings.partitioning = Partitioning::kWithoutFallback;
    FakeDriver& driver = machine.AddDriver();
    driver.on_execute = Always(Code::kDeadObject);
    EXPECT_ERROR(RunChain(machine), Code::kDeadObject, "simulated");
    driver.on_prepare = Always(Code::kOpFailed);
    EXPECT_ERROR(RunChain(machine), Code::kOpFailed, "simulated");
    EXPECT_EQ(driver.fallbacks + machine.cpu->compilations, 0);
  }
}

TEST(FallbackTest, WithPartitioningOffOnlyNamedDriversAreUsed) {
  Machine machine;
  machine.request.settings.partitioning = Partitioning::kOff;
  const FakeDriver& driver = machine.AddDriver();
  for (const bool named : {false, true}) {
    machine.request.named = named;
    EXPECT_OK(RunChain(machine));
    EXPECT_EQ(driver.executions, named ? 1 : 0);
  }
}

TEST(FallbackTest, NotForAMissedDeadlineOrACancellation) {
  for (const Code code : {Code::kMissedDeadlineTransient, Code::kCancelled}) {
    Machine machine;
    machine.AddDriver({kAdd}).on_execute = Always(code);
    EXPECT_ERROR(RunChain(machine), code, "simulated");
    EXPECT_EQ(machine.cpu->executions, 0);
  }
}

TEST(FallbackTest, MemoryThatADriverCouldStillWriteIsNotUsedAgain) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd});
  std::vector<uint64_t> pools;
  driver.on_execute = [&](const Request& request, Outcome& outcome) {
    const Pool* const pool = request.outputs[0].pool;
    outcome.outputs_abandoned = pool != nullptr;
    if (pool != nullptr) pools.push_back(pool->serial());
    return Status(Code::kUnavailableDevice, "it hangs");
  };
  ASSERT_ASSIGN(const auto split, machine.Compile(Chain({kAdd, kMul})));
  for (int run = 0; run < 2; ++run) EXPECT_OK(Call(split->graph(), {kX}).Run(*split));
  EXPECT_NE(pools.at(0), pools.at(1));

  ASSERT_ASSIGN(const auto whole, machine.Compile(Chain({kAdd})));
  EXPECT_OK(Call(whole->graph(), {kX}).Run(*whole));
  Call large(whole->graph(), {kX}, 100'000);
  EXPECT_ERROR(large.Run(*whole), Code::kUnavailableDevice, "it hangs");
  EXPECT_TRUE(large.outcome.outputs_abandoned);
}

TEST(FallbackTest, ADriverThatNeverHasEnoughRoomIsStopped) {
  const std::pair<Shape, Code> claims[] = {{{2}, Code::kOpFailed},
                                           {{1, 99'999}, Code::kOpFailed},
                                           {{kUnknownDim}, Code::kResourceExhaustedTransient}};
  for (const auto& [shape, code] : claims) {
    Machine machine;
    machine.request.settings.partitioning = Partitioning::kWithoutFallback;
    machine.request.options.account = std::make_shared<MemoryAccount>("the limit", 1 << 20);
    FakeDriver& driver = machine.AddDriver({kTile});
    driver.on_execute = [claim = shape](const Request&, Outcome& outcome) {
      outcome.output_shapes[0] = {claim, false};
      return Status(Code::kOutputInsufficientSize, "more");
    };
    EXPECT_ERROR(machine.Run(TileThenAdd(), {Floats({2}, {1, 2}), Ints({1}, {2})}), code, "");
    EXPECT_LT(driver.executions, 10);
  }
}

TEST(FallbackTest, ADriverThatCannotBeTimedIsAvoided) {
  Machine machine;
  machine.request.settings.placement = Placement::kCost;
  machine.cpu->supports = [](OpType type) { return type == kAdd; };
  machine.AddDriver().on_execute = Always(Code::kOpFailed);
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd})));
  EXPECT_EQ(model->DescribePlans().at(0).steps.at(0).reason,
            "not on npu0: it could not be timed, as simulated");
}

}  // namespace
}  // namespace nnd::daemon
