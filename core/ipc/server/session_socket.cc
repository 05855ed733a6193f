#include "core/ipc/server/session_socket.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "core/base/trace.h"
#include "core/ipc/server/frozen_pools.h"
#include "core/ipc/server/served_mailbox.h"

namespace nnd::ipc {
namespace {

constexpr uint64_t kHelloTimeoutNs = 5'000'000'000;
/// Bounds how long a caller that never stops sending can keep a thread in CatchUp.
constexpr int kPacketsPerBatch = 1024;

Status SendReply(int socket, SessionReply reply, const Status& status) {
  reply.code = status.code();
  reply.message = status.message().substr(0, kMaxErrorBytes);
  std::string bytes;
  NND_TRY(Encode(reply, bytes));
  Status sent = SendPacket(socket, bytes);
  return sent.code() == Code::kIncomplete ? BadData("the caller does not read its replies") : sent;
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
  if (request.id == 0) return {};
  const Status status = AddObject(request, packet);
  if (!status.ok()) options_.on_error(session_->peer(), "sharing a descriptor", status);
  return SendReply(socket_.get(), reply, status);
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

Status SessionSocket::AddObject(const SessionRequest& request, Packet& packet) {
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
  NND_ASSIGN(auto pool, ImportPool(std::move(packet.fds[0]), add, session_->allowance(), claim));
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
