#pragma once

#include <functional>
#include <memory>

#include "daemon/cache/compilation_cache.h"
#include "daemon/devices/managed_device.h"
#include "nnd/unique_fd.h"

namespace nnd::daemon {

/// What a client gave to `setCaching`. It keeps the directory open.
struct ClientCache {
  std::shared_ptr<const UniqueFd> directory;
  CacheToken token{};
};

/// How one compilation uses a device.
struct DeviceUse {
  CompilationCache* cache = nullptr;  ///< Must outlive the device.
  ClientCache client_cache;
  /// The device is described as having no higher level than this.
  FeatureLevel max_level = kLatestFeatureLevel;
  /// Whether the client asked for this device, and so takes it even while it is set aside.
  bool named = false;
  /// Whether its work counts in the device's totals.
  bool metered = true;
  /// The session's totals on this device. Null turns these off, and the device's latencies too.
  std::shared_ptr<Usage> session_usage;
  /// Waits until no abandoned execution can write to a request's arguments. May be empty.
  std::function<Status(const Request&)> await_memory;
};

/// `managed`, as a compilation sees it: preparing goes through the cache, and executing waits for
/// its fences and then for its turn.
std::shared_ptr<Device> CreateScheduledDevice(std::shared_ptr<ManagedDevice> managed,
                                              DeviceUse use);

}  // namespace nnd::daemon
