#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "core/base/errors.h"
#include "core/ipc/caller/fork.h"
#include "core/ipc/socket.h"
#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

constexpr uint64_t kBriefNs = 30'000'000;

using ExecutionTest = ClientTest;

/// A fence that the test opens.
struct Gate {
  UniqueFd fd{eventfd(0, EFD_CLOEXEC)};
  Event event = *Event::FromFence(fd.get());

  void Open() const {
    // ThreadSanitizer does not see that a fence orders memory; it does see the library's lock.
    const std::scoped_lock lock(ipc::ProcessMutex());
    eventfd_write(fd.get(), 1);
  }
};

Status Finish(const Result<Event>& event) { return event.ok() ? event->Wait() : event.status(); }

TEST_F(ExecutionTest, EveryWayOfRunningReadsTheInputsAnew) {
  ASSERT_ASSIGN(Burst burst, Burst::Create(sum()));
  Bound bound(sum());
  Execution& execution = bound.execution;
  const std::function<Status()> ways[] = {
      [&] { return execution.Compute(); }, [&] { return execution.Compute(burst); },
      [&] { return Finish(execution.Start()); }, [&] { return Finish(execution.StartAfter({})); }};
  for (const auto& run : ways) {
    bound.input[0] += 1;
    ASSERT_OK(run());
    EXPECT_EQ(bound.output, (Four{2 * bound.input[0], 4, 6, 8}));
    EXPECT_EQ(execution.output_shapes()[0].shape, Shape{4});
  }
}

TEST_F(ExecutionTest, AModelKeepsItsOwnCopyOfConstants) {
  for (const int64_t count : {4, 1000}) {
    std::vector<float> values(count, 5);
    GraphBuilder graph;
    const uint32_t x = graph.Input(OperandType::kTensorFloat32, {count});
    const uint32_t y = graph.Constant(OperandType::kTensorFloat32, {count},
                                      Bytes(std::as_bytes(std::span(values)), nullptr));
    graph.MarkOutput(graph.Apply(OpType::kAdd, {x, y, graph.Int32(0)}, {count}));
    ASSERT_ASSIGN(const Model model, Model::Create(graph.Build()));
    std::ranges::fill(values, 1);
    ASSERT_ASSIGN(const Compilation compilation, Compilation::Create(model));
    Execution execution(compilation);
    ASSERT_OK(execution.SetInput(0, std::as_bytes(std::span(values))));
    ASSERT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(values))));
    ASSERT_OK(execution.Compute());
    EXPECT_EQ(values, std::vector<float>(count, 6));
  }
}

TEST_F(ExecutionTest, OutputsOfUnknownShapeTakeAnyLength) {
  ASSERT_ASSIGN(const auto any, CompileGraph(SumGraph({kUnknownDim}, Shape::UnknownRank())));
  Execution execution(any);
  std::vector<float> output(5000, -1);
  ASSERT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
  const std::vector<float> twos(5001, 2);
  for (const int64_t count : {0, 3, 4999, 5001}) {
    const std::span input = std::span(twos).first(count);
    for (const size_t index : {0, 1}) {
      ASSERT_OK(execution.SetInput(index, std::as_bytes(input), {count}));
    }
    const bool fits = count <= 5000;
    EXPECT_EQ(execution.Compute().code(), fits ? Code::kOk : Code::kOutputInsufficientSize);
    ASSERT_EQ(execution.output_shapes().size(), 1);
    EXPECT_EQ(execution.output_shapes()[0].shape, Shape{count});
    EXPECT_EQ(execution.output_shapes()[0].sufficient, fits);
    EXPECT_EQ(std::ranges::count(output, 4), std::min<int64_t>(count, 4999));
  }
  EXPECT_ERROR(execution.StartAfter({}), Code::kBadData, "known output shapes");
  ASSERT_OK(execution.OmitOutput(0));
  ASSERT_OK(execution.Compute());
  EXPECT_EQ(execution.output_shapes()[0].shape, Shape{5001});
}

