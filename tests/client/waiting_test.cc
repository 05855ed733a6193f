// Deadlines hold when the daemon is stopped.
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <thread>

#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

constexpr uint64_t kShortNs = 20'000'000;

class WaitingTest : public ClientTest {
 protected:
  void TearDown() override { daemon_.process().Signal(SIGCONT); }

  void StopDaemon() {
    daemon_.process().Signal(SIGSTOP);
    siginfo_t stopped{};
    ASSERT_EQ(waitid(P_PID, daemon_.process().pid(), &stopped, WSTOPPED), 0);
    // Far beyond any deadline here, and short of the time that connecting may take.
    patience_ = Deadline::After(10'000'000'000);
  }

  void ExpectLate(const Status& status) const {
    EXPECT_EQ(status.code(), Code::kMissedDeadlineTransient) << status;
    EXPECT_FALSE(patience_.passed());
  }

  /// Every way to run, side by side, with outputs by pointer and in Memory.
  void ExpectEveryRunToGiveUp() {
    const UniqueFd gate(eventfd(0, EFD_CLOEXEC));
    ASSERT_ASSIGN(const Event opened, Event::FromFence(gate.get()));
    std::deque<Bound> runs;
    std::vector<Memory> memories;
    std::vector<Event> events;
    for (const bool in_memory : {false, true}) {
      const auto next = [&](uint64_t timeout_ns) -> Execution& {
        Execution& execution =
            runs.emplace_back(sum(), ExecutionOptions{.timeout_ns = timeout_ns}).execution;
        if (!in_memory) return execution;
        const Memory& memory = memories.emplace_back(*Memory::Allocate(2 * sizeof(Four)));
        for (const size_t index : {0U, 1U}) {
          EXPECT_OK(execution.SetInput(index, MemoryRegion{memory, 0, sizeof(Four)}));
        }
        EXPECT_OK(execution.SetOutput(0, MemoryRegion{memory, sizeof(Four), sizeof(Four)}));
        return execution;
      };
      events.push_back(*next(0).StartAfter({&opened, 1}, kShortNs));
      events.push_back(*next(kShortNs).StartAfter({&opened, 1}));
      events.push_back(*next(kShortNs).Start());
      if (in_memory) eventfd_write(gate.get(), 1);
      ExpectLate(next(kShortNs).Compute());
    }
    for (const Event& event : events) ExpectLate(event.Wait());

    daemon_.process().Signal(SIGCONT);
    for (Bound& run : runs) {
      run.execution.options().timeout_ns = 0;
      for (const Memory& memory : memories) memory.as<float>()[0] = 5;
      EXPECT_OK(run.execution.Compute());
    }
    EXPECT_EQ(runs[0].output, kDoubled);
    for (const Memory& memory : memories) EXPECT_EQ(memory.as<float>()[4], 10);
  }

 private:
  Deadline patience_;
};

TEST_F(WaitingTest, RunsKeepTheirDeadlinesWhileTheDaemonIsStopped) {
  ASSERT_TRUE(SumWorks());
  StopDaemon();
  ExpectEveryRunToGiveUp();
}

TEST_F(WaitingTest, RunsKeepTheirDeadlinesWhileReconnecting) {
  daemon_.Kill();
  daemon_.Start();
  StopDaemon();
  ExpectLate(Compilation::Create(sum().model(), {.timeout_ns = kShortNs}).status());
  ExpectEveryRunToGiveUp();
}

TEST_F(WaitingTest, AnAbandonedRunWritesNothingOverALaterResult) {
  ASSERT_ASSIGN(const Memory memory, Memory::Allocate(sizeof(Four)));
  Bound bound(sum());
  ASSERT_OK(bound.execution.SetOutput(0, MemoryRegion::Whole(memory)));
  ASSERT_OK(bound.execution.Compute());
  StopDaemon();
  bound.execution.options().timeout_ns = kShortNs;
  ExpectLate(bound.execution.Compute());
  EXPECT_TRUE(bound.execution.outputs_abandoned());
  ExpectLate(bound.execution.Compute());
  daemon_.process().Signal(SIGCONT);
  bound.execution.options().timeout_ns = 0;
  bound.input[0] = 9;
  EXPECT_OK(bound.execution.Compute());
  EXPECT_FALSE(bound.execution.outputs_abandoned());
  EXPECT_EQ(memory.as<float>()[0], 18);
}

TEST_F(WaitingTest, ASubmittedRunKeepsItsTimeoutAfterItsFences) {
  ASSERT_ASSIGN(const Memory memory, Memory::Allocate(sizeof(Four)));
  const UniqueFd gate(eventfd(0, EFD_CLOEXEC));
  ASSERT_ASSIGN(const Event opened, Event::FromFence(gate.get()));
  Bound fenced(sum());
  for (const size_t index : {0U, 1U}) {
    ASSERT_OK(fenced.execution.SetInput(index, MemoryRegion::Whole(memory)));
  }
  ASSERT_ASSIGN(const Event event, fenced.execution.StartAfter({&opened, 1}, kShortNs));
  // The library's thread submits runs in order.
  Bound later(sum());
  ASSERT_OK(later.execution.Start()->Wait());
  StopDaemon();
  eventfd_write(gate.get(), 1);
  ExpectLate(event.Wait());
}

TEST_F(WaitingTest, ACrowdOfRunsThatCannotBeSubmittedEndsOnTime) {
  StopDaemon();
  std::deque<Bound> runs;
  std::vector<Event> events;
  for (int i = 0; i < 300; ++i) events.push_back(*runs.emplace_back(sum()).execution.Start());
  Bound urgent(sum(), {.timeout_ns = kShortNs});
  ExpectLate(urgent.execution.Start()->Wait());
  daemon_.process().Signal(SIGCONT);
  for (const Event& event : events) EXPECT_OK(event.Wait());
}

TEST_F(WaitingTest, TimeInAQueueDoesNotCountAgainstALoop) {
  // Counts its input down to 0.
  GraphBuilder condition;
  const uint32_t more = condition.Temporary(OperandType::kTensorBool8, {1});
  const auto number = [](GraphBuilder& graph, float value) {
    return graph.Constant(OperandType::kTensorFloat32, {1}, Bytes::Of<float>({value}));
  };
  condition.AddOperation(OpType::kGreater,
                         {condition.Input(OperandType::kTensorFloat32, {1}), number(condition, 0)},
                         {more});
  condition.MarkOutput(more);
  GraphBuilder body;
  body.MarkOutput(body.Apply(
      OpType::kSub, {body.Input(OperandType::kTensorFloat32, {1}), number(body, 1), body.Int32(0)},
      {1}));
  GraphBuilder main;
  const uint32_t input = main.Input(OperandType::kTensorFloat32, {1});
  const uint32_t output = main.Temporary(OperandType::kTensorFloat32, {1});
  main.AddOperation(OpType::kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), input},
                    {output});
  main.MarkOutput(output);
  ASSERT_ASSIGN(
      const auto loop,
      CompileGraph({.subgraphs = {main.subgraph(), condition.subgraph(), body.subgraph()}}));
  const auto count = [&](float turns, uint64_t loop_timeout_ns) {
    float left = -1;
    Execution execution(loop, {.loop_timeout_ns = loop_timeout_ns});
    EXPECT_OK(execution.SetInput(0, std::as_bytes(std::span(&turns, 1))));
    EXPECT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(&left, 1))));
    const uint64_t start_ns = NowNs();
    EXPECT_OK(execution.Compute());
    EXPECT_EQ(left, 0);
    return NowNs() - start_ns;
  };
  float turns = 1 << 14;
  uint64_t alone_ns = 0;
  while ((alone_ns = count(turns, kMaxLoopTimeoutNs)) < 60'000'000 && turns < 1 << 23) turns *= 2;
  // On few cores they take turns, for far longer than the limit.
  std::vector<std::jthread> callers;
  for (int i = 0; i < 16; ++i) callers.emplace_back(count, turns, 3 * alone_ns);
}

}  // namespace
}  // namespace nnd
