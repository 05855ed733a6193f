// Fences that stay closed: a dma-buf's own, and sync files.
#include <sys/utsname.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tests/support/frame.h"
#include "tests/support/guest_fixture.h"

namespace nnd {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kTimeoutNs = 100'000'000;

/// Stops the next access that a process begins to a dma-buf, just before the ioctl. It must be
/// started while NND_TEST_PAUSE is set.
class Pause {
 public:
  Pause() { setenv("NND_TEST_PAUSE", path_.c_str(), 1); }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { unsetenv("NND_TEST_PAUSE"); }

  /// Starts `execution`, and has a device begin to write `frame` after the last look at its fences.
  Event Overtake(Execution& execution, Frame& frame) const {
    std::ofstream{path_}.close();
    Event done = OrThrow(execution.Start());
    EXPECT_TRUE(WaitUntil([&] { return fs::exists(path_ + ".paused"); }, 5));
    frame.BeginWriting();
    fs::remove(path_ + ".paused");
    return done;
  }

 private:
  TempDirectory directory_;
  std::string path_ = directory_.path() / "pause";
};

class WaitingTest : public GuestTest {
 protected:
  bool DaemonHoldsDmaBuf() {
    std::error_code error;
    const fs::path fds = "/proc/" + std::to_string(daemon_.process().pid()) + "/fd";
    return std::ranges::any_of(fs::directory_iterator(fds), [&](const fs::path& fd) {
      return fs::read_symlink(fd, error).string().find("dmabuf") != std::string::npos;
    });
  }
};

TEST_F(WaitingTest, ADeadlineEndsTheWait) {
  StartDriver();
  for (const auto& route : kRoutes) {
    const Compilation doubling = Compile(DoublingGraph(4), route);
    for (const size_t offset : {4096, 4097}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(route, offset)));
      Frame input;
      Frame output;
      Execution execution = Bind(doubling, input.At(offset), output.At(offset));
      ASSERT_OK(execution.Compute());
      input.BeginWriting();
      execution.options().timeout_ns = kTimeoutNs;
      EXPECT_EQ(execution.Compute().code(), Code::kMissedDeadlineTransient);
      EXPECT_TRUE(input.Finish());

      output.BeginReading();
      execution.options().timeout_ns = 0;
      ASSERT_ASSIGN(const Event done, execution.StartAfter({}, kTimeoutNs));
      EXPECT_ERROR(done.Wait(), Code::kMissedDeadlineTransient, "dma-buf");
      EXPECT_TRUE(output.Finish());
      EXPECT_OK(execution.Compute());
    }
  }
}

TEST_F(WaitingTest, WorkThatWaitsHoldsNoDevice) {
  StartDriver();
  for (const auto& route : kRoutes) {
    SCOPED_TRACE(testing::PrintToString(route));
    const Compilation doubling = Compile(DoublingGraph(4), route);
    Frame input;
    const Frame output;
    input.BeginWriting();
    // More than either device has slots.
    std::vector<Event> waiting;
    for (size_t i = 0; i < 8; ++i) {
      waiting.push_back(OrThrow(Bind(doubling, input.At(0), output.At(64 * i)).Start()));
    }
    LetItRun();
    LetItRun();
    EXPECT_TRUE(Doubles(doubling));
    input.Put(0, kInput);
    EXPECT_TRUE(input.Finish());
    for (size_t i = 0; i < waiting.size(); ++i) {
      EXPECT_OK(waiting[i].Wait());
      EXPECT_EQ(output.Get(64 * i), kDoubled);
    }
  }
}

