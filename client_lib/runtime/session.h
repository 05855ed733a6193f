// The process's one connection to the daemon. Internal: for the library, and for tools that make
// calls of their own.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "nnd/compilation.h"

namespace nnd {

namespace ipc {
class Connection;
}

/// Connects, starting a per-user daemon if need be, unless the last connection is still alive.
Result<std::shared_ptr<ipc::Connection>> DaemonConnection();

/// Where the daemon of the last connection has its sockets; before any, where it would be sought.
std::string DaemonDirectory();

/// A compilation as the daemon knows it. The id is valid on this connection while the Compilation
/// exists.
struct RemoteCompilation {
  std::shared_ptr<ipc::Connection> connection;
  uint64_t id = 0;
};

/// Compiles again if the connection has been lost since.
Result<RemoteCompilation> Locate(const Compilation& compilation);

}  // namespace nnd
