#include "core/ipc/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "core/base/errors.h"
#include "core/base/timespec.h"
#include "core/base/wait_limit.h"
#include "core/ipc/messages/session.h"

namespace nnd::ipc {
namespace {

constexpr size_t kMaxPacketFds = 2;

/// An address holds only 107 bytes, so a longer path is reached through its open folder.
struct Address {
  sockaddr_un address{.sun_family = AF_UNIX};
  UniqueFd folder;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

Result<Address> AddressOf(std::string path) {
  Address result;
  const size_t slash = path.rfind('/');
  if (path.size() >= sizeof result.address.sun_path && slash != std::string::npos) {
    result.folder.Reset(open(path.substr(0, slash + 1).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!result.folder.valid()) return SystemError(Code::kUnavailableDevice, path);
    path = fmt::format("/proc/self/fd/{}{}", result.folder.get(), path.substr(slash));
  }
  if (path.size() >= sizeof result.address.sun_path) {
    return BadData("the socket name {} is too long", path);
  }
  path.copy(result.address.sun_path, path.size());
  return result;
}

Result<UniqueFd> CreateSocket(int type) {
  UniqueFd fd(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd.valid()) return SystemError(Code::kOpFailed, "cannot create a socket");
  return fd;
}

Status TransferError() {
  if (errno == EAGAIN) return {Code::kIncomplete, {}};
  if (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM) {
    return SystemError(Code::kResourceExhaustedTransient, "cannot send to the peer");
  }
  return SystemError(errno == EBADF ? Code::kBadData : Code::kDeadObject, "cannot reach the peer");
}

}  // namespace

Result<Peer> PeerOf(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    return SystemError(Code::kOpFailed, "cannot identify the peer");
  }
  Peer peer{credentials.uid, credentials.gid, credentials.pid};
  // The first call only learns the size.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  peer.groups.resize(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer.groups.data(), &size) != 0) {
    peer.groups.clear();
  }
  return peer;
}

Result<UniqueFd> Listen(const std::string& path, int type, mode_t mode) {
  const std::string temporary = path + ".new";
  NND_ASSIGN(const Address address, AddressOf(temporary));
  NND_ASSIGN(UniqueFd fd, CreateSocket(type));
  unlink(temporary.c_str());
  if (bind(fd.get(), address.get(), sizeof address.address) != 0 ||
      chmod(temporary.c_str(), mode) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
      rename(temporary.c_str(), path.c_str()) != 0) {
    return SystemError(Code::kOpFailed, "cannot listen on " + path);
  }
  return fd;
}

Result<UniqueFd> Connect(const std::string& path, int type, Deadline deadline) {
  NND_ASSIGN(const Address address, AddressOf(path));
  NND_ASSIGN(UniqueFd fd, CreateSocket(type));
  int error = 0;
  std::ignore = WaitLimit::Wait(deadline, [&](Deadline /*until*/) {
    error = connect(fd.get(), address.get(), sizeof address.address) == 0 ? 0 : errno;
    // The backlog is full, and a Unix socket cannot be polled for room in it.
    if (error == EAGAIN) usleep(1000);
    return error != EAGAIN;
  });
  if (error == 0) return fd;
  errno = error;
  return SystemError(error == EACCES ? Code::kPermissionDenied : Code::kUnavailableDevice,
                     "cannot connect to " + path);
}

bool WaitForEvents(int fd, short events, Deadline deadline) {
  pollfd entry{fd, events, 0};
  std::ignore = WaitLimit::Wait(deadline, [&](Deadline until) {
    const timespec timeout = ToTimespec(until.remaining_ns());
    const int count = ppoll(&entry, 1, until.never() ? nullptr : &timeout, nullptr);
    return count > 0 || (count < 0 && errno != EINTR);
  });
  return entry.revents != 0;
}

Status SendPacket(int socket, std::string_view bytes, std::span<const int> fds) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxPacketFds * sizeof(int))]{};
  if (fds.size() > kMaxPacketFds) return BadData("a packet carries {} descriptors", fds.size());
  if (!fds.empty()) {
    header.msg_control = control;
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(fds.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? TransferError() : Status();
}

Status ReceivePacket(int socket, Packet& packet) {
  char bytes[kMaxPacketBytes];
  iovec data{bytes, sizeof bytes};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxPacketFds * sizeof(int))]{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  // A peer that closes with packets unread resets the connection; its last words come after that.
  if (count < 0 && errno == ECONNRESET)
    count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0) return TransferError();
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; at < part->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      packet.fds.emplace_back(fd);
    }
  }
  packet.fds_lost = (header.msg_flags & MSG_CTRUNC) != 0;
  if (count == 0) return Fail(Code::kDeadObject, "the peer closed the connection");
  if ((header.msg_flags & MSG_TRUNC) != 0) {
    return BadData("a packet is above the limit of {} bytes", kMaxPacketBytes);
  }
  packet.bytes.assign(bytes, static_cast<size_t>(count));
  return {};
}

}  // namespace nnd::ipc
