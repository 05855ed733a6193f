#include <filesystem>
#include <thread>

#include "tests/support/processes.h"
#include "tests/support/test_machine.h"

namespace nnd::daemon {
namespace {

using namespace std::chrono_literals;

/// A CPU and a driver, whose real speeds are not those that were predicted.
class ContestTest : public testing::Test {
 protected:
  ContestTest() {
    machine_.request.settings.placement = Placement::kCost;
    machine_.request.winners = std::make_shared<WinnerStore>("");
    const auto taking = [](const std::atomic<int>& time_ms) {
      return [&time_ms](const Request&, Outcome&) {
        std::this_thread::sleep_for(time_ms.load() * 1ms);
        return Status();
      };
    };
    machine_.cpu->on_execute = taking(cpu_ms_);
    driver_.on_execute = taking(driver_ms_);
  }

  /// The CPU is predicted to take 1,000 ns.
  void PredictDriver(double call_ns) {
    const auto store = machine_.request.calibrations = std::make_shared<CalibrationStore>("");
    EXPECT_OK(store->FindOrMeasure(machine_.cpu->info, 0, [] { return DeviceSpeed{1000}; }));
    EXPECT_OK(store->FindOrMeasure(driver_.info, 0, [&] { return DeviceSpeed{call_ns}; }));
  }

  static std::string DeviceOf(const PlannedModel& model) {
    return model.DescribePlans().at(0).steps.at(0).device;
  }

  /// Runs it until it is on `device`, and checks every answer.
  bool MovesTo(const PlannedModel& model, std::string_view device) const {
    const auto moved = [&] {
      EXPECT_OK(CompareValues(RunPrepared(model, graph_, {Floats({2}, {1, 2})}), {2}, {2, 4}));
      return DeviceOf(model) == device;
    };
    return WaitUntil(moved, 20);
  }

  std::atomic<int> cpu_ms_ = 0;
  std::atomic<int> driver_ms_ = 0;
  Machine machine_;
  FakeDriver& driver_ = machine_.AddDriver();
  Graph graph_ = Chain({OpType::kAdd}, {2});
};

TEST_F(ContestTest, ATrialOverrulesThePredictionEitherWayAndIsRemembered) {
  for (const bool driver_wins : {true, false}) {
    machine_.request.winners = std::make_shared<WinnerStore>("");
    PredictDriver(driver_wins ? 3000 : 300);
    cpu_ms_ = driver_wins ? 30 : 0;
    driver_ms_ = 30 - cpu_ms_;
    const std::string winner = driver_wins ? "npu0" : "nnd-cpu";
    ASSERT_ASSIGN(const auto first, machine_.Compile(graph_));
    EXPECT_EQ(DeviceOf(*first), winner);
    EXPECT_NE(first->DescribePlans()[0].steps[0].reason.find("in a trial"), std::string::npos);

    const int executions = driver_.executions + machine_.cpu->executions;
    ASSERT_ASSIGN(const auto second, machine_.Compile(graph_));
    EXPECT_EQ(DeviceOf(*second), winner);
    EXPECT_EQ(driver_.executions + machine_.cpu->executions, executions);
  }
}

TEST_F(ContestTest, APlanThatProvesSlowerIsReplacedWhileItRuns) {
  PredictDriver(300);
  cpu_ms_ = 5;
  ASSERT_ASSIGN(const auto model, machine_.Compile(graph_));
  EXPECT_TRUE(MovesTo(*model, "npu0"));
  driver_ms_ = 40;
  EXPECT_TRUE(MovesTo(*model, "nnd-cpu"));
  EXPECT_EQ(driver_.fallbacks, 0);
}

TEST_F(ContestTest, OpenShapesAreTriedWithTheInputsOfARealRun) {
  graph_ = Chain({OpType::kAdd}, {kUnknownDim});
  PredictDriver(3000);
  cpu_ms_ = 10;
  for (const bool open : {false, true}) {
    machine_.cpu->info.takes_open_shapes = driver_.info.takes_open_shapes = open;
    ASSERT_ASSIGN(const auto model, machine_.Compile(graph_));
    EXPECT_TRUE(MovesTo(*model, "npu0")) << open;
  }
}

TEST_F(ContestTest, ARivalThatFailsLosesAndIsNoFallback) {
  PredictDriver(3000);
  cpu_ms_ = 5;
  driver_.on_execute = [](const Request&, Outcome&) { return OpFailed("broken"); };
  ASSERT_ASSIGN(const auto model, machine_.Compile(graph_));
  EXPECT_EQ(DeviceOf(*model), "nnd-cpu");
  EXPECT_GT(driver_.executions, 0);
  EXPECT_EQ(driver_.fallbacks, 0);
}

TEST_F(ContestTest, NeitherAHopelessDeviceNorABusyOneIsTried) {
  PredictDriver(1e6);
  EXPECT_OK(machine_.Compile(graph_));
  PredictDriver(3000);
  Gate gate(1, Gate::Preemption::kNone);
  machine_.request.devices[0].gate = &gate;
  Turn other(gate, Priority::kMedium, 0, {}, nullptr);
  ASSERT_OK(other.Begin(NowNs()));
  EXPECT_OK(machine_.Compile(graph_));
  EXPECT_EQ(driver_.compilations, 0);
}

TEST_F(ContestTest, ASlowRivalDelaysNeitherADeadlineNorTheModelsRelease) {
  PredictDriver(3000);
  driver_.on_execute = [](const Request& request, Outcome&) {
    while (request.control->Checkpoint().ok()) std::this_thread::sleep_for(1ms);
    return request.Checkpoint();
  };
  machine_.request.options.deadline = Deadline::After(1'000'000'000);
  ASSERT_ASSIGN(const auto model, machine_.Compile(graph_));
  EXPECT_FALSE(machine_.request.options.deadline.passed());
  EXPECT_TRUE(MovesTo(*model, "nnd-cpu"));
}

TEST_F(ContestTest, APlanThatHasDeviceMemoryStays) {
  PredictDriver(300);
  cpu_ms_ = 5;
  ASSERT_ASSIGN(const auto model, machine_.Compile(graph_));
  const BufferRole role{model.get(), true, 0, 1};
  ASSERT_OK(AllocateForRoles(graph_.main().input(0), {&role, 1}));
  driver_ms_ = 20;
  const int executions = machine_.cpu->executions;
  for (int run = 0; run < 30; ++run) EXPECT_TRUE(MovesTo(*model, "npu0"));
  EXPECT_EQ(machine_.cpu->executions, executions);
}

TEST(WinnerStoreTest, KeepsTheNewestAcrossRestartsAndSurvivesDamage) {
  const TempDirectory folder;
  const std::string directory = folder.path();
  WinnerStore store(directory);
  for (size_t i = 0; i <= WinnerStore::kMaxWinners; ++i)
    store.Put(std::to_string(i), {"a \"b\"", i});
  EXPECT_FALSE(WinnerStore(directory).Find("0"));
  EXPECT_EQ(WinnerStore(directory).Find("7").value_or(Winner()).favourite, "a \"b\"");
  std::filesystem::resize_file(directory + "/winners", 40);
  EXPECT_TRUE(WinnerStore(directory).Find("1"));
  EXPECT_FALSE(WinnerStore(directory).Find("7"));
}

}  // namespace
}  // namespace nnd::daemon
