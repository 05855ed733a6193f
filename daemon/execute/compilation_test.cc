#include "daemon/execute/compilation.h"

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "tests/support/test_machine.h"

namespace nnd::daemon {
namespace {

using enum OpType;
using Values = std::vector<float>;

const TestTensor kX = Floats({4}, {1, 2, 3, 4});
const Values kAddMulAdd{3, 10, 21, 36};

TestTensor Threes(int64_t count) { return Floats({count}, Values(count, 3)); }

void AddRandomDriver(Machine& machine, std::mt19937_64& random) {
  FakeDriver& driver = machine.AddDriver();
  driver.info.feature_level = static_cast<FeatureLevel>(std::min<uint64_t>(1 + random() % 12, 8));
  driver.info.capabilities = Capabilities::Uniform({0.1F * static_cast<float>(1 + random() % 10)});
  const uint64_t half = random();
  driver.supports = [mask = half | random()](OpType type) {
    return (mask >> static_cast<int>(type) % 64 & 1) != 0;
  };
  auto sometimes = [dice = std::mt19937_64(random())](const auto&...) mutable {
    return dice() % 3 == 0 ? OpFailed("bad luck") : Status();
  };
  const uint64_t fault = random() % 8;
  if (fault == 0) driver.answer_error = OpFailed("no answer");
  if (fault == 1) driver.on_prepare = sometimes;
  if (fault == 2) driver.on_execute = sometimes;
  const auto abandons = [=](const Request&, Outcome& outcome) mutable {
    const Status status = sometimes();
    outcome.outputs_abandoned = !status.ok();
    return status;
  };
  if (fault == 3) driver.on_execute = abandons;
  const DeviceSpeed speed{.call_ns = static_cast<double>(random() % 100), .operation_ns = 10};
  EXPECT_OK(machine.request.calibrations->FindOrMeasure(driver.info, 0, [&] { return speed; }));
}

TEST(CompilationTest, RandomGraphsOnRandomDriversGiveTheReferencesAnswers) {
  int split = 0;
  int interpreted = 0;
  static uint64_t seed = 0;  // So that --gtest_repeat goes on to new ones.
  for (const uint64_t end = seed + 1000; seed < end; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(~seed);
    Machine machine;
    machine.request.settings.placement = seed % 3 == 0 ? Placement::kCost : Placement::kDeclared;
    machine.request.calibrations = std::make_shared<CalibrationStore>("");
    EXPECT_OK(machine.request.calibrations->FindOrMeasure(machine.cpu->info, 0,
                                                          [] { return DeviceSpeed(); }));
    for (uint64_t count = 1 + random() % 3; count > 0; --count) AddRandomDriver(machine, random);
    const GraphCase graph_case = RandomNestedGraph(seed);
    ASSERT_ASSIGN(const auto model, machine.Compile(graph_case.graph));
    for (int run = 0; run < 2; ++run) {
      const auto outputs = RunPrepared(*model, graph_case.graph, InputsOf(graph_case));
      ASSERT_OK(MatchesReference(graph_case, outputs)) << ToString(graph_case);
    }
    // Otherwise the CPU could be covering up for the plan.
    EXPECT_EQ(machine.cpu->fallbacks, 0);
    for (const PlanDevice& handle : machine.request.devices) {
      const auto& driver = static_cast<const FakeDriver&>(*handle.device);
      EXPECT_TRUE(driver.fallbacks == 0 || driver.on_prepare || driver.on_execute);
    }
    const std::vector<ipc::StepReport> steps = model->DescribePlans().at(0).steps;
    split += steps.size() > 1;
    interpreted += steps.back().subgraph != 0;
  }
  EXPECT_GT(split, 375);
  EXPECT_GT(interpreted, 200);
}

/// Runs the sum of a tensor and itself at each size.
void RunSizes(const PreparedModel& model, const Graph& graph, const std::vector<int64_t>& counts) {
  for (const int64_t count : counts) {
    EXPECT_OK(CompareValues(RunPrepared(model, graph, {Threes(count)}), {count},
                            std::vector<double>(count, 6)));
  }
}

TEST(CompilationTest, ADriverOfStaticGraphsCompilesEachShapeOnceAndOldOnesAreDropped) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver();
  const Graph graph = Chain({kAdd}, {kUnknownDim});
  ASSERT_ASSIGN(const auto model, machine.Compile(graph));
  RunSizes(*model, graph, {2, 5, 2, 5, 2});
  EXPECT_EQ(driver.compilations, 2);
  for (int64_t count = 10; count < 50; ++count) RunSizes(*model, graph, {count, 2});
  EXPECT_EQ(driver.compilations, 42);
  EXPECT_EQ(model->DescribePlans().size(), kMaxPlansPerModel);
}

TEST(CompilationTest, ADeviceOfOpenShapesCompilesOnceWhateverIsBesideIt) {
  for (const bool on_driver : {false, true}) {
    for (const bool beside_static : {false, true}) {
      Machine machine;
      if (beside_static) machine.AddDriver({kMul});
      FakeDriver& device = on_driver ? machine.AddDriver() : *machine.cpu;
      device.info.takes_open_shapes = true;
      const Graph graph = Chain({kAdd}, {kUnknownDim});
      ASSERT_ASSIGN(const auto model, machine.Compile(graph));
      RunSizes(*model, graph, {2, 1, 3, 4});
      EXPECT_EQ(device.compilations, 1) << on_driver << beside_static;
      EXPECT_GE(device.executions, 4);
    }
  }
}

TEST(CompilationTest, DevicesOfOpenShapesShareOnePlan) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kMul});
  driver.info.takes_open_shapes = true;
  const Graph graph = Chain({kAdd, kMul, kAdd}, {kUnknownDim});
  ASSERT_ASSIGN(const auto model, machine.Compile(graph));
  for (const int64_t count : {2, 5000, 1, 7}) {
    EXPECT_OK(CompareValues(RunPrepared(*model, graph, {Threes(count)}), {count},
                            std::vector<double>(count, 21)));
  }
  EXPECT_EQ(driver.compilations, 1);
  EXPECT_EQ(machine.cpu->compilations, 2);
  EXPECT_EQ(driver.fallbacks, 0);
}

