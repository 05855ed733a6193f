#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <unordered_map>

#include "core/ipc/server/quota.h"
#include "core/ipc/socket.h"

namespace nnd::ipc {

/// Who is behind each socket that gRPC serves. gRPC closes sockets without a word, so an entry
/// lasts until its descriptor is found to be something else. Thread-safe.
class ConnectionTable {
 public:
  /// Records `socket`, if `admit` gives it a place.
  Status Add(int socket, const Peer& peer, const std::function<Result<Claim>(const Peer&)>& admit);
  /// Requires: `socket` has not been closed since it was added.
  Result<Peer> PeerAt(int socket) const;

 private:
  struct Entry {
    ino_t inode;
    Peer peer;
    Claim claim;
  };

  mutable std::mutex mutex_;
  std::unordered_map<int, Entry> entries_;
};

}  // namespace nnd::ipc
