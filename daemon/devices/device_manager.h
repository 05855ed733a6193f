// The devices that the daemon knows: its own two, and every driver that has appeared.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/devices/managed_device.h"

namespace nnd::daemon {

/// Thread-safe. The list only grows.
class DeviceManager {
 public:
  /// The most drivers that are remembered, departed ones included.
  static constexpr size_t kMaxDrivers = 256;

  DeviceManager(std::shared_ptr<Device> cpu, std::shared_ptr<Device> reference);

  /// Adds a driver, or updates the one of the same name; it is asked to Describe itself, which must
  /// not block. Compilations keep the Device that they were made with, so one proxy should serve a
  /// name across the driver's restarts. Fails if the name is one of the daemon's own.
  Status Report(std::shared_ptr<Device> driver, DeviceState state);

  const std::shared_ptr<ManagedDevice>& cpu() const { return cpu_; }
  const std::shared_ptr<ManagedDevice>& reference() const { return reference_; }
  /// In order of first appearance.
  std::vector<std::shared_ptr<ManagedDevice>> All() const;
  /// Null if there has been none of that name.
  std::shared_ptr<ManagedDevice> Find(std::string_view name) const;

 private:
  std::shared_ptr<ManagedDevice> cpu_;
  std::shared_ptr<ManagedDevice> reference_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<ManagedDevice>> devices_;
};

}  // namespace nnd::daemon
