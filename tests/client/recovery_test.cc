#include <fcntl.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "client_lib/runtime/session.h"
#include "client_lib/runtime/user_daemon.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/mailbox.h"
#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

namespace fs = std::filesystem;

using RecoveryTest = ClientTest;

/// The body of a forked child whose failed expectations become its exit code.
std::function<int()> Expecting(std::function<void()> body) {
  return [body = std::move(body)] {
    alarm(120);
    body();
    return testing::Test::HasFailure() ? 1 : 0;
  };
}

bool PassesInChild(std::function<void()> body) {
  return ChildProcess(Expecting(std::move(body))).Wait() == 0;
}

std::vector<std::span<std::byte>> OwnMailboxes() {
  std::vector<std::span<std::byte>> found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    if (line.find("nnd-mailbox") != std::string::npos &&
        sscanf(line.c_str(), "%p-%p", &begin, &end) == 2) {
      found.emplace_back(static_cast<std::byte*>(begin), static_cast<std::byte*>(end));
    }
  }
  return found;
}

/// How many of this process's requests the daemon has taken and not answered.
size_t RunsInDaemon() {
  // Through the kernel, since another thread may be mapping or unmapping them.
  const UniqueFd memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  return std::ranges::count_if(OwnMailboxes(), [&](std::span<std::byte> bytes) {
    ipc::MailboxHeader header;
    return pread(memory.get(), &header, sizeof header, reinterpret_cast<off_t>(bytes.data())) > 0 &&
           header.taken != header.server.sequence;
  });
}

TEST_F(RecoveryTest, EverythingOutlivesARestartBetweenRuns) {
  ASSERT_ASSIGN(const Memory memory, Memory::Allocate(sizeof(Four)));
  Bound bound(sum());
  ASSERT_OK(bound.execution.SetOutput(0, MemoryRegion::Whole(memory)));
  for (const bool asynchronous : {false, true, false}) {
    bound.input[0] += 1;
    EXPECT_OK(asynchronous ? bound.execution.Start()->Wait() : bound.execution.Compute());
    EXPECT_EQ(memory.as<float>()[0], 2 * bound.input[0]);
    daemon_.Kill();
    daemon_.Start();
  }
}

TEST_F(RecoveryTest, AClientFollowsADaemonThatTakesThePlaceOfItsOwn) {
  std::deque<TestDaemon> successors;
  const std::function<Status()> calls[] = {
      [&] { return Compilation::Create(sum().model()).status(); },
      [&] { return sum().model().GetSupportedOperations({}).status(); }};
  for (const auto& call : calls) {
    ASSERT_ASSIGN(const auto before, DaemonConnection());
    before->DropIdle();
    TestDaemon& successor = successors.emplace_back();
    // Until it answers, it may still be setting its sockets up by name.
    ASSERT_OK(
        ipc::Connection::Open(successor.directory() / "nnd", Deadline::After(60'000'000'000)));
    for (const char* name : {"nnd.sock", "nnd.session"}) {
      fs::rename(successor.directory() / name, daemon_.directory() / name);
    }
    setenv("NND_RUNTIME_DIR", daemon_.directory().c_str(), 1);
    EXPECT_OK(call());
    ASSERT_ASSIGN(const auto after, DaemonConnection());
    EXPECT_EQ(after->peer().pid, successor.process().pid());
    EXPECT_TRUE(SumWorks());
  }
}

TEST_F(RecoveryTest, RunsInFlightFailWhenTheDaemonDies) {
  ASSERT_ASSIGN(const auto loop, CompileGraph(LoopGraph()));
  Bound now(loop, {.loop_timeout_ns = kMaxLoopTimeoutNs});
  Bound later(loop, {.loop_timeout_ns = kMaxLoopTimeoutNs});
  ASSERT_ASSIGN(const Event event, later.execution.Start());
  EXPECT_TRUE(WaitUntil([] { return RunsInDaemon() == 1; }));
  std::thread caller([&] { EXPECT_EQ(now.execution.Compute().code(), Code::kDeadObject); });
  EXPECT_TRUE(WaitUntil([&] { return now.execution.running(); }));
  daemon_.Kill();
  caller.join();
  EXPECT_EQ(event.Wait().code(), Code::kDeadObject);
  EXPECT_ERROR(now.execution.Compute(), Code::kDeadObject, "cannot reach the nnd daemon");
  EXPECT_ERROR(ListDevices(), Code::kUnavailableDevice, "cannot reach the nnd daemon");

  daemon_.Start();
  now.input[0] = 0;
  EXPECT_OK(now.execution.Compute());
  EXPECT_EQ(now.output, now.input);
}

TEST_F(RecoveryTest, AChildWorksWhateverItsParentsThreadsWereDoing) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' own locks do not survive such a fork";
  const Compilation compilation = sum();
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_OK(Compilation::Create(compilation.model()));
      EXPECT_TRUE(SumWorks());
    }
  });
  const UniqueFd gate(eventfd(0, EFD_CLOEXEC));
  ASSERT_ASSIGN(const Event opened, Event::FromFence(gate.get()));
  Bound waiting(compilation);
  ASSERT_ASSIGN(const Event parents, waiting.execution.StartAfter({&opened, 1}));
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(PassesInChild([&] {
      EXPECT_EQ(parents.Wait().code(), Code::kDeadObject);
      waiting.input[0] = 7;
      EXPECT_OK(waiting.execution.Compute());
      EXPECT_EQ(std::distance(fs::directory_iterator("/proc/self/task"), {}), 1);
      EXPECT_OK(waiting.execution.Start()->Wait());
      EXPECT_EQ(waiting.output[0], 14);
    }));
  }
  eventfd_write(gate.get(), 1);
  EXPECT_OK(parents.Wait());
  EXPECT_EQ(waiting.output, kDoubled);
}

