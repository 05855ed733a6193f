// Unix sockets, and packets that carry descriptors. Nothing here blocks or raises SIGPIPE.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/deadline.h"
#include "nnd/unique_fd.h"

namespace nnd::ipc {

/// A server at `base` listens on these two paths.
inline std::string GrpcSocketPath(const std::string& base) { return base + ".sock"; }
inline std::string SessionSocketPath(const std::string& base) { return base + ".session"; }

/// Who is at the other end of a socket, as the kernel tells it.
struct Peer {
  uid_t uid = 0;
  gid_t gid = 0;
  pid_t pid = 0;
  std::vector<gid_t> groups;  ///< The supplementary ones.
};
Result<Peer> PeerOf(int socket);

/// Listens at `path`, replacing whatever is there; the path appears only once it accepts.
Result<UniqueFd> Listen(const std::string& path, int type, mode_t mode);

/// Fails with kUnavailableDevice if nobody listens, and with kPermissionDenied if not allowed.
Result<UniqueFd> Connect(const std::string& path, int type, Deadline deadline);

/// Whether `fd` reported one of `events`, an error or a hang-up before `deadline`.
bool WaitForEvents(int fd, short events, Deadline deadline);

/// Fails with kIncomplete if the socket is full, and with kDeadObject if the peer has gone.
Status SendPacket(int socket, std::string_view bytes, std::span<const int> fds = {});

struct Packet {
  std::string bytes;
  std::vector<UniqueFd> fds;
  bool fds_lost = false;  ///< The process had no room for some, or there were more than two.
};

/// Fails with kIncomplete if there is none, and with kDeadObject if the peer has gone. `packet`
/// owns whatever descriptors arrived, even after an error.
Status ReceivePacket(int socket, Packet& packet);

}  // namespace nnd::ipc
