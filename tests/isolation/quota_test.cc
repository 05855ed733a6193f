#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "core/ipc/caller/remote_execution.h"
#include "tests/support/latency.h"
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

/// Runs of a Doubling through mailboxes.
class MailboxRuns {
 public:
  explicit MailboxRuns(ipc::Connection& session)
      : session_(session), model_(OrThrow(CompileOn(session))) {}

  Status Start(std::span<const int> fences = {}) {
    const std::array<Argument, 2> arguments{{Slot(0), Slot(64)}};
    ipc::RemoteExecution run(session_);
    NND_TRY(run.Start(
        model_,
        {.inputs = {arguments.data(), 1}, .outputs = {&arguments[1], 1}, .wait_fences = fences}));
    runs_.push_back(std::move(run));
    return {};
  }
  /// Of the run that was started last.
  Status Finish() {
    OutputShape shape;
    Outcome outcome{.output_shapes = {&shape, 1}};
    Status status = runs_.back().Finish(outcome, Soon());
    runs_.pop_back();
    return status;
  }
  Status Run() {
    NND_TRY(Start());
    return Finish();
  }
  bool done() const { return runs_.back().done(); }

 private:
  Argument Slot(size_t offset) const {
    return {.data = pool_->data() + offset, .size_bytes = 16, .shape = {4}, .pool = pool_.get()};
  }

  ipc::Connection& session_;
  uint64_t model_;
  std::shared_ptr<Pool> pool_ = OrThrow(Pool::Create("test", 4096));
  std::vector<ipc::RemoteExecution> runs_;
};

TEST(QuotaTest, ExecutionsAreCountedWhileTheyWait) {
  const TestDaemon daemon({}, "limits.session.executions = 1");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  MailboxRuns runs(*session);
  const UniqueFd gate(eventfd(0, EFD_CLOEXEC));
  // Of two that wait for the gate, the one that the daemon takes second is refused.
  MailboxRuns others(*session);
  ASSERT_OK(runs.Start(std::array{gate.get()}));
  ASSERT_OK(others.Start(std::array{gate.get()}));
  ASSERT_TRUE(WaitUntil([&] { return runs.done() || others.done(); }));
  const auto [refused, waiting] =
      runs.done() ? std::pair(&runs, &others) : std::pair(&others, &runs);
  EXPECT_ERROR(refused->Finish(), kTransient, "limits.session.executions");
  eventfd_write(gate.get(), 1);
  EXPECT_OK(waiting->Finish());
  EXPECT_OK(refused->Run());
}

TEST(QuotaTest, IdleMailboxesAreNotExecutions) {
  const TestDaemon daemon({}, "limits.user.executions = 1");
  std::vector<std::shared_ptr<ipc::Connection>> sessions;
  for (int i = 0; i < 5; ++i) {
    ASSERT_ASSIGN(sessions.emplace_back(), OpenSession(daemon));
    EXPECT_OK(MailboxRuns(*sessions.back()).Run());
  }
}

TEST(QuotaTest, IdleMailboxesAreBounded) {
  const TestDaemon daemon({}, "limits.session.executions = 1");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  MailboxRuns runs(*session);
  for (int i = 0; i < 1 + 32; ++i) ASSERT_OK(runs.Start());
  EXPECT_ERROR(runs.Start(), kTransient, "idle mailboxes");
}

constexpr size_t kWeightBytes = 5 << 20;

TEST(QuotaTest, TheSameOrEqualWeightsCountOnceUntilTheirLastHolderLeaves) {
  const TestDaemon daemon({}, "limits.user.memory_mb = 8");
  const Bytes weights = FrozenZeros(kWeightBytes);
  const Bytes equal = FrozenZeros(kWeightBytes);
  const Bytes nearly_equal = FrozenZeros(kWeightBytes, std::byte{1});
  ASSERT_ASSIGN(auto first, OpenSession(daemon));
  ASSERT_ASSIGN(auto second, OpenSession(daemon));
  ASSERT_ASSIGN(const auto third, OpenSession(daemon));
  ASSERT_OK(first->SharePool(*weights.pool()));
  EXPECT_OK(second->SharePool(*weights.pool()));
  EXPECT_OK(second->SharePool(*equal.pool()));
  EXPECT_ERROR(third->SharePool(*nearly_equal.pool()), kTransient, "limits.user.memory_mb");

  first.reset();
  ASSERT_TRUE(WaitUntil([&] { return third->Call(ipc::kListSessions, {})->sessions.size() == 2; }));
  EXPECT_ERROR(third->SharePool(*nearly_equal.pool()), kTransient, "limits.user.memory_mb");
  second.reset();
  EXPECT_TRUE(WaitUntil([&] { return third->SharePool(*nearly_equal.pool()).ok(); }));
}

TEST(QuotaTest, WeightsThatAModelStillHoldsCountAsADescriptor) {
  const TestDaemon daemon({}, "limits.session.descriptors = 1");
  ASSERT_ASSIGN(const auto session, OpenSession(daemon));
  GraphBuilder graph;
  const uint32_t x = graph.Input(OperandType::kTensorFloat32, {256});
  const uint32_t w = graph.Constant(OperandType::kTensorFloat32, {256}, FrozenZeros(1024));
  graph.MarkOutput(graph.Apply(OpType::kAdd, {x, w, graph.Int32(0)}, {256}));
  ASSERT_OK(CompileOn(*session, std::exchange(graph, {}).Build()));
  EXPECT_ERROR(session->SharePool(*FrozenZeros(2048).pool()), kTransient,
               "limits.session.descriptors");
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
