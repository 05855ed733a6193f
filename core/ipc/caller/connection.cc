#include "core/ipc/caller/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <tuple>

#include "core/base/errors.h"
#include "core/base/lock.h"
#include "core/ipc/caller/open_mailbox.h"
#include "core/ipc/grpc_codes.h"
#include "core/memory/frozen_file.h"

namespace nnd::ipc {
namespace {

constexpr size_t kMaxIdleChannels = 2;
constexpr size_t kMaxIdleMailboxes = 32;
constexpr size_t kMinMailboxBytes = 16'384;
constexpr size_t kReleasesPerPacket = 256;

Status TooLate() { return Fail(Code::kMissedDeadlineTransient, "no answer came in time"); }

}  // namespace

RemoteObject& RemoteObject::operator=(RemoteObject&& other) noexcept {
  std::swap(connection_, other.connection_);
  std::swap(id_, other.id_);
  return *this;
}

RemoteObject::~RemoteObject() {
  if (const auto owner = connection()) owner->Release(id_);
}

Connection::Connection(std::string base, UniqueFd socket, UniqueFd doorbell, UniqueFd ringer)
    : base_(std::move(base)),
      socket_(std::move(socket)),
      doorbell_(std::move(doorbell)),
      ringer_(std::move(ringer)),
      idle_channels_(kMaxIdleChannels),
      idle_mailboxes_(kMaxIdleMailboxes) {}

Connection::~Connection() = default;

Result<std::shared_ptr<Connection>> Connection::Open(const std::string& base, Deadline deadline) {
  NND_ASSIGN(UniqueFd socket, Connect(SessionSocketPath(base), SOCK_SEQPACKET, deadline));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(Code::kOpFailed, "cannot create a doorbell");
  }
  // A forked child may have copied the members in mid-change, so it leaves them alone.
  const std::shared_ptr<Connection> connection(
      new Connection(base, std::move(socket), UniqueFd(ends[0]), UniqueFd(ends[1])),
      [](const Connection* old) {
        if (!old->socket_.inherited()) delete old;
      });
  NND_ASSIGN(connection->peer_, PeerOf(connection->socket()));
  NND_ASSIGN(SessionReply welcome,
             connection->Transact({.hello = Hello{kMinProtocolVersion, kMaxProtocolVersion}}, {},
                                  deadline));
  if (welcome.version < kMinProtocolVersion || welcome.version > kMaxProtocolVersion) {
    return Unsupported("{} speaks protocol version {}, expected {} to {}", base, welcome.version,
                       kMinProtocolVersion, kMaxProtocolVersion);
  }
  connection->version_ = welcome.version;
  connection->token_ = std::move(welcome.token);
  return connection;
}

bool Connection::Probe() {
  if (alive() && WaitForEvents(socket(), POLLRDHUP, Deadline{0})) dead_ = true;
  return alive();
}

void Connection::Close() {
  dead_ = true;
  shutdown(socket(), SHUT_RDWR);
}

void Connection::DropIdle() {
  std::vector<std::unique_ptr<OpenMailbox>>
      mailboxes;  // Their release takes the lock, so they outlive it.
  const std::scoped_lock lock(mutex_);
  mailboxes = idle_mailboxes_.TakeAll();
  idle_channels_.TakeAll();
}

Status Connection::Dead() {
  Close();
  return Fail(Code::kDeadObject, "the connection to {} is lost", GrpcSocketPath(base_));
}

Result<std::unique_ptr<GrpcChannel>> Connection::Send(const char* path, std::string_view request,
                                                      Deadline deadline) {
  if (!alive()) return Dead();
  FlushReleases();
  std::unique_lock taking(mutex_);
  std::unique_ptr<GrpcChannel> channel = idle_channels_.Take().value_or(nullptr);
  taking.unlock();
  if (!channel) {
    auto opened = GrpcChannel::Open(GrpcSocketPath(base_), deadline);
    if (!opened.ok()) return Probe() ? std::move(opened).status() : Dead();
    channel = *std::move(opened);
  }
  const Status status = channel->Start(path, token_, request);
  if (status.code() == Code::kDeadObject) return Dead();
  NND_TRY(Status(status));
  return channel;
}

Result<std::string> Connection::Receive(std::unique_ptr<GrpcChannel>& pending, Deadline deadline) {
  if (socket_.inherited()) return Dead();
  Result<std::string> reply = pending->Finish(deadline);
  if (IsMissedDeadline(reply.status().code()) && pending->calling()) return reply;
  std::unique_ptr<GrpcChannel> channel = std::move(pending);
  if (reply.status().code() == Code::kDeadObject && reply.status().message() == kTokenRefused) {
    replaced_ = true;
    return Dead();
  }
  // A server that is exiting may close its two sockets in either order.
  if (reply.status().code() == Code::kDeadObject && (!channel->reusable() || !Probe()))
    return Dead();
  const std::scoped_lock lock(mutex_);
  if (channel->reusable()) idle_channels_.Put(std::move(channel));
  return reply;
}