TEST_F(RecoveryTest, AChildDoesNotShareItsParentsDeviceMemory) {
  MemoryDesc desc;
  ASSERT_OK(desc.AddRole({sum()}));
  ASSERT_ASSIGN(const Memory device, Memory::FromDesc(desc));
  ASSERT_ASSIGN(const Memory host, Memory::Allocate(sizeof(Four)));
  ASSERT_OK(host.CopyTo(device));
  EXPECT_TRUE(PassesInChild([&] {
    EXPECT_ERROR(device.CopyTo(host), Code::kBadData, "unwritten");
    host.as<float>()[0] = 7;
    EXPECT_OK(host.CopyTo(device));
  }));
  ASSERT_OK(device.CopyTo(host));
  EXPECT_EQ(host.as<float>()[0], 0);
}

TEST_F(RecoveryTest, ScribblingOnAMailboxCostsOnlyThatSession) {
  ASSERT_ASSIGN(const auto bystander, DaemonConnection());
  // Each follows noise over the whole mailbox, and leaves a little more of it in order.
  const std::function<void(ipc::MailboxSide&)> repairs[] = {
      [](ipc::MailboxSide&) {}, [](ipc::MailboxSide& caller) { caller.sequence = 2; },
      [](ipc::MailboxSide& caller) { caller.size_bytes = 200, caller.sequence = 2; }};
  for (const auto& repair : repairs) {
    EXPECT_TRUE(PassesInChild([&] {
      const std::vector<std::span<std::byte>> inherited = OwnMailboxes();
      ASSERT_TRUE(SumWorks());
      ASSERT_ASSIGN(const auto connection, DaemonConnection());
      std::vector<std::span<std::byte>> mailboxes = OwnMailboxes();
      for (const std::span<std::byte> old : inherited) {
        std::erase_if(mailboxes,
                      [&](std::span<std::byte> own) { return own.data() == old.data(); });
      }
      ASSERT_EQ(mailboxes.size(), 1);
      auto& header = *reinterpret_cast<ipc::MailboxHeader*>(mailboxes[0].data());
      ASSERT_TRUE(WaitUntil([&] { return header.server.sleeping != 0; }));
      std::mt19937 random(1);
      std::ranges::generate(mailboxes[0], [&] { return static_cast<std::byte>(random()); });
      repair(header.caller);
      syscall(SYS_futex, &header.caller.sequence, FUTEX_WAKE, 1);
      EXPECT_TRUE(WaitUntil([&] { return !connection->Probe(); }));
      EXPECT_TRUE(SumWorks());
    }));
    EXPECT_TRUE(bystander->Probe());
  }
  EXPECT_TRUE(SumWorks());
}

TEST_F(RecoveryTest, ProgramsThatRaceShareOneDaemonWhichExitsWhenIdle) {
  const UserDaemon daemon{.runtime_dir = daemon_.directory() / "user", .idle_seconds = 2};
  ASSERT_ASSIGN(const Memory memory, Memory::Allocate(6 * sizeof(std::atomic<pid_t>)));
  const std::span pids = memory.as<std::atomic<pid_t>>();
  std::deque<ChildProcess> children;
  for (std::atomic<pid_t>& pid : pids) {
    children.emplace_back(Expecting([&] {
      ASSERT_ASSIGN(const DaemonLink link, daemon.Connect(Deadline::After(60'000'000'000)));
      pid = link.connection->peer().pid;
      EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "the daemon is a child of the program";
      EXPECT_TRUE(WaitUntil([&] { return std::count(pids.begin(), pids.end(), pid.load()) == 6; }));
    }));
  }
  for (ChildProcess& child : children) EXPECT_EQ(child.Wait(), 0);
  EXPECT_TRUE(WaitUntil([&] { return !fs::exists("/proc/" + std::to_string(pids[0]) + "/exe"); }));
}

TEST_F(RecoveryTest, AUserDaemonThatCannotStartSaysWhy) {
  const UserDaemon daemon{.runtime_dir = daemon_.directory() / "unfit"};
  const Deadline deadline = Deadline::After(60'000'000'000);
  fs::create_directories(daemon.runtime_dir + "/nnd.session");  // Where its socket belongs.
  fs::permissions(daemon.runtime_dir, fs::perms::all);
  EXPECT_ERROR(daemon.Connect(deadline), Code::kPermissionDenied, "only this user");
  fs::permissions(daemon.runtime_dir, fs::perms::owner_all);
  EXPECT_ERROR(daemon.Connect(deadline), Code::kUnavailableDevice, "nnd.log");
  EXPECT_GT(fs::file_size(daemon.runtime_dir + "/nnd.log"), 0);
  EXPECT_FALSE(deadline.passed());
}

}  // namespace
}  // namespace nnd
