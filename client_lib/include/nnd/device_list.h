#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/device.h"

namespace nnd {
inline namespace api {

/// A device as the daemon sees it now.
struct DeviceStatus {
  DeviceInfo info;
  /// "ready" when the device is usable; otherwise a word that says why not.
  std::string state;
  /// Totals since the daemon started.
  uint64_t compilations = 0;  ///< Cache hits excluded.
  uint64_t executions = 0;
  uint64_t fallbacks = 0;  ///< Work taken away from the device.

  bool ready() const { return state == "ready"; }
};

/// Every device of the daemon, departed drivers included.
Result<std::vector<DeviceStatus>> ListDevices();

/// Blocks until the device can take work.
Status WaitForDevice(std::string_view name, Deadline deadline = {});

}  // namespace api
}  // namespace nnd
