// The limits on what a driver says of itself, which the SDK and the daemon both apply.
#pragma once

#include <string_view>

#include "nnd/device.h"

namespace nnd {

/// A name is also part of a socket's path.
Status ValidateDeviceName(std::string_view name);

Status ValidateDeviceInfo(const DeviceInfo& info);

}  // namespace nnd