TEST(CompilationTest, CompilingWaitsForItsTurnOnTheCpu) {
  Gate gate(1, Gate::Preemption::kAtCheckpoints);
  Machine machine;
  machine.request.cpu.gate = &gate;
  machine.request.options.deadline = Deadline::After(20'000'000);
  {
    Turn urgent(gate, Priority::kHigh, 0, {}, nullptr);
    ASSERT_OK(urgent.Begin(NowNs()));
    EXPECT_ERROR(machine.Compile(Chain({kAdd}, {4})), Code::kMissedDeadlineTransient, "busy");
    EXPECT_EQ(machine.cpu->compilations, 0);
  }
  machine.request.options.deadline = {};
  machine.cpu->on_prepare = [&](const Graph&) {
    return gate.running() == 1 ? Status() : OpFailed("no turn");
  };
  EXPECT_OK(machine.Compile(Chain({kAdd}, {4})));
  EXPECT_EQ(machine.cpu->compilations, 1);
}

TEST(CompilationTest, TheGraphItselfIsCharged) {
  Machine machine;
  machine.request.options.account = std::make_shared<MemoryAccount>("the limit", 1 << 20);
  EXPECT_OK(machine.Compile(Chain(std::vector(100, kAdd), {1})));
  EXPECT_EQ(machine.Compile(Chain(std::vector(5000, kAdd), {1})).status().code(),
            Code::kResourceExhaustedPersistent);
}

TEST(CompilationTest, ThreadsShareAPlanWithoutSharingItsTensors) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver({kMul});
  const Graph graph = Chain({kAdd, kMul, kAdd}, {kUnknownDim});
  ASSERT_ASSIGN(const auto model, machine.Compile(graph));
  std::vector<std::jthread> threads;
  for (const float x : {1, 2, 3, 4}) {
    threads.emplace_back([&, x] {
      Call call(graph, {Floats({1}, {x})});
      for (int run = 0; run < 200; ++run) {
        ASSERT_OK(call.Run(*model));
        ASSERT_EQ(call.Floats(), Values{2 * x * x + x});
      }
    });
  }
  threads.clear();
  EXPECT_EQ(driver.compilations, 1);
}

