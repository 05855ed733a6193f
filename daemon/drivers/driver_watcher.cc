#include "daemon/drivers/driver_watcher.h"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "core/base/errors.h"
#include "core/base/log/log.h"
#include "core/graph/device_info.h"
#include "daemon/devices/device_manager.h"

namespace nnd::daemon {
namespace {

constexpr uint32_t kAppearances = IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR;
constexpr uint64_t kStartupWaitNs = 1'000'000'000;

}  // namespace

DriverWatcher::DriverWatcher(std::filesystem::path directory, KeeperSettings settings,
                             UniqueFd inotify, Waker waker)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      inotify_(std::move(inotify)),
      waker_(std::move(waker)) {}

Result<std::unique_ptr<DriverWatcher>> DriverWatcher::Start(std::filesystem::path directory,
                                                            KeeperSettings settings) {
  UniqueFd inotify(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify.valid() ||
      inotify_add_watch(inotify.get(), directory.parent_path().c_str(), kAppearances) < 0) {
    return SystemError(Code::kOpFailed, fmt::format("cannot watch {}", directory.string()));
  }
  NND_ASSIGN(Waker waker, Waker::Create());
  std::unique_ptr<DriverWatcher> watcher(new DriverWatcher(
      std::move(directory), std::move(settings), std::move(inotify), std::move(waker)));
  watcher->Scan();
  // Clients of a daemon that has restarted compile again at once, and name their drivers.
  const Deadline deadline = Deadline::After(kStartupWaitNs);
  for (const auto& [name, keeper] : watcher->keepers_) keeper->AwaitFirstAttempt(deadline);
  watcher->thread_ = std::thread(&DriverWatcher::Run, watcher.get());
  return watcher;
}

DriverWatcher::~DriverWatcher() {
  stopping_ = true;
  waker_.Wake();
  if (thread_.joinable()) thread_.join();
}

void DriverWatcher::Refresh() {
  stale_ = true;
  waker_.Wake();
}

Status DriverWatcher::Keep(const std::string& name) {
  if (keepers_.contains(name)) return {};
  if (keepers_.size() >= DeviceManager::kMaxDrivers) {
    return Fail(Code::kResourceExhaustedPersistent, "the limit is {} drivers", keepers_.size());
  }
  NND_ASSIGN(Waker waker, Waker::Create());
  keepers_[name] = std::make_unique<DriverKeeper>(name, directory_ / name, settings_, waker);
  return {};
}

void DriverWatcher::Scan() {
  // Watching comes first, so that a socket is either listed now or told of later.
  inotify_add_watch(inotify_.get(), directory_.c_str(), kAppearances);
  std::error_code error;
  // Names that never became devices must not use up the limit.
  std::erase_if(keepers_, [&](const auto& kept) {
    return !kept.second->listed() && !exists(directory_ / ipc::GrpcSocketPath(kept.first), error);
  });
  for (std::filesystem::directory_iterator entry(directory_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().stem();
    if (entry->path().extension() != ".sock" || !ValidateDeviceName(name).ok()) continue;
    const Status kept = Keep(name);
    if (!kept.ok()) Log(LogLevel::kWarning, "driver {} is not used: {}", name, kept.message());
  }
}

void DriverWatcher::Run() {
  while (!stopping_) {
    waker_.Wait({}, inotify_.get(), POLLIN);
    // Events can be lost, so they only say when to look.
    char events[4096];
    const bool changed = read(inotify_.get(), events, sizeof events) > 0;
    if (!stale_.exchange(false) && !changed) continue;
    for (const auto& [name, keeper] : keepers_) keeper->Poke();
    Scan();
  }
}

}  // namespace nnd::daemon
