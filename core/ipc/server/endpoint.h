// Serves sessions, as nnd/v1/session.proto describes: for the daemon, and for a driver.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/ipc/messages/session.h"
#include "core/ipc/server/session.h"

namespace nnd::ipc {

/// A gRPC call in progress. As a control, it fails once the caller has given up or gone.
class Call : public ExecutionControl {
 public:
  /// As the kernel tells it.
  virtual const Peer& peer() const = 0;
  /// Requires: the method was registered with Audience::kSessions.
  virtual Session& session() const = 0;
};

enum class Audience : uint8_t {
  kSessions,  ///< Calls must carry the token of one of their user's sessions.
  kAnyone,
};

struct EndpointOptions {
  /// The socket paths, less their suffixes. Whatever is there is replaced.
  std::string base;
  mode_t mode = 0600;
  /// Listening sockets to use instead of creating those.
  UniqueFd grpc_listener;
  UniqueFd session_listener;

  /// Whether a peer may have another gRPC connection, and another session. They must not block.
  /// When empty, everyone may, without limits.
  std::function<Result<Claim>(const Peer&)> admit_connection;
  std::function<Result<Allowance>(const Peer&)> admit_session;

  /// As Device::Allocate. Each role's model is a ServedModel::prepared.
  std::function<Result<std::shared_ptr<DeviceBuffer>>(const Operand&, std::span<const BufferRole>)>
      allocate;
  /// Told of each failed call and execution, and of each peer turned away. May be empty.
  std::function<void(const Peer&, std::string_view action, const Status&)> on_error;
};

/// Offers the Session service, reflection and health, and whatever methods are added. Each session,
/// mailbox and call has a thread of its own, so that whatever blocks holds up only its caller.
class Endpoint {
 public:
  explicit Endpoint(EndpointOptions options);
  /// Withdraws, ends all sessions, and waits for their cancelled work.
  ~Endpoint();

  /// Adds a method, before Start. `handler` is `Result<Reply>(Call&, Request&)`, and is called from
  /// many threads. Constants in the request have been found in the session's pools; nothing else
  /// has been checked.
  template <typename Request, typename Reply, typename Handler>
  void Handle(Method<Request, Reply> method, Handler handler,
              Audience audience = Audience::kSessions) {
    HandleBytes(method.path, audience, [=](Call& call, std::string& bytes) -> Status {
      MessageCharge charge;
      Request request;
      NND_TRY(Decode(bytes, request, audience == Audience::kSessions ? &call.session() : nullptr,
                     &charge));
      NND_ASSIGN(const Reply reply, Result<Reply>(handler(call, request)));
      return Encode(reply, bytes);
    });
  }

  /// Starts serving, on threads of its own.
  Status Start();

  /// Accepts nobody from now on, and removes the sockets that it made, unless another server has
  /// replaced them. Callers that are waiting on a listener that was given stay in its queue.
  void Withdraw();
  /// Withdraws if there has been no session or call for `idle_ns`, and says whether it did. No
  /// caller is accepted between the two.
  bool WithdrawIfIdle(uint64_t idle_ns);

  /// The open sessions, oldest first.
  std::vector<std::shared_ptr<Session>> Sessions() const;
  /// When a call, a connection or a session last began or ended, on the clock of NowNs.
  uint64_t last_activity_ns() const;

  /// Replaces the request's bytes with the reply's.
  using BytesHandler = std::function<Status(Call&, std::string& bytes)>;

 private:
  void HandleBytes(const char* path, Audience audience, BytesHandler handler);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nnd::ipc