TEST(CompilationTest, NamedDevicesMustCoverTheGraphEvenIfItsShapesAreUnknown) {
  Machine machine;
  machine.request.named = true;
  machine.AddDriver({kAdd});
  for (const Shape& shape : {Shape{4}, Shape{kUnknownDim}}) {
    EXPECT_ERROR(machine.Compile(Chain({kAdd, kMul}, shape)), Code::kBadData, "operation 1 (MUL)");
  }
  machine.AddDriver({kMul}).info.feature_level = FeatureLevel::k1;
  EXPECT_OK(
      CompareValues(machine.Run(Chain({kAdd, kMul}, {kUnknownDim}), {kX}), {4}, {2, 8, 18, 32}));
  EXPECT_EQ(machine.cpu->executions, 0);
}

TEST(CompilationTest, AShortOutputLearnsItsShapeWithoutRunning) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver();
  const Graph graph = Chain({kAdd}, {kUnknownDim});
  ASSERT_ASSIGN(const auto model, machine.Compile(graph));
  Call call(graph, {Threes(5)});
  EXPECT_ERROR(call.Run(*model), Code::kOutputInsufficientSize, "needs 20 bytes, but has 16");
  EXPECT_EQ(call.shapes[0].shape, Shape({5}));
  EXPECT_FALSE(call.shapes[0].sufficient);
  EXPECT_EQ(driver.executions + machine.cpu->executions, 0);
}

