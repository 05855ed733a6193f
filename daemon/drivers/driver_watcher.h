// Finds drivers as they come and go.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "daemon/drivers/driver_keeper.h"

namespace nnd::daemon {

/// Gives each NAME.sock that appears in a directory a DriverKeeper.
class DriverWatcher {
 public:
  /// Drivers that are there already have been reported by the time this returns, unless they are
  /// slow to answer. The directory may be missing, and be removed and made again.
  static Result<std::unique_ptr<DriverWatcher>> Start(std::filesystem::path directory,
                                                      KeeperSettings settings);
  /// Ends the sessions with all drivers.
  ~DriverWatcher();

  /// Puts every driver to KeeperSettings::admit again, soon.
  void Refresh();

 private:
  DriverWatcher(std::filesystem::path directory, KeeperSettings settings, UniqueFd inotify,
                Waker waker);
  void Scan();
  Status Keep(const std::string& name);
  void Run();

  const std::filesystem::path directory_;
  const KeeperSettings settings_;
  const UniqueFd inotify_;
  const Waker waker_;
  std::map<std::string, std::unique_ptr<DriverKeeper>> keepers_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stale_ = false;
  std::thread thread_;
};

}  // namespace nnd::daemon
