#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "core/base/log/log.h"
#include "core/base/timespec.h"
#include "core/base/version.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "daemon/daemon.h"
#include "daemon/service_manager.h"

namespace nnd::daemon {
namespace {

constexpr uint64_t kTickNs = 1'000'000'000;
/// Work that has not noticed its cancellation by then is cut short.
constexpr std::chrono::seconds kShutdownLimit(3);

struct Flags {
  std::string runtime_dir = "/run/nnd";
  std::string config_path;
  std::string cache_dir;
  std::string placement;
  uint32_t driver_timeout_ms = 0;
  uint32_t idle_seconds = 0;
  bool check_config = false;
};

/// The file's settings, with the flags over them.
Result<Config> LoadConfig(const Flags& flags) {
  Config config;
  if (!flags.config_path.empty()) {
    std::ifstream file(flags.config_path);
    std::string text;
    for (char letter = 0; file.get(letter);) {
      text += letter;
      if (letter == '\0') break;  // It is not text, and may have no end.
    }
    if (!file && !file.eof())
      return SystemError(Code::kBadData, "cannot read " + flags.config_path);
    NND_ASSIGN(config, ParseConfig(text, flags.config_path));
  }
  if (!flags.cache_dir.empty()) config.cache_directory = flags.cache_dir;
  if (flags.driver_timeout_ms != 0) config.driver_timeout_ms = flags.driver_timeout_ms;
  if (!flags.placement.empty()) {
    config.plan.placement = flags.placement == "cost" ? Placement::kCost : Placement::kDeclared;
  }
  return config;
}

void Reload(Daemon& daemon, const Flags& flags) {
  NotifyServiceManager(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", NowNs() / 1000));
  if (Result<Config> config = LoadConfig(flags); config.ok()) {
    daemon.Reconfigure(*std::move(config));
    Log(LogLevel::kInfo, "reloaded the settings");
  } else {
    Log(LogLevel::kError, "keeping the old settings: {}", config.status().message());
  }
  NotifyServiceManager("READY=1");
}

void ServeUntilStopped(Daemon& daemon, const Flags& flags, const sigset_t& signals) {
  const uint64_t watchdog_ns = WatchdogIntervalNs();
  const timespec tick = ToTimespec(watchdog_ns != 0 ? std::min(watchdog_ns / 2, kTickNs) : kTickNs);
  uint64_t trimmed_ns = 0;
  while (true) {
    const int signal = sigtimedwait(&signals, nullptr, &tick);
    if (signal == SIGTERM || signal == SIGINT) return;
    if (signal == SIGHUP) Reload(daemon, flags);
    // This takes the endpoint's lock, so the watchdog fires if that is ever stuck.
    const size_t sessions = daemon.session_count();
    if (watchdog_ns != 0) NotifyServiceManager("WATCHDOG=1");
    const uint64_t activity_ns = daemon.last_activity_ns();
    const uint64_t quiet_ns = NowNs() - activity_ns;
    const bool fell_quiet =
        quiet_ns > kTickNs && std::exchange(trimmed_ns, activity_ns) != activity_ns;
    if (ReleaseIdleArenas() || fell_quiet) malloc_trim(0);
    if (sessions != 0) daemon.FollowMemory();
    if (flags.idle_seconds != 0 && daemon.WithdrawIfIdle(flags.idle_seconds * kTickNs)) return;
  }
}

/// A socket or a client's memory would otherwise get the number of a closed one, and the log with
/// it.
void OpenStandardStreams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Status Run(const Flags& flags) {
  NND_ASSIGN(Config config, LoadConfig(flags));
  if (flags.check_config) return {};
  if (flags.runtime_dir.empty()) return BadData("--runtime-dir is empty");
  // malloc_trim frees the end of the first arena only. Each of the others, eight a core, would keep
  // up to twice the largest block ever freed. Small blocks come from each thread's cache anyway.
  mallopt(M_ARENA_MAX, 1);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A write past a peer's end, or past a limit on the cache's files, is just a failed write.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  NND_ASSIGN(const auto daemon, Daemon::Start(flags.runtime_dir, std::move(config)));
  Log(LogLevel::kInfo, "version {} is serving {}", kVersion, flags.runtime_dir);
  NotifyServiceManager("READY=1");
  ServeUntilStopped(*daemon, flags, signals);
  NotifyServiceManager("STOPPING=1");
  Log(LogLevel::kInfo, "stopping");
  std::thread([] {
    std::this_thread::sleep_for(kShutdownLimit);
    std::_Exit(EXIT_SUCCESS);
  }).detach();
  return {};
}

}  // namespace
}  // namespace nnd::daemon

int main(int argc, char** argv) {
  nnd::daemon::OpenStandardStreams();
  nnd::daemon::Flags flags;
  CLI::App app("Runs neural networks for other programs, on the CPU and on accelerators.", "nnd");
  app.set_version_flag("--version", "nnd " + std::string(nnd::kVersion));
  app.add_option("--runtime-dir", flags.runtime_dir, "Where the sockets are, and drivers appear")
      ->type_name("DIR")
      ->envname("NND_RUNTIME_DIR")
      ->capture_default_str();
  app.add_option("--config", flags.config_path, "Settings in TOML; SIGHUP reads them again")
      ->type_name("FILE");
  app.add_flag("--check-config", flags.check_config, "Only check the settings, and exit")
      ->needs("--config");
  app.add_option("--cache-dir", flags.cache_dir,
                 "Where compilations and device timings are kept; by default inside the runtime "
                 "directory")
      ->type_name("DIR");
  app.add_option("--placement", flags.placement,
                 "How operations are given to devices: by measured cost, or as the devices declare")
      ->check(CLI::IsMember({"cost", "declared"}));
  app.add_option("--driver-timeout-ms", flags.driver_timeout_ms,
                 "How long a driver may take before it counts as hung")
      ->check(CLI::Range(1U, UINT32_MAX).description(""));
  app.add_option("--exit-when-idle", flags.idle_seconds, "Exit after this long with no client")
      ->type_name("SECONDS");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  nnd::daemon::SetUpLogging();
  const nnd::Status status = nnd::daemon::Run(flags);
  if (!status.ok()) nnd::Log(nnd::LogLevel::kError, "{}", status.message());
  return status.ok() ? 0 : 1;
}
