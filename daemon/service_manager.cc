#include "daemon/service_manager.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>

namespace nnd::daemon {
namespace {

class JournalPrefix final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm&,
              spdlog::memory_buf_t& out) override {
    static constexpr std::array<std::string_view, spdlog::level::n_levels> kPrefixes = {
        SD_DEBUG, SD_DEBUG, SD_INFO, SD_WARNING, SD_ERR, SD_CRIT, SD_DEBUG};
    out.append(kPrefixes[message.level]);
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JournalPrefix>();
  }
};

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
  spdlog::set_default_logger(spdlog::stderr_logger_mt("nnd"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<JournalPrefix>('j').set_pattern(
      StderrIsJournal() ? "%j%v" : "%Y-%m-%d %H:%M:%S.%e nnd %l: %v");
  spdlog::set_formatter(std::move(formatter));
}

}  // namespace nnd::daemon