TEST_F(ExecutionTest, ARefusedBindChangesNothing) {
  Bound bound(sum());
  const std::vector<std::byte> bytes(64);
  EXPECT_ERROR(bound.execution.SetInput(0, bytes), Code::kBadData, "input 0: it has 64 bytes");
  EXPECT_ERROR(bound.execution.SetInput(2, bytes), Code::kBadData, "no input 2");
  EXPECT_ERROR(bound.execution.SetInput(0, bytes, {16}), Code::kBadData, "expected [4]");
  ASSERT_OK(bound.execution.Compute());
  EXPECT_EQ(bound.output, kDoubled);
  EXPECT_ERROR(Execution(sum()).Compute(), Code::kBadData, "input 0 is not bound");
}

TEST_F(ExecutionTest, PaddingIsLeftAlone) {
  Bound bound(sum(), {.allow_padding = true});
  std::vector<float> padded(6, -1);
  ASSERT_OK(bound.execution.SetOutput(0, std::as_writable_bytes(std::span(padded))));
  ASSERT_OK(bound.execution.Compute());
  EXPECT_EQ(padded, (std::vector<float>{2, 4, 6, 8, -1, -1}));
}

TEST_F(ExecutionTest, TimingBelongsToTheLastSuccessfulRun) {
  ASSERT_ASSIGN(const auto named, CompileGraph(SumGraph(), {.devices = {"nnd-cpu"}}));
  Bound bound(named, {.measure_timing = true});
  ASSERT_OK(bound.execution.Compute());
  ASSERT_ASSIGN(const Timing timing, bound.execution.timing());
  EXPECT_NE(timing.driver_ns, kUnknownDuration);
  EXPECT_EQ(timing.fenced_driver_ns, timing.driver_ns);
  bound.execution.options().timeout_ns = 1;
  EXPECT_EQ(bound.execution.Compute().code(), Code::kMissedDeadlinePersistent);
  EXPECT_EQ(bound.execution.timing().status().code(), Code::kBadState);
  EXPECT_TRUE(bound.execution.output_shapes().empty());
}

TEST_F(ExecutionTest, EachLimitEndsAnEndlessLoop) {
  ASSERT_ASSIGN(const auto loop, CompileGraph(LoopGraph()));
  EXPECT_EQ(Bound(loop, {.loop_timeout_ns = kBriefNs}).execution.Compute().code(),
            Code::kMissedDeadlineTransient);
  Bound bound(loop, {.loop_timeout_ns = kMaxLoopTimeoutNs});
  const Deadline before_loop_timeout = Deadline::After(kMaxLoopTimeoutNs);
  EXPECT_EQ(Finish(bound.execution.StartAfter({}, kBriefNs)).code(),
            Code::kMissedDeadlineTransient);
  bound.execution.options().timeout_ns = kBriefNs;
  EXPECT_TRUE(IsMissedDeadline(bound.execution.Compute().code()));
  EXPECT_FALSE(before_loop_timeout.passed());
}

TEST_F(ExecutionTest, ADeadlineHoldsAgainstAStoppedDaemon) {
  Bound now(sum(), {.timeout_ns = kBriefNs});
  Bound later(sum(), {.timeout_ns = kBriefNs});
  daemon_.process().Signal(SIGSTOP);
  waitpid(daemon_.process().pid(), nullptr, WUNTRACED);
  const Result<Event> event = later.execution.Start();
  EXPECT_EQ(now.execution.Compute().code(), Code::kMissedDeadlineTransient);
  EXPECT_EQ(Finish(event).code(), Code::kMissedDeadlineTransient);
  daemon_.process().Signal(SIGCONT);
  EXPECT_TRUE(SumWorks());
}

