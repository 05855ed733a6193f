#include "daemon/service_manager.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/log/log.h"

namespace nnd::daemon {
namespace {

bool StderrIsJournal() {
  const char* const stream = std::getenv("JOURNAL_STREAM");
  struct stat file{};
  return stream != nullptr && fstat(STDERR_FILENO, &file) == 0 &&
         fmt::format("{}:{}", file.st_dev, file.st_ino) == stream;
}

}  // namespace

UniqueFd TakeActivatedSocket(int type) {
  const int count = sd_listen_fds(0);
  for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; ++fd) {
    if (sd_is_socket_unix(fd, type, 1, nullptr, 0) > 0) return UniqueFd(fd);
  }
  return {};
}

void NotifyServiceManager(const std::string& state) { sd_notify(0, state.c_str()); }

uint64_t WatchdogIntervalNs() {
  uint64_t microseconds = 0;
  return sd_watchdog_enabled(0, &microseconds) > 0 ? microseconds * 1000 : 0;
}

void SetUpLogging() {
  StartLog("nnd", StderrIsJournal() ? "%j%v" : "%Y-%m-%d %H:%M:%S.%e nnd %l: %v");
}

}  // namespace nnd::daemon
