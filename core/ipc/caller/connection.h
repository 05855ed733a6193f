// The caller's side of a session: a client's with the daemon, or the daemon's with a driver.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/idle_list.h"
#include "core/ipc/caller/grpc_channel.h"
#include "core/ipc/caller/process_socket.h"
#include "core/ipc/messages/session.h"
#include "core/ipc/socket.h"
#include "core/memory/pool.h"

namespace nnd::ipc {

class Connection;
struct OpenMailbox;

/// Something that the server holds for this session, until this is destroyed.
class RemoteObject {
 public:
  RemoteObject() = default;
  RemoteObject(std::weak_ptr<Connection> connection, uint64_t id)
      : connection_(std::move(connection)), id_(id) {}
  RemoteObject(RemoteObject&&) noexcept = default;
  RemoteObject& operator=(RemoteObject&& other) noexcept;
  ~RemoteObject();

  uint64_t id() const { return id_; }
  /// Null once the connection has been destroyed.
  std::shared_ptr<Connection> connection() const { return connection_.lock(); }

 private:
  std::weak_ptr<Connection> connection_;
  uint64_t id_ = 0;
};

/// Destroying it cancels the call.
template <typename Reply>
struct PendingCall {
  std::unique_ptr<GrpcChannel> channel;  ///< Null once it has ended.
};

/// See AddPool.staging in session.proto.
enum class PoolUse : uint8_t { kDirect, kStaging };

/// Thread-safe, and starts no thread. The server is not trusted. Every wait ends at its deadline
/// or its WaitLimit, with kMissedDeadlineTransient, or at the server's death, with kDeadObject. In
/// a forked child the connection is dead, and nothing in it takes a lock. RemoteExecution runs
/// models over it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// `base` is the server's socket path less ".sock". Fails with kUnavailableDevice if nobody
  /// listens there.
  static Result<std::shared_ptr<Connection>> Open(const std::string& base, Deadline deadline);
  ~Connection();

  const Peer& peer() const { return peer_; }
  uint32_t version() const { return version_; }

  /// False once the server is known to have gone, and in a forked child. Costs no system call.
  bool alive() const { return !socket_.inherited() && !dead_.load(std::memory_order_relaxed); }
  /// Whether it died because another server answers at its address, and refused a call unread.
  bool replaced() const { return replaced_; }
  /// Like `alive()`, but asks the kernel.
  bool Probe();
  /// Reports POLLRDHUP once the connection is dead. Only for polling.
  int socket() const { return socket_.get(); }
  /// Ends the session, and with it all waits on mailboxes.
  void Close();
  /// Frees the mailboxes and channels that are kept for reuse. Not for a forked child.
  void DropIdle();

  /// Makes a gRPC call. Pools that hold the request's constants are shared first.
  template <typename Request, typename Reply>
  Result<Reply> Call(Method<Request, Reply> method, const Request& request,
                     Deadline deadline = {}) {
    NND_ASSIGN(PendingCall<Reply> call, StartCall(method, request, deadline));
    return FinishCall(call, deadline);
  }

  /// The same in two halves. If FinishCall only stops waiting, `call` stays open for another.
  template <typename Request, typename Reply>
  Result<PendingCall<Reply>> StartCall(Method<Request, Reply> method, const Request& request,
                                       Deadline deadline) {
    Namer pools(*this, deadline);
    std::string bytes;
    NND_TRY(Encode(request, bytes, &pools));
    NND_ASSIGN(std::unique_ptr<GrpcChannel> channel, Send(method.path, bytes, deadline));
    return PendingCall<Reply>{std::move(channel)};
  }
  template <typename Reply>
  Result<Reply> FinishCall(PendingCall<Reply>& call, Deadline deadline) {
    NND_ASSIGN(const std::string bytes, Receive(call.channel, deadline));
    Reply reply;
    NND_TRY(Decode(bytes, reply));
    return reply;
  }

  /// Takes charge of an id that a call returned.
  RemoteObject Adopt(uint64_t id) { return {weak_from_this(), id}; }

  /// The pool's id. It is sent the first time, which also fixes its `use`, and is released when the
  /// Pool is destroyed.
  Result<uint64_t> SharePool(const Pool& pool, PoolUse use = PoolUse::kDirect,
                             Deadline deadline = {});
  /// From now on, SharePool moves a frozen pool onto the server's file if that has an equal one.
  /// Only for a server that keeps users apart. Requires: no other thread uses this yet.
  void TakeEqualFiles() { takes_equal_files_ = true; }
  /// Sends a fence, a cache file or a cache directory.
  Result<RemoteObject> ShareDescriptor(int fd, Deadline deadline = {});

  /// Becomes readable when an execution started with Wake::kDoorbell has its reply. Whoever polls
  /// it calls DrainDoorbell, and then asks each execution whether it is done.
  int doorbell() const { return doorbell_.get(); }
  void DrainDoorbell() const;

 private:
  friend class RemoteObject;
  friend class RemoteExecution;

  class Namer final : public PoolNamer {
   public:
    Namer(Connection& connection, Deadline deadline)
        : connection_(connection), deadline_(deadline) {}
    Result<uint64_t> IdOf(const Pool& pool) override {
      return connection_.SharePool(pool, PoolUse::kDirect, deadline_);
    }

   private:
    Connection& connection_;
    Deadline deadline_;
  };

  Connection(std::string base, UniqueFd socket, UniqueFd doorbell, UniqueFd ringer);

  Result<std::unique_ptr<GrpcChannel>> Send(const char* path, std::string_view request,
                                            Deadline deadline);
  Result<std::string> Receive(std::unique_ptr<GrpcChannel>& pending, Deadline deadline);
  /// `returned` receives the descriptor that comes with the reply, if any does.
  Result<SessionReply> Transact(SessionRequest request, std::span<const int> fds, Deadline deadline,
                                UniqueFd* returned = nullptr);
  Result<SessionReply> Exchange(const SessionRequest& request, std::span<const int> fds,
                                Deadline deadline, UniqueFd* returned);
  /// Never blocks: what does not fit the socket goes with a later call.
  void Release(uint64_t id);
  void FlushReleases();
  /// Sends SessionRequest::untie, unless the socket is full.
  void Untie(uint64_t mailbox) const;
  Status Dead();

  /// An idle mailbox with room for `capacity_bytes`, or a new one.
  Result<std::unique_ptr<OpenMailbox>> TakeMailbox(size_t capacity_bytes, Deadline deadline);
  void ReturnMailbox(std::unique_ptr<OpenMailbox> open);

  const std::string base_;
  ProcessSocket socket_;
  ProcessSocket doorbell_;
  ProcessSocket ringer_;  // The doorbell's other end, which each mailbox gives to the server.
  Peer peer_;
  uint32_t version_ = 0;
  std::string token_;
  bool takes_equal_files_ = false;
  std::atomic<bool> dead_ = false;
  std::atomic<bool> replaced_ = false;
  std::atomic<bool> releases_pending_ = false;

  std::timed_mutex exchange_mutex_;  // One request and reply at a time. Taken before mutex_.
  uint64_t next_id_ = 1;             // Guarded by exchange_mutex_.

  std::mutex mutex_;                                 // Guards the rest; never held while waiting.
  std::unordered_map<uint64_t, uint64_t> pool_ids_;  // By Pool::serial.
  std::vector<uint64_t> unsent_releases_;
  IdleList<std::unique_ptr<GrpcChannel>> idle_channels_;
  IdleList<std::unique_ptr<OpenMailbox>> idle_mailboxes_;
};

}  // namespace nnd::ipc
