#pragma once

#include <memory>

#include "nnd/device.h"
#include "proto/caller/connection.h"

namespace nnd {

/// The daemon's session with one run of a driver's process.
struct DriverLink {
  std::shared_ptr<Connection> connection;
  DeviceInfo info;  ///< Validated.
};

}  // namespace nnd