TEST(CompilationTest, ATensorBetweenStepsGrowsOnceAndStaysGrown) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver({kTile});
  ASSERT_ASSIGN(const auto model, machine.Compile(TileThenAdd()));
  Call call(model->graph(), {Floats({2}, {3, 3}), Ints({1}, {50'000})}, 400'000);
  for (const int executions : {2, 3}) {
    ASSERT_OK(call.Run(*model));
    EXPECT_EQ(call.Floats(), Values(100'000, 6));
    EXPECT_EQ(driver.executions, executions);
  }
  call.outputs[0].size_bytes = 16;
  EXPECT_ERROR(call.Run(*model), Code::kOutputInsufficientSize, "400000");
  EXPECT_EQ(call.shapes[0].shape, Shape({100'000}));
  EXPECT_EQ(driver.fallbacks + machine.cpu->fallbacks, 0);
}

TEST(CompilationTest, TensorsBetweenStepsShareRoomAndAreCharged) {
  Machine machine;
  machine.AddDriver({kAdd});
  const auto account = std::make_shared<MemoryAccount>("the limit", 1 << 20);
  machine.request.options.account = account;
  std::vector<OpType> types;
  for (int i = 0; i < 10; ++i) types.insert(types.end(), {kAdd, kMaximum});
  const Graph graph = Chain(types, {1024});
  ASSERT_ASSIGN(auto model, machine.Compile(graph));
  const uint64_t compiled_bytes = account->used_bytes();
  EXPECT_OK(RunPrepared(*model, graph, {Threes(1024)}));
  EXPECT_EQ(account->used_bytes() - compiled_bytes, 2 * 4096);
  model.reset();
  EXPECT_EQ(account->used_bytes(), 0);
  EXPECT_ERROR(machine.Run(Chain(types, {200'000}), {Threes(200'000)}),
               Code::kResourceExhaustedPersistent, "the limit");
}

TEST(CompilationTest, AnOutputFeedsALaterStepEvenIfItIsOmitted) {
  Machine machine;
  machine.AddDriver({kMul});
  Graph graph = Chain({kAdd, kMul, kAdd});
  Subgraph& main = graph.main();
  main.operands[main.outputs.emplace_back(main.operations[0].outputs[0])].lifetime =
      Lifetime::kOutput;
  ASSERT_ASSIGN(const auto model, machine.Compile(graph));
  Call call(graph, {kX});
  ASSERT_OK(call.Run(*model));
  EXPECT_EQ(call.Floats(1), (Values{2, 4, 6, 8}));
  Call partial(graph, {kX});
  partial.outputs[1] = {.shape = {4}, .omitted = true};
  ASSERT_OK(partial.Run(*model));
  EXPECT_EQ(partial.Floats(), kAddMulAdd);
}

TEST(CompilationTest, ALoopsBodyRunsOnADriverUntilItEndsOrTimesOut) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver({kAdd});
  ASSERT_ASSIGN(const auto model, machine.Compile(CountingLoop()));
  const auto loop = [&](float start, float step) {
    return Call(model->graph(), {Floats({1}, {start}), Floats({1}, {10}), Floats({1}, {step})});
  };
  for (const auto& [start, result] : {std::pair<float, float>{0, 10}, {25, 25}}) {
    Call call = loop(start, 1);
    ASSERT_OK(call.Run(*model));
    EXPECT_EQ(call.Floats(), Values{result});
    EXPECT_EQ(driver.executions, 10);
  }
  EXPECT_ERROR(loop(0, 0).Run(*model, {.loop_timeout_ns = 5'000'000}),
               Code::kMissedDeadlineTransient, "timeout of 5 ms");
  EXPECT_EQ(driver.fallbacks, 0);
}

TEST(CompilationTest, ControlFlowOverUnknownSizesNeedsACpu) {
  Machine machine;
  const FakeDriver& driver = machine.AddDriver();
  const GraphCase nested = InsideIf({TileThenAdd()}, true);
  const TestTensor yes = MakeTensor<uint8_t>(OperandType::kTensorBool8, {1}, {1});
  EXPECT_OK(CompareValues(machine.Run(nested.graph, {Floats({2}, {1, 2}), Ints({1}, {2}), yes}),
                          {4}, {2, 4, 2, 4}));
  EXPECT_EQ(driver.executions, 0);
  machine.request.named = true;
  EXPECT_ERROR(machine.Compile(nested.graph), Code::kBadData, "unknown sizes");
  EXPECT_ERROR(machine.Compile(InsideIf({Chain({kAdd}, {kUnknownDim})}, true).graph),
               Code::kBadData, "unknown sizes");
}

TEST(CompilationTest, FencesOpenBeforeTheFirstStepAndDeadlinesHoldBetweenSteps) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd});
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd, kMul, kAdd})));
  Call call(model->graph(), {kX});
  ASSERT_ASSIGN(FencePair pair, CreateFence());
  const int fence = pair.fence.get();
  EXPECT_ERROR(
      call.Run(*model, {.deadline = Deadline::After(1'000'000), .wait_fences = {&fence, 1}}),
      Code::kMissedDeadlineTransient, "fences");
  EXPECT_EQ(driver.executions, 0);
  SignalFence(std::move(pair.signaller), Code::kOk);
  EXPECT_OK(call.Run(*model, {.wait_fences = {&fence, 1}}));
  driver.on_execute = [](const Request& request, Outcome&) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(request.deadline.remaining_ns()));
    return Status();
  };
  EXPECT_ERROR(call.Run(*model, {.wait_fences = {&fence, 1}, .timeout_after_fences_ns = 1'000'000}),
               Code::kMissedDeadlineTransient, "deadline");
  EXPECT_EQ(machine.cpu->executions, 1);
}

TEST(CompilationTest, ADeadlineHoldsWhileAnotherThreadWaitsForAPlan) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver();
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd}, {kUnknownDim})));
  Status hurried;
  driver.on_prepare = [&](const Graph&) {
    std::jthread([&] {
      hurried = Call(model->graph(), {kX}).Run(*model, {.deadline = Deadline::After(1'000'000)});
    }).join();
    return Status();
  };
  EXPECT_OK(Call(model->graph(), {kX}).Run(*model));
  EXPECT_ERROR(hurried, Code::kMissedDeadlineTransient, "new shapes");
}

