#include <poll.h>
#include <sys/socket.h>

#include "core/ipc/caller/remote_execution.h"
#include "tests/support/raw_session.h"

namespace nnd {
namespace {

constexpr Code kTransient = Code::kResourceExhaustedTransient;
constexpr Code kPersistent = Code::kResourceExhaustedPersistent;

TEST(QuotaTest, SessionsAreCountedUntilTheyEnd) {
  const TestDaemon daemon({}, "limits.user.sessions = 1");
  ASSERT_ASSIGN(auto first, OpenSession(daemon));
  EXPECT_ERROR(OpenSession(daemon), kTransient, "limits.user.sessions");
  first.reset();
  EXPECT_TRUE(WaitUntil([&] { return Serves(daemon); }));
}

TEST(QuotaTest, CompilationsAreCountedBySessionAndByUser) {
  const TestDaemon daemon({}, "limits.session.compilations = 2\nlimits.user.compilations = 3");
  ASSERT_ASSIGN(const auto first, OpenSession(daemon));
  ASSERT_ASSIGN(const auto second, OpenSession(daemon));
  ASSERT_OK(CompileOn(*first));
  ASSERT_ASSIGN(const uint64_t model, CompileOn(*first));
  EXPECT_ERROR(CompileOn(*first), kTransient, "limits.session.compilations");
  ASSERT_OK(CompileOn(*second));
  EXPECT_ERROR(CompileOn(*second), kTransient, "limits.user.compilations");
  first->Adopt(model);
  EXPECT_OK(CompileOn(*first));
}

TEST(QuotaTest, DescriptorsAreCounted) {
  const TestDaemon daemon({}, "limits.session.descriptors = 1");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", 4096));
  ASSERT_OK(session->SharePool(*pool));
  EXPECT_ERROR(session->ShareDescriptor(pool->fd()), kTransient, "limits.session.descriptors");
}

TEST(QuotaTest, APoolCountsAtItsDeclaredSizeThoughItIsSparse) {
  const TestDaemon daemon({}, "limits.session.memory_mb = 8");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  ASSERT_ASSIGN(const auto first, Pool::Create("test", 5 << 20));
  ASSERT_ASSIGN(const auto second, Pool::Create("test", 5 << 20));
  ASSERT_ASSIGN(const auto huge, Pool::Create("test", 9 << 20));
  EXPECT_ERROR(session->SharePool(*huge), kPersistent, "limits.session.memory_mb");
  ASSERT_OK(session->SharePool(*first));
  EXPECT_ERROR(session->SharePool(*second), kTransient, "limits.session.memory_mb");
}

TEST(QuotaTest, TemporariesCountAsMemory) {
  const TestDaemon daemon({}, "limits.user.memory_mb = 8");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  // Four floats are tiled to 64 MB, and averaged again.
  GraphBuilder graph;
  const uint32_t x = graph.Input(OperandType::kTensorFloat32, {4});
  const uint32_t tiled = graph.Apply(OpType::kTile, {x, graph.Int32Vector({4 << 20})});
  const uint32_t rows = graph.Apply(OpType::kReshape, {tiled, graph.Int32Vector({-1, 4})});
  graph.MarkOutput(graph.Apply(OpType::kMean, {rows, graph.Int32Vector({0}), graph.Int32(0)}, {4}));
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", 4096));
  ASSERT_ASSIGN(const uint64_t id, session->SharePool(*pool));
  const Result<uint64_t> model = CompileOn(*session, graph.Build());
  EXPECT_ERROR(model.ok() ? ExecuteOn(*session, *model, id) : model.status(), kPersistent,
               "limits.user.memory_mb");
}

TEST(QuotaTest, ExecutionsAreCountedWhileTheyWait) {
  const TestDaemon daemon({}, "limits.session.executions = 1");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  ASSERT_ASSIGN(const uint64_t model, CompileOn(*session));
  const std::array<Argument, 1> omitted{{{.omitted = true}}};
  ipc::RemoteExecution first(*session);
  ipc::RemoteExecution second(*session);
  ASSERT_OK(first.Start(model, {.inputs = omitted, .outputs = omitted}));
  EXPECT_ERROR(second.Start(model, {.inputs = omitted, .outputs = omitted}), kTransient,
               "limits.session.executions");
}

TEST(QuotaTest, AGraphPastTheLimitIsRefused) {
  const TestDaemon daemon({}, "limits.graph_operations = 3");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  EXPECT_OK(CompileOn(*session, Doubling(3)));
  EXPECT_ERROR(CompileOn(*session, Doubling(4)), kPersistent, "limits.graph_operations");
}

bool IsClosed(const UniqueFd& socket) {
  return ipc::WaitForEvents(socket.get(), POLLRDHUP, Soon());
}

TEST(QuotaTest, ACallerThatSaysNothingOrNonsenseIsDropped) {
  const TestDaemon daemon;
  const std::string path = ipc::SessionSocketPath(daemon.base());
  ASSERT_ASSIGN(const UniqueFd silent, ipc::Connect(path, SOCK_SEQPACKET, Soon()));
  ASSERT_ASSIGN(const UniqueFd babbling, ipc::Connect(path, SOCK_SEQPACKET, Soon()));
  ASSERT_OK(ipc::SendPacket(babbling.get(), "\xff\xff\xff"));
  EXPECT_TRUE(Serves(daemon));
  EXPECT_TRUE(IsClosed(babbling));
  EXPECT_TRUE(IsClosed(silent));
}

TEST(QuotaTest, ACallerThatNeverReadsIsDropped) {
  const TestDaemon daemon;
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  std::string bytes;
  ASSERT_OK(ipc::Encode(ipc::SessionRequest{.id = 1}, bytes));
  EXPECT_TRUE(WaitUntil([&] {
    Status sent;
    while (sent.ok()) sent = ipc::SendPacket(session->socket(), bytes);
    return sent.code() == Code::kDeadObject;
  }));
  EXPECT_TRUE(Serves(daemon));
}

TEST(QuotaTest, SilentGrpcConnectionsAreBounded) {
  const TestDaemon daemon({}, "limits.user.sessions = 1");
  const std::string path = ipc::GrpcSocketPath(daemon.base());
  std::vector<UniqueFd> sockets;
  for (int i = 0; i < 100; ++i) {
    ASSERT_ASSIGN(sockets.emplace_back(), ipc::Connect(path, SOCK_STREAM, Soon()));
  }
  EXPECT_TRUE(IsClosed(sockets.back()));
  sockets.clear();
  EXPECT_TRUE(WaitUntil([&] { return Serves(daemon); }));
}

}  // namespace
}  // namespace nnd