Result<SessionReply> Connection::Exchange(const SessionRequest& request, std::span<const int> fds,
                                          Deadline deadline, UniqueFd* returned) {
  std::string bytes;
  NND_TRY(Encode(request, bytes));
  Status sent;
  while ((sent = SendPacket(socket(), bytes, fds)).code() == Code::kIncomplete) {
    if (!WaitForEvents(socket(), POLLOUT, deadline)) return TooLate();
  }
  // A server that turns a caller away says why before it closes, so read even after a broken send.
  if (sent.code() != Code::kDeadObject) NND_TRY(std::move(sent));
  while (true) {
    if (!WaitForEvents(socket(), POLLIN, deadline)) return TooLate();
    Packet packet;
    const Status received = ReceivePacket(socket(), packet);
    if (received.code() == Code::kIncomplete) continue;
    SessionReply reply;
    if (!received.ok() || !Decode(packet.bytes, reply).ok()) return Dead();
    if (reply.id == request.id || request.hello) {
      if (returned != nullptr && !packet.fds.empty()) *returned = std::move(packet.fds[0]);
      return reply;
    }
    // That was the late answer to a request that was given up.
    if (deadline.passed()) return TooLate();
  }
}

Result<SessionReply> Connection::Transact(SessionRequest request, std::span<const int> fds,
                                          Deadline deadline, UniqueFd* returned) {
  if (!alive()) return Dead();
  auto lock = LockBefore(deadline, exchange_mutex_);
  if (!lock) return TooLate();
  FlushReleases();
  request.id = next_id_;
  next_id_ += 2;
  Result<SessionReply> reply = Exchange(request, fds, deadline, returned);
  if (!reply.ok()) {
    Release(request.id);
  } else if (reply->code != Code::kOk) {
    return PeerStatus(reply->code, std::move(reply->message));
  }
  return reply;
}

Result<uint64_t> Connection::SharePool(const Pool& pool, PoolUse use, Deadline deadline) {
  if (!alive()) return Dead();
  const uint64_t serial = pool.serial();
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = pool_ids_.find(serial); found != pool_ids_.end()) return found->second;
  }
  const AddPool add{pool.offset(), pool.size(), pool.access() == Access::kReadWrite,
                    use == PoolUse::kStaging};
  const int fd = pool.fd();
  UniqueFd equal;
  NND_ASSIGN(const SessionReply reply, Transact({.add_pool = add}, {&fd, 1}, deadline, &equal));
  // A failure costs only the second copy.
  if (takes_equal_files_ && equal.valid()) std::ignore = MoveOntoEqualFile(pool, std::move(equal));
  // Threads that race each get an id; both are released with the pool.
  std::unique_lock no_fork(ProcessMutex());  // A child must not inherit the pool's own lock.
  pool.OnDestruction([weak = weak_from_this(), serial, id = reply.id] {
    const std::shared_ptr<Connection> self = weak.lock();
    if (!self || !self->alive()) return;
    self->Release(id);
    const std::scoped_lock lock(self->mutex_);
    self->pool_ids_.erase(serial);
  });
  no_fork.unlock();
  const std::scoped_lock lock(mutex_);
  return pool_ids_[serial] = reply.id;
}

Result<RemoteObject> Connection::ShareDescriptor(int fd, Deadline deadline) {
  NND_ASSIGN(const SessionReply reply, Transact({.add_descriptor = Empty{}}, {&fd, 1}, deadline));
  return Adopt(reply.id);
}

void Connection::Release(uint64_t id) {
  if (!alive()) return;
  {
    const std::scoped_lock lock(mutex_);
    unsent_releases_.push_back(id);
    releases_pending_ = true;
  }
  FlushReleases();
}

void Connection::FlushReleases() {
  if (!releases_pending_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  while (!unsent_releases_.empty()) {
    const auto batch = unsent_releases_.end() - static_cast<ptrdiff_t>(std::min(
                                                    unsent_releases_.size(), kReleasesPerPacket));
    std::string bytes;
    if (!Encode(SessionRequest{.release = {batch, unsent_releases_.end()}}, bytes).ok() ||
        !SendPacket(socket(), bytes).ok()) {
      return;
    }
    unsent_releases_.erase(batch, unsent_releases_.end());
  }
  releases_pending_ = false;
}

void Connection::Untie(uint64_t mailbox) const {
  std::string bytes;
  if (Encode(SessionRequest{.untie = mailbox}, bytes).ok())
    std::ignore = SendPacket(socket(), bytes);
}

void Connection::DrainDoorbell() const {
  char rings[256];
  recv(doorbell(), rings, sizeof rings, MSG_DONTWAIT);
}

Result<std::unique_ptr<OpenMailbox>> Connection::TakeMailbox(size_t capacity_bytes,
                                                             Deadline deadline) {
  if (!alive()) return Dead();
  FlushReleases();
  {
    // The last one returned has the server's thread that is likeliest to be still spinning.
    const std::scoped_lock lock(mutex_);
    const auto fits = [&](const auto& open) {
      return open->mailbox.capacity_bytes() >= capacity_bytes;
    };
    if (auto open = idle_mailboxes_.Take(fits)) return *std::move(open);
  }
  NND_ASSIGN(Mailbox mailbox, Mailbox::Create(std::max(capacity_bytes, kMinMailboxBytes)));
  const int fds[] = {mailbox.memory().fd(), ringer_.get()};
  NND_ASSIGN(const SessionReply reply,
             Transact({.add_mailbox = AddMailbox{mailbox.memory().size()}}, fds, deadline));
  return std::make_unique<OpenMailbox>(OpenMailbox{std::move(mailbox), Adopt(reply.id)});
}

void Connection::ReturnMailbox(std::unique_ptr<OpenMailbox> open) {
  if (!alive()) return;
  const std::scoped_lock lock(mutex_);
  idle_mailboxes_.Put(std::move(open));
}

}  // namespace nnd::ipc
