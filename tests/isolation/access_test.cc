#include <grp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "tests/support/raw_session.h"

namespace nnd {
namespace {

TEST(AccessTest, OneSessionCannotNameAnothersObjects) {
  const TestDaemon daemon;
  ASSERT_ASSIGN(const auto owner, OpenSession(daemon));
  ASSERT_ASSIGN(const auto other, OpenSession(daemon));
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", 4096));
  ASSERT_ASSIGN(const uint64_t pool_id, owner->SharePool(*pool));
  ASSERT_ASSIGN(const uint64_t model, CompileOn(*owner));
  EXPECT_ERROR(ExecuteOn(*other, model, pool_id), Code::kBadData, "model");
  other->Adopt(model);
  ASSERT_ASSIGN(const uint64_t own_model, CompileOn(*other));
  EXPECT_ERROR(ExecuteOn(*other, own_model, pool_id), Code::kBadData, "pool");
  EXPECT_OK(ExecuteOn(*owner, model, pool_id));
}

Status CompileWithToken(const TestDaemon& daemon, std::string_view token) {
  std::string request;
  NND_TRY(ipc::Encode(ipc::WireCompileRequest{Doubling()}, request));
  NND_ASSIGN(const auto channel,
             ipc::GrpcChannel::Open(ipc::GrpcSocketPath(daemon.base()), Soon()));
  return channel->Call(ipc::kCompile.path, token, request, Soon()).status();
}

TEST(AccessTest, ARefusedExecutionIsRecorded) {
  const TestDaemon daemon;
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  EXPECT_ERROR(ExecuteOn(*session, 2, 1), Code::kBadData, "model");
  ASSERT_ASSIGN(const ipc::EventList list, session->Call(ipc::kListEvents, {}));
  ASSERT_EQ(list.events.size(), 1U);
  EXPECT_EQ(list.events[0].subject, "execution");
}

TEST(AccessTest, WorkNeedsASessionsToken) {
  const TestDaemon daemon;
  EXPECT_ERROR(CompileWithToken(daemon, ""), Code::kPermissionDenied, "token");
  EXPECT_ERROR(CompileWithToken(daemon, "guess"), Code::kDeadObject, "token");
}

constexpr uid_t kStranger = 61'001;
constexpr gid_t kStrangersGroup = 61'002;

class OtherUserTest : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
  }

  /// Whether the expectations in `body` hold in a process of the stranger's.
  static bool AsStranger(const TestDaemon& daemon, const std::function<void()>& body) {
    chmod(daemon.directory().c_str(), 0755);
    ChildProcess child([&] {
      if (setgroups(1, &kStrangersGroup) != 0 || setgid(kStranger) != 0 || setuid(kStranger) != 0) {
        return 2;
      }
      body();
      std::fflush(stdout);
      return HasFailure() ? 1 : 0;
    });
    return child.Wait() == 0;
  }
};

/// Shares new weights, always the same, and returns the inode of the file that they end up in.
ino_t FileAfterSharing(ipc::Connection& session, Bytes& weights) {
  session.TakeEqualFiles();
  weights = FrozenZeros(8192);
  EXPECT_OK(session.SharePool(*weights.pool()));
  struct stat file{};
  EXPECT_EQ(fstat(weights.pool()->fd(), &file), 0);
  return file.st_ino;
}

TEST_F(OtherUserTest, IsNeverGivenThisUsersWeights) {
  const TestDaemon daemon;
  ASSERT_ASSIGN(const auto first, OpenSession(daemon));
  ASSERT_ASSIGN(const auto second, OpenSession(daemon));
  std::array<Bytes, 3> weights;
  const ino_t ours = FileAfterSharing(*first, weights[0]);
  EXPECT_EQ(FileAfterSharing(*second, weights[1]), ours);
  EXPECT_TRUE(AsStranger(daemon, [&] {
    ASSERT_ASSIGN(const auto session, OpenSession(daemon));
    EXPECT_NE(FileAfterSharing(*session, weights[2]), ours);
  }));
}

TEST(AccessTest, ASessionKeepsItsSeatWhileItLeavesADescriptorUnread) {
  const TestDaemon daemon({}, "limits.user.sessions = 2");
  ASSERT_ASSIGN(const auto first, OpenSession(daemon));
  Bytes kept;
  FileAfterSharing(*first, kept);
  ASSERT_ASSIGN(auto second, OpenSession(daemon));
  const Bytes equal = FrozenZeros(kept.size());
  const int fd = equal.pool()->fd();
  std::string request;
  ASSERT_OK(ipc::Encode(ipc::SessionRequest{.id = 101, .add_pool = ipc::AddPool{0, equal.size()}},
                        request));
  ASSERT_OK(ipc::SendPacket(second->socket(), request, {&fd, 1}));
  ASSERT_TRUE(ipc::WaitForEvents(second->socket(), POLLIN, Soon()));
  second->Close();
  const auto has_room = [&] { return OpenSession(daemon).ok(); };
  EXPECT_FALSE(WaitUntil(has_room, 0.3));
  second.reset();
  EXPECT_TRUE(WaitUntil(has_room));
}