TEST(CompilationTest, AnOldDriverGetsNoPaddingAndNoTiming) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver();
  driver.info.feature_level = FeatureLevel::k2;
  driver.on_execute = [](const Request& request, Outcome&) {
    EXPECT_EQ(request.outputs[0].size_bytes, 16);
    EXPECT_FALSE(request.measure_timing);
    return Status();
  };
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd})));
  EXPECT_OK(Call(model->graph(), {kX}, 64).Run(*model, {.measure_timing = true}));
  EXPECT_EQ(driver.executions, 1);
}

TEST(CompilationTest, PreferencesComeFromTheStepsThatTouchAnArgument) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd});
  driver.info.alignment_bytes = 256;
  driver.info.padding_bytes = 128;
  driver.on_execute = [](const Request& request, Outcome&) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(request.outputs[0].data) % 256, 0);
    return Status();
  };
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kMul, kAdd, kMul})));
  EXPECT_EQ(model->InputPreference(0).alignment_bytes, 256);
  EXPECT_EQ(model->InputPreference(0).padding_bytes, 128);
  EXPECT_EQ(model->OutputPreference(0).alignment_bytes, 64);
  EXPECT_OK(Call(model->graph(), {kX}).Run(*model));
}

TEST(CompilationTest, DeviceMemoryNeedsOneDriverAndIsCopiedOnlyForAFallback) {
  for (const Shape& shape : {Shape{4}, Shape{kUnknownDim}}) {
    Machine machine;
    FakeDriver& driver = machine.AddDriver({kAdd});
    ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd, kMul, kAdd}, shape)));
    const BufferRole input{model.get(), true};
    const BufferRole output{model.get(), false};
    EXPECT_ERROR(AllocateForRoles(kX, {&input, 1}), Code::kUnsupported, "no single driver");
    ASSERT_ASSIGN(const auto buffer, AllocateForRoles(kX, {&output, 1}));
    EXPECT_EQ(driver.last_roles.size(), 1);
    Call call(model->graph(), {kX});
    call.outputs[0] = {.shape = shape, .device_buffer = buffer.get()};
    for (const int copies : {0, 2}) {
      std::ranges::fill(driver.last_buffer->bytes, std::byte());
      ASSERT_OK(call.Run(*model));
      EXPECT_EQ(driver.last_buffer->copies, copies);
      Values values(4);
      EXPECT_OK(buffer->CopyTo(std::as_writable_bytes(std::span(values))));
      EXPECT_EQ(values, kAddMulAdd);
      driver.on_execute = [](const Request&, Outcome&) { return OpFailed("broken"); };
    }
  }
}

