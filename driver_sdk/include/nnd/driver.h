// Serves a Device as a driver process. docs/writing-a-driver.md is the tutorial.
//
// The SDK validates every graph and request before the device sees it, and keeps to
// DeviceInfo::max_concurrency. It supplies asynchronous, burst and fenced execution, and the time
// spent in the driver.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "nnd/device.h"   // IWYU pragma: export
#include "nnd/op_type.h"  // IWYU pragma: export

namespace nnd {

/// A command-line option of the driver's own.
struct DriverFlag {
  std::string name;  ///< With its dashes, such as "--core".
  std::string help;
  /// Holds the default, and receives the value. A bool is a switch that takes no value, and a
  /// vector an option that may be repeated.
  std::variant<bool*, uint32_t*, float*, std::string*, std::vector<std::string>*> value;
};

using DeviceFactory = std::function<Result<std::shared_ptr<Device>>()>;

/// A driver's whole `main`. Parses --runtime-dir, --name and `flags`, calls `create`, and serves
/// the device until SIGTERM or SIGINT. The daemon may start, stop and restart at any time
/// meanwhile.
///
/// Returns the exit code: 0 after a signal, 1 after an error and 2 for wrong usage.
/// Requires: no other thread has been started.
int DriverMain(int argc, char** argv, const DeviceFactory& create,
               const std::vector<DriverFlag>& flags = {});

}  // namespace nnd
