#include "core/memory/fence.h"

#include <sys/eventfd.h>

#include <thread>

#include "tests/support/expect.h"

namespace nnd {
namespace {

Deadline Patiently() { return Deadline::After(60'000'000'000); }

TEST(Fence, KeepsItsStatusForEveryReader) {
  for (const Code code : {Code::kOk, Code::kOutputInsufficientSize}) {
    ASSERT_ASSIGN(FencePair pair, CreateFence());
    EXPECT_EQ(PollFence(pair.fence.get()).code(), Code::kIncomplete);
    SignalFence(std::move(pair.signaller), code);
    EXPECT_EQ(PollFence(pair.fence.get()).code(), code);
    EXPECT_EQ(PollFence(pair.fence.get()).code(), code);
  }
}

TEST(Fence, ReportsThatItsSignallerDied) {
  ASSERT_ASSIGN(FencePair pair, CreateFence());
  pair.signaller = {};
  EXPECT_ERROR(PollFence(pair.fence.get()), Code::kDeadObject, "signaller");
}

TEST(Fence, WaitsForEveryKindWithoutConsumingIt) {
  ASSERT_ASSIGN(FencePair pair, CreateFence());
  const UniqueFd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const int fences[] = {pair.fence.get(), event.get()};
  SignalFence(std::move(pair.signaller), Code::kOk);
  EXPECT_ERROR(WaitForFences(fences, Deadline::After(1'000'000), nullptr),
               Code::kMissedDeadlineTransient, "fences");
  const std::jthread opener([&] { eventfd_write(event.get(), 3); });
  EXPECT_OK(WaitForFences(fences, Patiently(), nullptr));
  eventfd_t count = 0;
  EXPECT_EQ(eventfd_read(event.get(), &count), 0);
  EXPECT_EQ(count, 3U);
}

TEST(Fence, StopsWaitingAtAFailureOrACancellation) {
  ASSERT_ASSIGN(const FencePair closed, CreateFence());
  ASSERT_ASSIGN(FencePair failing, CreateFence());
  const int fences[] = {closed.fence.get(), failing.fence.get()};
  class Cancelled final : public ExecutionControl {
    Status Checkpoint() override { return {Code::kCancelled, "unwanted"}; }
  } control;
  EXPECT_ERROR(WaitForFences(fences, Patiently(), &control), Code::kCancelled, "unwanted");
  SignalFence(std::move(failing.signaller), Code::kOpFailed);
  EXPECT_ERROR(WaitForFences(fences, Patiently(), nullptr), Code::kOpFailed, "OP_FAILED");
}

TEST(Fence, StartsTheTimeoutOnceItOpens) {
  const UniqueFd event(eventfd(1, EFD_CLOEXEC));
  const int fences[] = {event.get()};
  Request request{.wait_fences = fences, .timeout_after_fences_ns = 1000};
  const uint64_t before_ns = NowNs();
  ASSERT_OK(OpenFences(request));
  EXPECT_TRUE(request.wait_fences.empty());
  EXPECT_GE(request.deadline.ns, before_ns + 1000);
  EXPECT_LE(request.deadline.ns, NowNs() + 1000);
}

}  // namespace
}  // namespace nnd
