#include "core/ipc/server/session_socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/base/trace.h"
#include "core/ipc/server/frozen_pools.h"
#include "core/ipc/server/served_mailbox.h"

namespace nnd::ipc {
namespace {

constexpr uint64_t kHelloTimeoutNs = 5'000'000'000;
/// Bounds how long a caller that never stops sending can keep a thread in CatchUp.
constexpr int kPacketsPerBatch = 1024;

Status SendReply(int socket, SessionReply reply, const Status& status,
                 std::span<const int> fds = {}) {
  reply.code = status.code();
  reply.message = status.message().substr(0, kMaxErrorBytes);
  std::string bytes;
  NND_TRY(Encode(reply, bytes));
  // A descriptor is only an offer, and the reply is good without it.
  if (!fds.empty() && SendPacket(socket, bytes, fds).ok()) return {};
  Status sent = SendPacket(socket, bytes);
  return sent.code() == Code::kIncomplete ? BadData("the caller does not read its replies") : sent;
}

bool HasUnreadReplies(int socket) {
  int bytes = 0;
  return ioctl(socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

Result<std::shared_ptr<Pool>> ImportPool(UniqueFd fd, const AddPool& add,
                                         const Allowance& allowance, Claim& claim) {
  if (allowance.frozen_pools && !add.writable) {
    return allowance.frozen_pools->Import(std::move(fd), add.offset, add.size_bytes,
                                          allowance.memory, claim);
  }
  return Pool::Import(std::move(fd), add.offset, add.size_bytes,
                      add.writable ? Access::kReadWrite : Access::kRead, allowance.memory);
}

}  // namespace

SessionSocket::SessionSocket(UniqueFd socket, std::shared_ptr<Session> session, std::string token,
                             const EndpointOptions& options, ThreadGroup& threads)
    : socket_(std::move(socket)),
      session_(std::move(session)),
      token_(std::move(token)),
      options_(options),
      threads_(threads) {}

void SessionSocket::Refuse(int socket, const Status& reason) {
  static_cast<void>(SendReply(socket, {}, reason));
}

void SessionSocket::End() const { shutdown(socket_.get(), SHUT_RDWR); }

void SessionSocket::Abort(const Status& cause) const {
  if (cause.code() != Code::kDeadObject) options_.on_error(session_->peer(), "session", cause);
  End();
}

void SessionSocket::Serve() {
  TraceRecorder::WorkFor(session_->peer().uid, session_->peer().pid);
  const Deadline hello = Deadline::After(kHelloTimeoutNs);
  while (!WaitForEvents(socket_.get(), POLLRDHUP, Deadline{0})) {
    if (WaitForEvents(socket_.get(), POLLIN, greeted_ ? Deadline{} : hello)) {
      CatchUp();
    } else {
      Abort(BadData("the caller sent no Hello in time"));
    }
  }
  End();
}

bool SessionSocket::MayHaveFileInFlight() const {
  return has_offered_file_ && HasUnreadReplies(socket_.get());
}

void SessionSocket::CatchUp() {
  const std::scoped_lock lock(reading_);
  for (int i = 0; i < kPacketsPerBatch; ++i) {
    Packet packet;
    Status status = ReceivePacket(socket_.get(), packet);
    if (status.code() == Code::kIncomplete) return;
    if (status.ok()) status = Handle(packet);
    if (!status.ok()) return Abort(status);
  }
}

Status SessionSocket::Handle(Packet& packet) {
  SessionRequest request;
  NND_TRY(Decode(packet.bytes, request));
  SessionReply reply{.id = request.id};
  if (!greeted_ || request.hello) {
    Status status = Greet(request, reply);
    NND_TRY(SendReply(socket_.get(), reply, status));
    return status;
  }
  for (const uint64_t id : request.release) session_->Release(id);
  if (request.untie != 0) {
    if (const auto mailbox = session_->Find<ServedMailbox>(request.untie); mailbox.ok()) {
      (*mailbox)->Untie();
    }
  }
  if (request.id == 0) return {};
  std::shared_ptr<const Pool> equal;
  const Status status = AddObject(request, packet, equal);
  if (!status.ok()) options_.on_error(session_->peer(), "sharing a descriptor", status);
  // Descriptors in flight count against the sender's limit, so a session has one at most.
  if (!status.ok() || !equal || HasUnreadReplies(socket_.get()))
    return SendReply(socket_.get(), reply, status);
  has_offered_file_ = true;
  const int file = equal->fd();
  return SendReply(socket_.get(), reply, status, {&file, 1});
}

Status SessionSocket::Greet(const SessionRequest& request, SessionReply& reply) {
  if (greeted_ || !request.hello) return BadData("a session begins with exactly one Hello");
  const uint32_t version = std::min(request.hello->max_version, kMaxProtocolVersion);
  if (version < std::max(request.hello->min_version, kMinProtocolVersion)) {
    return Unsupported("the caller speaks protocol versions {} to {}, and the server {} to {}",
                       request.hello->min_version, request.hello->max_version, kMinProtocolVersion,
                       kMaxProtocolVersion);
  }
  reply.version = version;
  reply.token = token_;
  greeted_ = true;
  return {};
}

Status SessionSocket::AddObject(const SessionRequest& request, Packet& packet,
                                std::shared_ptr<const Pool>& equal) {
  const TraceSpan span("transfer", "Share a descriptor");
  if (!request.add_pool && !request.add_mailbox && !request.add_descriptor) {
    return Unsupported("the packet asks for nothing that this server knows");
  }
  if (request.id % 2 == 0) return BadData("the caller chose the even id {}", request.id);
  if (packet.fds_lost) {
    return Fail(Code::kResourceExhaustedTransient, "the server has no room for the descriptors");
  }
  if (const size_t expected = request.add_mailbox ? 2 : 1; packet.fds.size() != expected) {
    return BadData("the packet has {} descriptors, expected {}", packet.fds.size(), expected);
  }
  if (request.add_mailbox) {
    NND_ASSIGN(Session::Object mailbox, OpenMailbox(*request.add_mailbox, packet));
    return session_->Insert(request.id, std::move(mailbox));
  }
  NND_ASSIGN(Claim claim, Claim::Make(session_->allowance().descriptors));
  if (!request.add_pool) {
    return session_->Insert(request.id, std::make_shared<ServedDescriptor>(ServedDescriptor{
                                            std::move(claim), std::move(packet.fds[0])}));
  }
  const AddPool& add = *request.add_pool;
  const int sent = packet.fds[0].get();
  struct stat file{};
  // Only a memfd has seals, so this never calls into a file system that might be slow.
  const bool known = fcntl(sent, F_GET_SEALS) >= 0 && fstat(sent, &file) == 0;
  NND_ASSIGN(auto pool, ImportPool(std::move(packet.fds[0]), add, session_->allowance(), claim));
  if (known && pool->inode() != file.st_ino) equal = pool;
  return session_->Insert(request.id, std::make_shared<ServedPool>(ServedPool{
                                          std::move(claim), std::move(pool), add.staging}));
}

Result<Session::Object> SessionSocket::OpenMailbox(const AddMailbox& add, Packet& packet) {
  NND_ASSIGN(Claim claim, Claim::Make(session_->allowance().mailboxes));
  NND_ASSIGN(auto memory, Pool::Import(std::move(packet.fds[0]), 0, add.size_bytes,
                                       Access::kReadWrite, session_->allowance().memory));
  NND_ASSIGN(Mailbox mailbox, Mailbox::Attach(std::move(memory)));
  const auto self = shared_from_this();
  MailboxEvents events{.on_failed_execution =
                           [self](const Status& status) {
                             self->options_.on_error(self->session_->peer(), "execution", status);
                           },
                       .on_corrupt = [self](const Status& status) { self->Abort(status); }};
  NND_ASSIGN(auto served,
             ServedMailbox::Start(session_, std::move(mailbox), std::move(packet.fds[1]),
                                  std::move(claim), std::move(events), threads_));
  return Session::Object(std::move(served));
}

}  // namespace nnd::ipc