TEST_F(ExecutionTest, ThreadsAndQueuedRunsShareACompilation) {
  const Compilation compilation = sum();
  const auto work = [&](float value) {
    std::deque<Bound> runs;
    std::vector<Result<Event>> events;
    for (int i = 0; i < 100; ++i) {
      Bound& run = runs.emplace_back(compilation);
      run.input[0] = value + static_cast<float>(i);
      if (i % 2 == 0) {
        events.push_back(run.execution.Start());
      } else {
        EXPECT_OK(run.execution.Compute());
      }
    }
    for (const Result<Event>& event : events) EXPECT_OK(Finish(event));
    for (const Bound& run : runs) EXPECT_EQ(run.output[0], 2 * run.input[0]);
  };
  std::vector<std::jthread> threads;
  for (const float value : {0.0F, 1000.0F, 2000.0F, 3000.0F}) threads.emplace_back(work, value);
}

TEST_F(ExecutionTest, AChainCopiesEachInputAfterItsDependency) {
  const Gate gate;
  Four value = {};
  Event last = gate.event;
  for (int i = 0; i < 20; ++i) {
    Execution execution(sum());  // Destroyed while it waits.
    for (const size_t index : {0, 1}) {
      ASSERT_OK(execution.SetInput(index, std::as_bytes(std::span(value))));
    }
    ASSERT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(value))));
    ASSERT_ASSIGN(last, execution.StartAfter({&last, 1}));
    EXPECT_ERROR(execution.Compute(), Code::kBadState, "running");
  }
  ASSERT_ASSIGN(const UniqueFd fence, last.DuplicateFence());
  EXPECT_FALSE(ipc::WaitForEvents(fence.get(), POLLIN, Deadline::After(kBriefNs)));
  value[0] = 1;
  gate.Open();
  ASSERT_OK(last.Wait());
  EXPECT_TRUE(ipc::WaitForEvents(fence.get(), POLLIN, Deadline{0}));
  EXPECT_EQ(value[0], 1 << 20);
}

TEST_F(ExecutionTest, RunsThatWaitInTheDaemonHoldUpNoOthers) {
  const Gate gate;
  ASSERT_ASSIGN(const Memory input, Memory::Allocate(sizeof(Four)));
  std::deque<Bound> runs;
  std::vector<Result<Event>> events;
  for (int i = 0; i < 20; ++i) {
    Execution& execution = runs.emplace_back(sum()).execution;
    for (const size_t index : {0, 1}) {
      ASSERT_OK(execution.SetInput(index, MemoryRegion::Whole(input)));
    }
    events.push_back(execution.StartAfter({&gate.event, 1}));
  }
  Bound other(sum());
  EXPECT_OK(Finish(other.execution.Start()));
  std::ranges::copy(other.input, input.as<float>().begin());
  gate.Open();
  for (const Result<Event>& event : events) EXPECT_OK(Finish(event));
  for (const Bound& run : runs) EXPECT_EQ(run.output, kDoubled);
}

TEST_F(ExecutionTest, AFailedDependencyFailsTheRun) {
  const Gate gate;
  Bound first(sum(), {.timeout_ns = 10 * kBriefNs});
  Bound second(sum());
  ASSERT_ASSIGN(const Event late, first.execution.StartAfter({&gate.event, 1}));
  EXPECT_ERROR(Finish(second.execution.StartAfter({&late, 1})), Code::kOpFailed, "dependency");
  EXPECT_EQ(late.Wait().code(), Code::kMissedDeadlineTransient);
  EXPECT_ERROR(second.execution.StartAfter({&late, 1}), Code::kOpFailed, "dependency");
  EXPECT_EQ(second.output, Four{});

  ASSERT_ASSIGN(const UniqueFd fence, late.DuplicateFence());
  EXPECT_EQ(Finish(Event::FromFence(fence.get())).code(), Code::kMissedDeadlineTransient);
}

TEST_F(ExecutionTest, AFenceWhoseSignallerWentAwayHasFailed) {
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
  const UniqueFd reader(ends[0]);
  ASSERT_ASSIGN(const Event event, Event::FromFence(reader.get()));
  Bound bound(sum());
  const Result<Event> started = bound.execution.StartAfter({&event, 1});
  close(ends[1]);
  EXPECT_ERROR(Finish(started), Code::kOpFailed, "DEAD_OBJECT");
}

}  // namespace
}  // namespace nnd
