// The per-user daemon, which serves when the system has none.
#pragma once

#include <memory>
#include <string>

#include "core/ipc/caller/connection.h"

namespace nnd {

struct DaemonLink {
  static Result<DaemonLink> Open(const std::string& directory, Deadline deadline);

  std::shared_ptr<ipc::Connection> connection;
  std::string directory;
};

struct UserDaemon {
  std::string runtime_dir;
  /// If empty, the cache is inside `runtime_dir`.
  std::string cache_dir;
  unsigned idle_seconds = 60;

  /// Where the XDG variables put them.
  static UserDaemon FromEnvironment();

  /// `runtime_dir`, unless no daemon runs there and one that this thread started would be held
  /// back by its limits. Then a folder inside it, which no program with other limits uses.
  std::string Directory() const;

  /// Connects to the daemon in `Directory()`, and starts it unless it runs already. Any number of
  /// processes may race to.
  Result<DaemonLink> Connect(Deadline deadline) const;
};

}  // namespace nnd
