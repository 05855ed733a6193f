// The per-user daemon, which serves when the system has none.
#pragma once

#include <memory>
#include <string>

#include "core/ipc/caller/connection.h"

namespace nnd {

struct UserDaemon {
  std::string runtime_dir;
  /// If empty, the cache is inside `runtime_dir`.
  std::string cache_dir;
  unsigned idle_seconds = 60;

  /// Where the XDG variables put them.
  static UserDaemon FromEnvironment();

  /// Starts the daemon unless it runs already. Any number of processes may race to.
  Result<std::shared_ptr<ipc::Connection>> Connect(Deadline deadline) const;
};

}  // namespace nnd
