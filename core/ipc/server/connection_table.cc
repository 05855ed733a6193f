#include "core/ipc/server/connection_table.h"

#include <sys/stat.h>

#include "core/base/errors.h"

namespace nnd::ipc {
namespace {

ino_t SocketInode(int fd) {
  struct stat file{};
  return fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

}  // namespace

Status ConnectionTable::Add(int socket, const Peer& peer,
                            const std::function<Result<Claim>(const Peer&)>& admit) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(socket);
  Result<Claim> claim = admit(peer);
  if (claim.status().code() == Code::kResourceExhaustedTransient) {
    std::erase_if(entries_, [&](const auto& entry) {
      return entry.second.peer.uid == peer.uid && SocketInode(entry.first) != entry.second.inode;
    });
    claim = admit(peer);
  }
  NND_TRY(claim.status());
  entries_.emplace(socket, Entry{SocketInode(socket), peer, *std::move(claim)});
  return {};
}

Result<Peer> ConnectionTable::PeerAt(int socket) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(socket);
  if (found == entries_.end()) return Fail(Code::kPermissionDenied, "the caller is unknown");
  return found->second.peer;
}

}  // namespace nnd::ipc