TEST_F(OtherUserTest, ClientsAreAdmittedByUserOrGroup) {
  for (const std::string list : {R"(["*"])", "[61001]", R"(["@61002"])"}) {
    const TestDaemon daemon({}, "access.clients = " + list);
    EXPECT_TRUE(AsStranger(daemon, [&] { EXPECT_TRUE(Serves(daemon)); })) << list;
  }
  const TestDaemon daemon({}, R"(access.clients = [61003, "@61003"])");
  EXPECT_TRUE(AsStranger(daemon, [&] {
    EXPECT_ERROR(OpenSession(daemon), Code::kPermissionDenied, "access.clients");
    EXPECT_EQ(CompileWithToken(daemon, "").code(), Code::kDeadObject);
  }));
}

TEST_F(OtherUserTest, AStolenTokenIsOfNoUse) {
  const TestDaemon daemon;
  ASSERT_ASSIGN(const UniqueFd socket,
                ipc::Connect(ipc::SessionSocketPath(daemon.base()), SOCK_SEQPACKET, Soon()));
  std::string hello;
  ASSERT_OK(ipc::Encode(ipc::SessionRequest{.hello = ipc::Hello{1, 1}}, hello));
  ASSERT_OK(ipc::SendPacket(socket.get(), hello));
  ipc::Packet packet;
  ASSERT_TRUE(WaitUntil([&] { return ipc::ReceivePacket(socket.get(), packet).ok(); }));
  ipc::SessionReply reply;
  ASSERT_OK(ipc::Decode(packet.bytes, reply));
  EXPECT_OK(CompileWithToken(daemon, reply.token));
  EXPECT_TRUE(AsStranger(daemon, [&] {
    EXPECT_ERROR(CompileWithToken(daemon, reply.token), Code::kDeadObject, "of this user");
  }));
}

TEST_F(OtherUserTest, OnlyAdministratorsSeeOthersWork) {
  for (const bool administrator : {false, true}) {
    const TestDaemon daemon({}, administrator ? "access.administrators = [61001]" : "");
    ASSERT_ASSIGN(const auto ours, OpenSession(daemon));
    ASSERT_OK(CompileOn(*ours));
    ASSERT_FALSE(CompileOn(*ours, Graph()).ok());
    EXPECT_TRUE(AsStranger(daemon, [&] {
      const size_t others = administrator ? 1 : 0;
      ASSERT_ASSIGN(const auto theirs, OpenSession(daemon));
      EXPECT_EQ(theirs->Call(ipc::kListSessions, {})->sessions.size(), others + 1);
      EXPECT_EQ(theirs->Call(ipc::kListCompilations, {})->compilations.size(), others);
      EXPECT_EQ(theirs->Call(ipc::kListEvents, {})->events.size(), others);
      EXPECT_EQ(theirs->Call(ipc::kSetLogLevel, {"error"}).ok(), administrator);
    }));
  }
}

TEST_F(OtherUserTest, EqualWeightsOfAnotherUserCountInFull) {
  constexpr size_t kBytes = 4 << 20;
  const TestDaemon daemon;
  const Bytes weights = FrozenZeros(kBytes);
  ASSERT_ASSIGN(const auto ours, OpenSession(daemon));
  ASSERT_OK(ours->SharePool(*weights.pool()));
  EXPECT_TRUE(AsStranger(daemon, [&] {
    ASSERT_ASSIGN(const auto theirs, OpenSession(daemon));
    ASSERT_OK(theirs->SharePool(*weights.pool()));
    EXPECT_GE(theirs->Call(ipc::kListSessions, {})->sessions.at(0).memory_bytes, kBytes);
  }));
}

TEST_F(OtherUserTest, ADemotionIsRecorded) {
  for (const bool allowed : {false, true}) {
    const TestDaemon daemon({}, allowed ? "access.high_priority = [61001]" : "");
    EXPECT_TRUE(AsStranger(daemon, [&] {
      ASSERT_ASSIGN(const auto session, OpenSession(daemon));
      ASSERT_OK(CompileOn(*session));
      ASSERT_OK(session->Call(ipc::kCompile,
                              {.graph = Doubling(), .options = {.priority = Priority::kHigh}}));
      ASSERT_ASSIGN(const ipc::EventList list, session->Call(ipc::kListEvents, {}));
      ASSERT_EQ(list.events.size(), allowed ? 0U : 1U);
      if (allowed) return;
      EXPECT_EQ(list.events[0].kind, "demotion");
      EXPECT_NE(list.events[0].message.find("access.high_priority"), std::string::npos);
    }));
  }
}

TEST_F(OtherUserTest, OneUsersQuotaIsNotAnothers) {
  const TestDaemon daemon({}, "limits.user.sessions = 1");
  ASSERT_ASSIGN(const auto ours, OpenSession(daemon));
  EXPECT_FALSE(OpenSession(daemon).ok());
  EXPECT_TRUE(AsStranger(daemon, [&] { EXPECT_TRUE(Serves(daemon)); }));
}

}  // namespace
}  // namespace nnd
