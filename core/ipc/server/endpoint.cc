#include "core/ipc/server/endpoint.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/interrupter.h"
#include "core/base/trace.h"
#include "core/ipc/grpc_codes.h"
#include "core/ipc/messages/health.h"
#include "core/ipc/server/connection_table.h"
#include "core/ipc/server/executor.h"
#include "core/ipc/server/grpc_server.h"
#include "core/ipc/server/served_buffer.h"
#include "core/ipc/server/session_socket.h"

namespace nnd::ipc {
namespace {

class ActiveCall final : public Call {
 public:
  ActiveCall(const GrpcCall& call, Peer peer, std::shared_ptr<Session> session)
      : call_(call), peer_(std::move(peer)), session_(std::move(session)) {}

  const Peer& peer() const override { return peer_; }
  Session& session() const override { return *session_; }
  Status Checkpoint() override {
    if (!call_.cancelled() && !(session_ && session_->closed())) return {};
    return Fail(Code::kCancelled, "the caller gave up the call");
  }

 private:
  const GrpcCall& call_;
  const Peer peer_;
  const std::shared_ptr<Session> session_;
};

Result<std::string> RandomToken() {
  std::array<uint8_t, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    return SystemError(Code::kOpFailed, "cannot make a token");
  }
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

Result<ExecuteReply> ExecuteByGrpc(Call& call, const ExecuteRequest& request,
                                   const EndpointOptions& options) {
  NND_ASSIGN(const Claim claim, Claim::Make(call.session().allowance().executions));
  ExecuteReply reply;
  const Status status = Executor(call.session()).Run(request, reply, &call);
  if (!status.ok()) options.on_error(call.peer(), "execution", status);
  return reply;
}

}  // namespace

class Endpoint::Impl {
 public:
  explicit Impl(EndpointOptions given) : options(std::move(given)) {
    if (!options.admit_connection) options.admit_connection = [](const Peer&) { return Claim(); };
    if (!options.admit_session) options.admit_session = [](const Peer&) { return Allowance(); };
    if (!options.on_error) options.on_error = [](const Peer&, std::string_view, const Status&) {};
  }

  ~Impl() {
    Withdraw();
    for (const auto& socket : Sockets()) socket->End();
    grpc.reset();
    threads_.Wait();
  }

  Status Start() {
    stop_.Reset(eventfd(0, EFD_CLOEXEC));
    if (!stop_.valid()) return SystemError(Code::kOpFailed, "cannot create an eventfd");
    NND_TRY(Interrupter::EnableInProcess());
    NND_TRY(grpc->Start());
    // The gRPC socket comes last, since its appearance says that the server is ready.
    NND_TRY(Open(options.session_listener, SessionSocketPath(options.base), SOCK_SEQPACKET));
    NND_TRY(Open(options.grpc_listener, GrpcSocketPath(options.base), SOCK_STREAM));
    return acceptor_.Spawn("nnd-accept", [this] { AcceptUntilStopped(); });
  }

  void Withdraw() {
    // The listeners are still open, so no other file can have been given their inodes.
    for (const auto& [path, made] : std::exchange(made_sockets_, {})) {
      struct stat found{};
      if (lstat(path.c_str(), &found) == 0 && found.st_dev == made.st_dev &&
          found.st_ino == made.st_ino) {
        unlink(path.c_str());
      }
    }
    if (stop_.valid()) eventfd_write(stop_.get(), 1);
    acceptor_.Wait();
    options.grpc_listener.Reset();
    options.session_listener.Reset();
  }

  bool WithdrawIfIdle(uint64_t idle_ns) {
    {
      const std::scoped_lock lock(accepting_);
      // Whatever ends notes the time before it is no longer counted, so this order misses nothing.
      if (calls_ != 0 || !Sockets().empty()) return false;
      if (const uint64_t last_ns = last_activity_ns; NowNs() - last_ns < idle_ns) return false;
      withdrawing_ = true;
    }
    Withdraw();
    return true;
  }

  Status Answer(const GrpcCall& raw, const char* path, Audience audience,
                const BytesHandler& handler, std::string& bytes) {
    last_activity_ns = NowNs();
    NND_ASSIGN(Peer peer, connections_.PeerAt(raw.socket));
    const std::string_view method = std::strrchr(path, '/') + 1;
    TraceRecorder::WorkFor(peer.uid, peer.pid);
    const TraceSpan span("call", method);
    std::shared_ptr<Session> session;
    if (audience == Audience::kSessions) {
      NND_ASSIGN(session, SessionOf(raw.token, peer));
    }
    ActiveCall call(raw, std::move(peer), std::move(session));
    ++calls_;
    Status status = handler(call, bytes);
    last_activity_ns = NowNs();
    --calls_;
    if (!status.ok()) options.on_error(call.peer(), method, status);
    return status;
  }

  std::vector<std::shared_ptr<SessionSocket>> Sockets() const {
    std::vector<std::shared_ptr<SessionSocket>> sockets;
    const std::scoped_lock lock(mutex_);
    for (const auto& [token, socket] : sessions_) sockets.push_back(socket);
    return sockets;
  }

  EndpointOptions options;
  std::unique_ptr<GrpcServer> grpc = std::make_unique<GrpcServer>();
  std::atomic<uint64_t> last_activity_ns = NowNs();

 private:
  Status Open(UniqueFd& listener, const std::string& path, int type) {
    if (listener.valid()) {
      fcntl(listener.get(), F_SETFL, O_NONBLOCK);
      return {};
    }
    NND_ASSIGN(listener, Listen(path, type, options.mode));
    struct stat made{};
    if (lstat(path.c_str(), &made) != 0) return SystemError(Code::kOpFailed, "cannot find " + path);
    made_sockets_.emplace(made_sockets_.begin(), path, made);
    return {};
  }

