#include "daemon/scheduler/gate.h"

#include <thread>

#include "tests/support/expect.h"
#include "tests/support/processes.h"

namespace nnd::daemon {
namespace {

using enum Priority;

/// A gate of one slot, which the test holds while others queue behind it.
class GateTest : public testing::Test {
 protected:
  void Hold(Priority priority, uint32_t uid) {
    ASSERT_OK(holder_.emplace(gate_, priority, uid, Deadline{}, nullptr).Begin(NowNs()));
  }

  /// `name` joins `order_` when its turn comes. Waiting counts from `now_ns`.
  void Queue(char name, Priority priority, uint32_t uid, uint64_t now_ns) {
    const uint32_t before = gate_.waiting();
    threads_.emplace_back([=, this] {
      Turn turn(gate_, priority, uid, {}, nullptr);
      EXPECT_OK(turn.Begin(now_ns));
      order_ += name;
    });
    ASSERT_TRUE(WaitUntil([&] { return gate_.waiting() > before; }));
  }
  /// Arrivals that lie in the future never run out of patience, however slow the test is.
  void Queue(char name, Priority priority, uint32_t uid = 1) {
    Queue(name, priority, uid, NowNs() + 1'000'000'000'000);
  }

  std::string Drain() {
    holder_.reset();
    threads_.clear();
    return order_;
  }

  Gate gate_{1, Gate::Preemption::kAtCheckpoints};
  std::string order_;
  std::vector<std::jthread> threads_;
  std::optional<Turn> holder_;
};

TEST_F(GateTest, HigherPrioritiesGoFirst) {
  Hold(kMedium, 1);
  Queue('l', kLow);
  Queue('m', kMedium);
  Queue('h', kHigh);
  EXPECT_EQ(Drain(), "hml");
}

TEST_F(GateTest, OneUsersWorkKeepsItsOrder) {
  Hold(kMedium, 1);
  for (const char name : {'a', 'b', 'c'}) Queue(name, kMedium);
  EXPECT_EQ(Drain(), "abc");
}

TEST_F(GateTest, TheUserWhoHasHadLessGoesFirst) {
  Hold(kMedium, 1);
  Queue('a', kMedium, 1);
  Queue('b', kMedium, 2);
  EXPECT_EQ(Drain(), "ba");
}

TEST_F(GateTest, ALowPriorityThatHasWaitedLongGetsATurn) {
  Hold(kHigh, 1);
  Queue('l', kLow, 1, NowNs() - 2 * Gate::kPatienceNs);
  Queue('h', kHigh);
  EXPECT_EQ(Drain(), "lh");
}

TEST_F(GateTest, RunningWorkGivesWayToAHigherPriorityAtACheckpoint) {
  Hold(kLow, 1);
  Queue('h', kHigh);
  ASSERT_OK(holder_->Checkpoint());
  EXPECT_EQ(order_, "h");
}

TEST_F(GateTest, RunningWorkDoesNotGiveWayToALowerPriority) {
  Hold(kHigh, 1);
  Queue('l', kLow);
  ASSERT_OK(holder_->Checkpoint());
  EXPECT_EQ(gate_.waiting(), 1U);
}

TEST_F(GateTest, ADeadlineEndsTheWait) {
  Hold(kMedium, 1);
  Turn late(gate_, kMedium, 1, Deadline::After(1'000'000), nullptr);
  EXPECT_ERROR(late.Begin(NowNs()), Code::kMissedDeadlineTransient, "busy");
  EXPECT_EQ(gate_.waiting(), 0U);
}

TEST_F(GateTest, CancelledWorkLeavesTheQueue) {
  struct Gone final : ExecutionControl {
    Status Checkpoint() override { return {Code::kCancelled, "gone"}; }
  } client;
  Hold(kMedium, 1);
  Turn turn(gate_, kMedium, 1, {}, &client);
  EXPECT_ERROR(turn.Begin(NowNs()), Code::kCancelled, "gone");
  EXPECT_EQ(gate_.waiting(), 0U);
}

TEST(SliceTest, ABurstOfOneUsersRunsDoesNotBeginAllAtOnce) {
  constexpr int kRuns = 10;
  Gate gate(1, Gate::Preemption::kAtCheckpoints);
  std::atomic<int> begun = 0;
  std::atomic<int> most = 0;
  std::vector<std::jthread> threads;
  for (int run = 0; run < kRuns; ++run) {
    threads.emplace_back([&] {
      Turn turn(gate, kMedium, 1, {}, nullptr);
      const uint64_t start_ns = NowNs();
      EXPECT_OK(turn.Begin(start_ns));
      most = std::max(most.load(), ++begun);
      while (NowNs() - start_ns - turn.queued_ns() < 2 * Gate::kSliceNs) {
        EXPECT_OK(turn.Checkpoint());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      --begun;
    });
  }
  threads.clear();
  EXPECT_GT(most, 1);
  EXPECT_LE(most, 4);
}

TEST(StandbyTest, MoreMayRunOnlyWhileOnePriorityIsInUse) {
  Gate gate(1, Gate::Preemption::kAtCheckpoints, 2);
  const Deadline passed{0};
  Turn first(gate, kMedium, 1, passed, nullptr);
  Turn second(gate, kMedium, 1, passed, nullptr);
  Turn low(gate, kLow, 1, passed, nullptr);
  EXPECT_OK(first.Begin(NowNs()));
  EXPECT_OK(second.Begin(NowNs()));
  EXPECT_ERROR(low.Begin(NowNs()), Code::kMissedDeadlineTransient, "busy");
}

}  // namespace
}  // namespace nnd::daemon
