#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/placement/speed.h"
#include "nnd/device.h"

namespace nnd::daemon {

/// Whether other work is filling every core, now or over the last minute.
bool MachineIsBusy();

/// The measured speeds of devices, by name and version. Thread-safe.
class CalibrationStore {
 public:
  /// Keeps them in a file in `directory`, or only in memory if that is empty. A file that is
  /// missing, damaged or cannot be written only means that devices are timed again. A speed that
  /// was measured while `is_busy` serves only until it can be measured without.
  explicit CalibrationStore(
      const std::string& directory, std::function<bool()> is_busy = [] { return false; });

  /// `threads` is PrepareOptions::threads.
  std::optional<DeviceSpeed> Find(const DeviceInfo& device, uint32_t threads) const;

  /// The stored speed, or else the result of `measure`, which is then stored. One measurement runs
  /// at a time, so that they do not disturb each other.
  Result<DeviceSpeed> FindOrMeasure(const DeviceInfo& device, uint32_t threads,
                                    const std::function<Result<DeviceSpeed>()>& measure,
                                    Deadline deadline = {});

 private:
  struct Entry {
    DeviceSpeed speed;
    bool disturbed = false;
  };

  std::optional<Entry> FindEntry(const std::string& key) const;
  void Load();
  void Save() const;

  const std::string path_;
  const std::function<bool()> is_busy_;
  std::timed_mutex measuring_;  // Taken before `mutex_`.
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace nnd::daemon