TEST(ProfileTest, SumsALoopsStepsAndNamesTheDeviceThatReallyRan) {
  Machine machine;
  FakeDriver& driver = machine.AddDriver({kAdd});
  ASSERT_ASSIGN(const auto model, machine.Compile(CountingLoop()));
  Call call(model->graph(), {Floats({1}, {0}), Floats({1}, {10}), Floats({1}, {1})});
  ASSERT_OK(call.Run(*model));
  EXPECT_ERROR(model->StopProfile(), Code::kBadState, "no execution");
  driver.on_execute = [](const Request& request, Outcome&) {
    request.observer->OnOperation(0, "slow", 0, 1'000'000'000);
    return Status();
  };
  model->StartProfile();
  ASSERT_OK(call.Run(*model));
  ASSERT_ASSIGN(const ipc::PlanReport profile, model->StopProfile());
  const ipc::StepReport& body = profile.steps.at(2);
  EXPECT_EQ(body.operations.at(0).measured_ns / 1'000'000'000, 10);
  EXPECT_GT(body.measured_ns, 0);
  EXPECT_GT(profile.steps[0].measured_ns, body.measured_ns + profile.steps[1].measured_ns);
  EXPECT_GT(profile.measured_ns, profile.steps[0].measured_ns);

  driver.on_execute = [](const Request&, Outcome&) { return OpFailed("broken"); };
  model->StartProfile();
  ASSERT_OK(call.Run(*model));
  ASSERT_ASSIGN(const ipc::PlanReport fallen, model->StopProfile());
  EXPECT_EQ(fallen.steps.at(2).device, "nnd-cpu");
  EXPECT_EQ(fallen.steps.at(2).reason, "npu0 failed while it ran");
}

TEST(CompilationTest, APlanIsDescribedOnlyForShapesThatFit) {
  const Machine machine;
  ASSERT_ASSIGN(const auto model, machine.Compile(Chain({kAdd}, {kUnknownDim})));
  const auto describe = [&](const std::vector<Shape>& shapes) {
    return model->DescribePlan(shapes);
  };
  EXPECT_ERROR(describe({}), Code::kBadData, "0 input shapes, expected 1");
  EXPECT_ERROR(describe({Shape{kUnknownDim}}), Code::kBadData, "expected a known one");
  EXPECT_ERROR(describe({Shape{2, 2}}), Code::kBadData, "fits [?]");
  ASSERT_ASSIGN(const ipc::PlanReport plan, describe({Shape{5}}));
  EXPECT_EQ(plan.steps.at(0).input_bytes, 20);
}

TEST(CalibrationTest, AFigureFromABusyMachineIsReplacedOnceItIsQuiet) {
  bool busy = false;
  CalibrationStore store("", [&] { return busy; });
  double measurements = 0;
  const auto measure = [&] { return DeviceSpeed{.call_ns = ++measurements}; };
  for (const auto& [now, expected] :
       {std::pair{true, 1}, {true, 1}, {false, 2}, {false, 2}, {true, 2}}) {
    busy = now;
    EXPECT_EQ(store.FindOrMeasure({.name = "npu"}, 0, measure)->call_ns, expected);
  }
}

TEST(CalibrationTest, NobodyWaitsPastADeadlineForADeviceThatHangsWhileItIsTimed) {
  bool busy = true;
  CalibrationStore store("", [&] { return busy; });
  const auto measure = [] { return DeviceSpeed{.call_ns = 7}; };
  ASSERT_OK(store.FindOrMeasure({.name = "rough"}, 0, measure));
  busy = false;
  const auto hang = [&] {
    std::jthread([&] {
      const Deadline deadline = Deadline::After(20'000'000);
      EXPECT_ERROR(store.FindOrMeasure({.name = "new"}, 0, measure, deadline),
                   Code::kResourceExhaustedTransient, "still timing");
      EXPECT_EQ(store.FindOrMeasure({.name = "rough"}, 0, [] { return DeviceSpeed(); })->call_ns,
                7);
    }).join();
    return OpFailed("no answer");
  };
  EXPECT_ERROR(store.FindOrMeasure({.name = "hung"}, 0, hang), Code::kOpFailed, "no answer");
  EXPECT_OK(store.FindOrMeasure({.name = "new"}, 0, measure));
}

TEST(CalibrationTest, ADeviceIsTimedOncePerVersionAndItsClaimsAreIgnored) {
  const std::string directory = testing::TempDir() + "nnd-speeds-" + std::to_string(getpid());
  Machine machine;
  machine.request.settings.placement = Placement::kCost;
  FakeDriver& driver = machine.AddDriver({kAdd});
  const auto unmetered = std::make_shared<FakeDriver>();
  unmetered->supports = machine.cpu->supports = driver.supports;
  unmetered->on_execute = [](const Request&, Outcome&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return Status();
  };
  machine.request.devices[0].unmetered = unmetered;
  const auto timed_after_restart = [&] {
    machine.request.calibrations = std::make_shared<CalibrationStore>(directory);
    EXPECT_OK(machine.Run(Chain({kAdd}), {kX}));
    return unmetered->executions.exchange(0) > 0;
  };
  EXPECT_TRUE(timed_after_restart());
  EXPECT_GE(machine.request.calibrations->Find(driver.info, 0)->call_ns, 1e6);
  EXPECT_FALSE(timed_after_restart());
  driver.info.version = "with \"quotes\"\nand lines";
  EXPECT_TRUE(timed_after_restart());
  EXPECT_FALSE(timed_after_restart());
  std::ofstream(directory + "/calibrations") << "nnd calibrations 1\n\"0/npu0/\" 1 nan";
  EXPECT_TRUE(timed_after_restart());
  EXPECT_EQ(driver.executions, 0);
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace nnd::daemon
