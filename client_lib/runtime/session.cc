#include "client_lib/runtime/session.h"

#include <cstdlib>

#include "client_lib/runtime/user_daemon.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

constexpr std::string_view kSystemDirectory = "/run/nnd";
/// Allows for a daemon that is only just being started, on a busy machine.
constexpr uint64_t kConnectTimeoutNs = 20'000'000'000;

using Link = DaemonLink;

constinit ipc::ProcessLock connecting;

Link LastLink() {
  const std::scoped_lock lock(ipc::ProcessMutex());
  return ipc::ProcessWide<Link>();
}

/// Empty if the environment names none.
std::string NamedDirectory() {
  const char* const named = secure_getenv("NND_RUNTIME_DIR");
  return named != nullptr ? named : "";
}

Result<Link> Open(const std::string& last_directory) {
  const Deadline deadline = Deadline::After(kConnectTimeoutNs);
  if (const std::string named = NamedDirectory(); !named.empty())
    return Link::Open(named, deadline);
  Result<Link> system = Link::Open(std::string(kSystemDirectory), deadline);
  // A system daemon that is restarting is not traded for one without its drivers.
  if (system.status().code() != Code::kUnavailableDevice || last_directory == kSystemDirectory) {
    return system;
  }
  return UserDaemon::FromEnvironment().Connect(deadline);
}

}  // namespace

Result<std::shared_ptr<ipc::Connection>> DaemonConnection() {
  NND_ASSIGN(const auto one_thread, connecting.Acquire());
  const Link last = LastLink();
  if (last.connection && last.connection->Probe()) return last.connection;
  const Result<Link> link = Open(last.directory);
  if (!link.ok()) {
    const Code code = link.status().code();
    return Fail(IsMissedDeadline(code) ? Code::kUnavailableDevice : code,
                "cannot reach the nnd daemon: {}", link.status().message());
  }
  link->connection->TakeEqualFiles();
  const std::scoped_lock lock(ipc::ProcessMutex());
  ipc::ProcessWide<Link>() = *link;
  return link->connection;
}

std::string DaemonDirectory() {
  if (Link last = LastLink(); last.connection) return std::move(last.directory);
  const std::string named = NamedDirectory();
  return named.empty() ? std::string(kSystemDirectory) : named;
}

}  // namespace nnd
