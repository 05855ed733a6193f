#pragma once

#include <atomic>
#include <memory>

#include "core/ipc/caller/connection.h"
#include "nnd/device.h"

namespace nnd::daemon {

/// The daemon's session with one run of a driver's process.
struct DriverLink {
  std::shared_ptr<ipc::Connection> connection;
  DeviceInfo info;  ///< Validated.
  /// A call has timed out, and the driver has answered no roll call since.
  mutable std::atomic<bool> silent = false;
  /// Its death is one failure, however much work it ends.
  mutable std::atomic<bool> death_counted = false;
};

}  // namespace nnd::daemon