// The daemon is left with the last reference to a busy buffer. Had it polled that, Linux 5.10 would
// hit a BUG.
TEST_F(WaitingTest, AClientThatLeavesEndsItsWait) {
  StartDriver();
  for (const auto& route : kRoutes) {
    SCOPED_TRACE(testing::PrintToString(route));
    Frame frame;
    frame.BeginWriting();
    ChildProcess client([&] {
      return static_cast<int>(
          Bind(Compile(DoublingGraph(4), route), frame.At(0), frame.At(64)).Compute().code());
    });
    ASSERT_TRUE(WaitUntil([&] { return DaemonHoldsDmaBuf(); }));
    LetItRun();
    EXPECT_TRUE(client.running());
    frame.Close();
    client.Signal(SIGKILL);
    EXPECT_TRUE(WaitUntil([&] { return !DaemonHoldsDmaBuf(); }));
    EXPECT_TRUE(frame.Finish());
  }
}

TEST_F(WaitingTest, AFenceAddedAtTheLastMomentDoesNotOutlastADeadline) {
  const Pause pause;
  daemon_.Kill();
  daemon_.Start();
  Frame frame;
  Execution execution = Bind(Compile(DoublingGraph(4), {}), frame.At(0), frame.At(64));
  ASSERT_OK(execution.Compute());
  execution.options().timeout_ns = 10 * kTimeoutNs;
  EXPECT_ERROR(pause.Overtake(execution, frame).Wait(), Code::kMissedDeadlineTransient, "dma-buf");
  EXPECT_TRUE(frame.Finish());
}

TEST_F(WaitingTest, AFenceAddedOnTheWayToADriverDoesNotHoldIt) {
  const Pause pause;
  StartDriver();
  const Compilation doubling = Compile(DoublingGraph(4), {"npu"});
  Frame frame;
  Execution execution = Bind(doubling, frame.At(0), frame.At(64));
  const Event done = pause.Overtake(execution, frame);
  EXPECT_TRUE(Doubles(doubling));
  frame.Put(0, kInput);
  EXPECT_TRUE(frame.Finish());
  EXPECT_OK(done.Wait());
  EXPECT_EQ(frame.Get(64), kDoubled);
  EXPECT_EQ(NpuStatus().executions, 2);
}

TEST_F(WaitingTest, ASyncFileHoldsBackARunUntilItSignals) {
  if (utsname system{}; uname(&system) == 0 && strverscmp(system.release, "6.0") < 0) {
    GTEST_SKIP() << "vgem gives no sync file before Linux 6.0";
  }
  StartDriver({"--takes-fences"});
  for (const auto& route : kRoutes) {
    const Compilation doubling = Compile(DoublingGraph(4), route);
    for (const bool in_dma_buf : {false, true}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(route, in_dma_buf)));
      Frame producer;
      const Frame frame;
      const auto memory_at = [&](uint64_t offset) {
        return in_dma_buf ? frame.At(offset) : OrThrow(Memory::Allocate(sizeof(Four)));
      };
      const Memory input = memory_at(4096);
      const Memory output = memory_at(8192);
      Execution execution = Bind(doubling, input, output);
      ASSERT_OK(execution.Compute());
      producer.BeginWriting();
      ASSERT_ASSIGN(const Event written, Event::FromFence(producer.ExportSyncFile().get()));

      ASSERT_ASSIGN(const Memory spare, Memory::Allocate(sizeof(Four)));
      ASSERT_ASSIGN(
          const Event late,
          Bind(doubling, input, spare, {.timeout_ns = kTimeoutNs}).StartAfter({&written, 1}));
      ASSERT_ASSIGN(const Event done, execution.StartAfter({&written, 1}));
      EXPECT_EQ(late.Wait().code(), Code::kMissedDeadlineTransient);
      std::memcpy(in_dma_buf ? &frame.bytes()[4096] : input.bytes().data(), &kInput, sizeof kInput);
      EXPECT_TRUE(producer.Finish());
      ASSERT_OK(done.Wait());
      ASSERT_OK(output.CopyTo(spare));
      EXPECT_TRUE(std::ranges::equal(spare.as<float>(), kDoubled));
    }
  }
}

}  // namespace
}  // namespace nnd
