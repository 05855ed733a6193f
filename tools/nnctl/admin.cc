#include "tools/nnctl/admin.h"

#include <pwd.h>
#include <sys/socket.h>

#include <cstdlib>
#include <fstream>

#include "client_lib/runtime/session.h"
#include "client_lib/runtime/user_daemon.h"
#include "core/base/errors.h"

namespace nnd::nnctl {

std::string FindDaemonDirectory() {
  std::string first = DaemonDirectory();
  if (const char* const named = std::getenv("NND_RUNTIME_DIR"); named != nullptr && *named != 0) {
    return first;
  }
  const Result<UniqueFd> system = ipc::Connect(ipc::GrpcSocketPath(first + "/nnd"), SOCK_STREAM,
                                               Deadline::After(kAdminTimeoutNs));
  if (system.status().code() != Code::kUnavailableDevice) return first;
  return UserDaemon::FromEnvironment().Directory();
}

Result<std::string> CallAdminWithBytes(const char* path, std::string_view request,
                                       uint64_t timeout_ns) {
  static const std::string base = FindDaemonDirectory() + "/nnd";
  const Deadline deadline = Deadline::After(timeout_ns);
  auto channel = ipc::GrpcChannel::Open(ipc::GrpcSocketPath(base), deadline);
  if (!channel.ok()) return channel.status().Within("cannot reach the nnd daemon");
  Result<std::string> reply = (*channel)->Call(path, {}, request, deadline);
  // A gRPC connection that is turned away is only closed; a session is told why.
  if (reply.status().code() == Code::kDeadObject)
    NND_TRY(ipc::Connection::Open(base, deadline).status());
  return reply;
}

std::string UserName(uint32_t uid) {
  const passwd* const user = getpwuid(uid);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

std::string ProgramName(uint32_t pid) {
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), name);
  return name.empty() ? "?" : name;
}

std::string FormatMegabytes(uint64_t bytes) {
  return fmt::format("{:.1f}", static_cast<double>(bytes) / (1 << 20));
}

}  // namespace nnd::nnctl