  void AcceptUntilStopped() {
    std::array<pollfd, 3> watched{{{stop_.get(), POLLIN, 0},
                                   {options.session_listener.get(), POLLIN, 0},
                                   {options.grpc_listener.get(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
      const std::scoped_lock lock(accepting_);
      if (withdrawing_) return;
      last_activity_ns = NowNs();
      if (watched[1].revents != 0) Accept(watched[1].fd, &Impl::OpenSession);
      if (watched[2].revents != 0) Accept(watched[2].fd, &Impl::OpenConnection);
    }
  }

  void Accept(int listener, Status (Impl::*open)(UniqueFd&, const Peer&)) {
    UniqueFd socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) {
      // With no descriptor to spare, the listener stays readable.
      if (errno != EAGAIN) WaitForEvents(stop_.get(), POLLIN, Deadline::After(10'000'000));
      return;
    }
    const Result<Peer> peer = PeerOf(socket.get());
    if (!peer.ok()) return;
    if (const Status status = (this->*open)(socket, *peer); !status.ok()) {
      options.on_error(*peer, "connecting", status);
    }
  }

  Status OpenConnection(UniqueFd& socket, const Peer& peer) {
    NND_TRY(connections_.Add(socket.get(), peer, options.admit_connection));
    grpc->Adopt(std::move(socket));
    return {};
  }

  Status OpenSession(UniqueFd& fd, const Peer& peer) {
    Result<Allowance> allowance = options.admit_session(peer);
    if (!allowance.ok()) {
      SessionSocket::Refuse(fd.get(), allowance.status());
      return std::move(allowance).status();
    }
    NND_ASSIGN(std::string token, RandomToken());
    const auto socket = std::make_shared<SessionSocket>(
        std::move(fd), std::make_shared<Session>(++last_number_, peer, *std::move(allowance)),
        token, options, threads_);
    {
      const std::scoped_lock lock(mutex_);
      sessions_.emplace(std::move(token), socket);
    }
    Status status = threads_.Spawn("nnd-session", [this, socket] {
      socket->Serve();
      CloseSession(*socket);
      // The session counts against its user until then, or one could pile up descriptors in flight
      // until this process may send none.
      constexpr uint64_t kIntervalNs = 100'000'000;
      while (socket->MayHaveFileInFlight()) {
        if (WaitForEvents(stop_.get(), POLLIN, Deadline::After(kIntervalNs))) break;
      }
    });
    if (!status.ok()) CloseSession(*socket);
    return status;
  }

  /// Every session ends here, however its caller left.
  void CloseSession(const SessionSocket& socket) {
    last_activity_ns = NowNs();
    socket.session()->Close();
    const std::scoped_lock lock(mutex_);
    sessions_.erase(socket.token());
  }

  Result<std::shared_ptr<Session>> SessionOf(std::string_view token, const Peer& peer) const {
    if (token.empty()) {
      return Fail(Code::kPermissionDenied, "this method needs a session's token in the metadata {}",
                  kTokenMetadata);
    }
    std::unique_lock lock(mutex_);
    const auto found = sessions_.find(std::string(token));
    if (found == sessions_.end() || found->second->session()->peer().uid != peer.uid) {
      return Fail(Code::kDeadObject, "{}", kTokenRefused);
    }
    const std::shared_ptr<SessionSocket> socket = found->second;
    lock.unlock();
    socket->CatchUp();
    return socket->session();
  }

  std::vector<std::pair<std::string, struct stat>> made_sockets_;
  std::mutex accepting_;  // Taken before `mutex_`.
  bool withdrawing_ = false;
  std::atomic<size_t> calls_ = 0;
  UniqueFd stop_;
  ConnectionTable connections_;
  uint64_t last_number_ = 0;  // The acceptor's.
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<SessionSocket>> sessions_;  // By token.
  ThreadGroup threads_;
  ThreadGroup acceptor_;
};

Endpoint::Endpoint(EndpointOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {
  Handle(kExecute, [&options = impl_->options](Call& call, const ExecuteRequest& request) {
    return ExecuteByGrpc(call, request, options);
  });
  Handle(kAllocate,
         [&allocate = impl_->options.allocate](Call& call, const AllocateRequest& request) {
           return AllocateBuffer(call.session(), request, allocate);
         });
  Handle(kCopy, [](Call& call, const CopyRequest& request) { return CopyBuffer(call, request); });
  Handle(
      kCheckHealth,
      [](Call&, const HealthCheckRequest&) { return HealthCheckResponse{ServingStatus::kServing}; },
      Audience::kAnyone);
}

Endpoint::~Endpoint() = default;

void Endpoint::HandleBytes(const char* path, Audience audience, BytesHandler handler) {
  impl_->grpc->Add(path, [impl = impl_.get(), path, audience, handler = std::move(handler)](
                             const GrpcCall& call, std::string& bytes) {
    return impl->Answer(call, path, audience, handler, bytes);
  });
}

Status Endpoint::Start() { return impl_->Start(); }

void Endpoint::Withdraw() { impl_->Withdraw(); }

bool Endpoint::WithdrawIfIdle(uint64_t idle_ns) { return impl_->WithdrawIfIdle(idle_ns); }

std::vector<std::shared_ptr<Session>> Endpoint::Sessions() const {
  std::vector<std::shared_ptr<Session>> sessions;
  for (const auto& socket : impl_->Sockets()) sessions.push_back(socket->session());
  std::ranges::sort(sessions, {}, &Session::number);
  return sessions;
}

uint64_t Endpoint::last_activity_ns() const { return impl_->last_activity_ns; }

}  // namespace nnd::ipc
