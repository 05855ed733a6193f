#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/base/log/log.h"
#include "driver_sdk/command_line.h"
#include "driver_sdk/driver_server.h"
#include "nnd/driver.h"

namespace nnd {
namespace {

constexpr std::chrono::seconds kStopGrace(2);

/// The driver holds a descriptor for each pool of each of the daemon's clients.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Status Serve(const DriverOptions& options, const DeviceFactory& create) {
  // Blocked before the device starts any thread, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  RaiseDescriptorLimit();

  NND_ASSIGN(std::shared_ptr<Device> device, create());
  DeviceInfo info = device->Describe();
  if (!options.name.empty()) info.name = options.name;
  NND_ASSIGN(const auto server, DriverServer::Start(options.runtime_dir, std::move(device), info));
  Log(LogLevel::kInfo, "serving {} (version {}) in {}", info.name, info.version,
      options.runtime_dir);

  int received = 0;
  sigwait(&stop_signals, &received);
  // Destroying the server waits for its cancelled executions, one of which may have hung.
  std::thread([] {
    std::this_thread::sleep_for(kStopGrace);
    std::fputs("the device did not stop in time\n", stderr);
    std::_Exit(1);
  }).detach();
  return {};
}

}  // namespace

int DriverMain(int argc, char** argv, const DeviceFactory& create,
               const std::vector<DriverFlag>& flags) {
  DriverOptions options;
  if (const auto exit_code = ParseDriverCommandLine(argc, argv, options, flags)) return *exit_code;
  StartLog("driver");
  const Status status = Serve(options, create);
  if (!status.ok()) Log(LogLevel::kError, "{}", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace nnd
