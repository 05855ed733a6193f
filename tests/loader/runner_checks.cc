// The working folder holds the models of tests/support/loader_models.py.
#include <gtest/gtest.h>
#include <nnd/nnd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <thread>

namespace nnd {
namespace {

using Floats = std::vector<float>;
constexpr uint64_t kShortNs = 50'000'000;
constexpr int64_t kEndless = int64_t{1} << 60;

template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

testing::AssertionResult Is(const Status& status, Code code = Code::kOk, const char* text = "") {
  if (status.code() == code && status.message().find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << Name(status.code()) << ": " << status.message();
}

Runner RunnerOf(const char* path, const LoadOptions& options = {}) {
  return Runner(Must(LoadedModel::Load(path, options)));
}

Floats Values(const Runner& runner, PortKey output = 0) {
  const std::span<const float> values = Must(runner.Output(output)).as<float>();
  return {values.begin(), values.end()};
}

Status CountTo(Runner& runner, int64_t steps) {
  return runner.SetInput("steps", ArrayView::Of(std::array{steps}));
}

TEST(Runner, OutputsSizeThemselvesAndMayBeFedBack) {
  Runner runner = RunnerOf("doubler.onnx");
  for (const int64_t rows : {1, 9000, 0, 40000}) {
    Floats x(3 * rows);
    std::iota(x.begin(), x.end(), 0.0F);
    ASSERT_TRUE(Is(runner.SetInput("x", ArrayView::Of(x, {rows, kUnknownDim}))));
    ASSERT_TRUE(Is(runner.Run()));
    EXPECT_EQ(runner.outputs()[1].shape, (Shape{rows, 3}));
    ASSERT_TRUE(Is(runner.SetInput(0, runner.outputs()[1])));
    ASSERT_TRUE(Is(runner.Run()));
    EXPECT_EQ(Values(runner, "negated"), x);
  }
}

TEST(Runner, BadInputIsNamedAndChangesNothing) {
  Runner runner = RunnerOf("doubler.onnx");
  const Floats x = {1, 2, 3};
  EXPECT_TRUE(Is(runner.Run(), Code::kBadData, "'x') is not set"));
  EXPECT_TRUE(Is(runner.Output(0).status(), Code::kBadState));
  EXPECT_TRUE(Is(runner.Wait(), Code::kBadState));
  ASSERT_TRUE(Is(runner.SetInput(0, ArrayView::Of(x, {1, 3}))));
  const auto refused = [&](PortKey port, const ArrayView& array, const char* text) {
    return Is(runner.SetInput(port, array), Code::kBadData, text);
  };
  EXPECT_TRUE(refused("y", ArrayView::Of(x, {1, 3}), "no input 'y'; it has 'x'"));
  EXPECT_TRUE(refused(1, ArrayView::Of(x, {1, 3}), "no input 1 of 1"));
  EXPECT_TRUE(refused(0, ArrayView::Of(std::array{1, 2, 3}, {1, 3}), "int32"));
  EXPECT_TRUE(refused(0, ArrayView::Of(x, {3, 1}), "expected float32 [?, 3]"));
  EXPECT_TRUE(refused(0, ArrayView::Of(x, {2, 3}), "has 12 bytes"));
  EXPECT_TRUE(refused(0, ArrayView::Of(x), "needs its whole shape"));
  const MemoryRegion small = MemoryRegion::Whole(Must(Memory::Allocate(8)));
  EXPECT_TRUE(Is(runner.SetInput(0, small, {1, 3}), Code::kBadData, "has 8 bytes"));
  ASSERT_TRUE(Is(runner.Run()));
  EXPECT_EQ(Values(runner), (Floats{2, 4, 6}));
  EXPECT_TRUE(runner.outputs()[0].as<int32_t>().empty());
}

TEST(Runner, StateAdvancesAndResetsInAModelFromUnalignedBytes) {
  std::ifstream file("sum.tflite");
  std::string bytes = "x" + std::string(std::istreambuf_iterator<char>(file), {});
  const LoadedModel model =
      Must(LoadedModel::FromBytes(std::as_bytes(std::span(bytes)).subspan(1)));
  std::ranges::fill(bytes, 0);
  Runner runner(Must(model.Recompile({.priority = Priority::kLow})));
  EXPECT_EQ(runner.model().compilation().options().priority, Priority::kLow);
  ASSERT_TRUE(Is(runner.SetInput(0, ArrayView::Of(Floats{1, 2}))));
  ASSERT_TRUE(Is(runner.Run()));
  ASSERT_TRUE(Is(Must(runner.Start()).Wait()));
  EXPECT_EQ(Values(runner), (Floats{2, 4}));
  ASSERT_TRUE(Is(runner.ResetState()));
  ASSERT_TRUE(Is(runner.Run()));
  EXPECT_EQ(Values(runner), (Floats{1, 2}));
}

TEST(Runner, FencedRunsChainThroughMemory) {
  Runner first = RunnerOf("doubler.onnx", {.input_shapes = {{"x", {3}}}});
  Runner second(first.model());
  const UniqueFd file(memfd_create("frame", MFD_ALLOW_SEALING | MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(file.get(), 12), 0);
  const Memory frame = Must(Memory::FromFd(file.get(), 0, 12));
  const MemoryRegion between = MemoryRegion::Whole(Must(Memory::Allocate(12)));
  ASSERT_TRUE(Is(first.SetInput(0, MemoryRegion::Whole(frame))));
  ASSERT_TRUE(Is(first.SetOutput("twice", between)));
  ASSERT_TRUE(Is(second.SetInput(0, between)));

  const UniqueFd fence(eventfd(0, EFD_CLOEXEC));
  const Event exposed = Must(Event::FromFence(fence.get()));
  const Event doubled = Must(first.Start({&exposed, 1}));
  const UniqueFd done = Must(Must(second.Start({&doubled, 1})).DuplicateFence());
  pollfd watched{done.get(), POLLIN, 0};
  EXPECT_EQ(poll(&watched, 1, 20), 0);
  EXPECT_TRUE(Is(first.Run(), Code::kBadState, "running"));
  EXPECT_TRUE(first.outputs().empty());
  std::ranges::copy(Floats{1, 2, 3}, frame.as<float>().begin());
  eventfd_write(fence.get(), 1);
  ASSERT_EQ(poll(&watched, 1, 60'000), 1);
  EXPECT_EQ(Values(second), (Floats{4, 8, 12}));
  EXPECT_EQ(first.outputs()[0].bytes.data(), between.memory.bytes().data());
}

TEST(Runner, RunnersAndExecutionsWaitForEachOther) {
  Runner first = RunnerOf("doubler.onnx", {.input_shapes = {{"", {1}}}});
  Runner last(first.model());
  Execution middle(first.model().compilation());
  const Memory memory = Must(Memory::Allocate(8));
  ASSERT_TRUE(Is(first.SetInput(0, ArrayView::Of(Floats{1}))));
  ASSERT_TRUE(Is(first.SetOutput(0, {memory, 0, 4})));
  ASSERT_TRUE(Is(middle.SetInput(0, MemoryRegion{memory, 0, 4})));
  ASSERT_TRUE(Is(middle.SetOutput(0, MemoryRegion{memory, 4, 4})));
  ASSERT_TRUE(Is(middle.OmitOutput(1)));
  ASSERT_TRUE(Is(last.SetInput(0, MemoryRegion{memory, 4, 4})));
  const Event one = Must(first.Start());
  const Event two = Must(middle.StartAfter({&one, 1}));
  ASSERT_TRUE(Is(Must(last.Start({&two, 1})).Wait()));
  EXPECT_EQ(Values(last), Floats{8});

  memory.as<float>()[0] = 5;
  const Event unfenced = Must(middle.Start());
  ASSERT_TRUE(Is(Must(last.Start({&unfenced, 1})).Wait()));
  EXPECT_EQ(Values(last), Floats{20});
}

TEST(Runner, DeadlinesAndCancellationEndARunAndLeaveItUsable) {
  Runner runner = RunnerOf("loop.onnx");
  ASSERT_TRUE(Is(CountTo(runner, kEndless)));
  EXPECT_TRUE(Is(runner.Run({.timeout_ns = kShortNs}), Code::kMissedDeadlineTransient));
  std::stop_source stop;
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kShortNs));
    stop.request_stop();
  });
  EXPECT_TRUE(Is(runner.Run({.stop = stop.get_token()}), Code::kCancelled));
  EXPECT_TRUE(runner.outputs().empty());
  ASSERT_TRUE(Is(CountTo(runner, 3)));
  EXPECT_TRUE(Is(runner.Run({.stop = stop.get_token()}), Code::kCancelled));
  ASSERT_TRUE(Is(runner.Run()));
  EXPECT_EQ(Values(runner), Floats{3});
}

TEST(Runner, AStartedRunEndsAtItsDeadlineItsDependencysFailureOrItsRunnersEnd) {
  const UniqueFd fence(eventfd(0, EFD_CLOEXEC));
  const Event never = Must(Event::FromFence(fence.get()));
  Runner runner = RunnerOf("loop.onnx");
  ASSERT_TRUE(Is(CountTo(runner, kEndless)));
  const Event late = Must(runner.Start({&never, 1}, {.timeout_ns = kShortNs}));
  EXPECT_TRUE(Is(runner.Wait(), Code::kMissedDeadlineTransient, "dependencies"));
  Must(runner.Start({&late, 1}));
  EXPECT_TRUE(Is(runner.Wait(), Code::kOpFailed, "a dependency failed"));
  const Event dropped = Must(runner.Start());
  runner = Runner(runner.model());
  EXPECT_TRUE(Is(dropped.Wait(), Code::kCancelled));
}

TEST(Runner, AChildCannotUseARunnerThatWasRunningButMayMakeItsOwn) {
  const UniqueFd fence(eventfd(0, EFD_CLOEXEC));
  const Event go = Must(Event::FromFence(fence.get()));
  Runner runner = RunnerOf("loop.onnx");
  ASSERT_TRUE(Is(CountTo(runner, 2)));
  Must(runner.Start({&go, 1}));
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = runner.Wait().code() == Code::kDeadObject;
    runner = Runner(runner.model());
    _exit(refused && CountTo(runner, 5).ok() && runner.Run().ok() && Values(runner)[0] == 5 ? 0
                                                                                            : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  eventfd_write(fence.get(), 1);
  ASSERT_TRUE(Is(runner.Wait()));
  EXPECT_EQ(Values(runner), Floats{2});
}

}  // namespace
}  // namespace nnd
