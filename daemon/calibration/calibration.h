#pragma once

#include "daemon/placement/speed.h"
#include "nnd/device.h"

namespace nnd::daemon {

/// Times `device` on about a dozen small graphs, of the first operations on our list that it
/// supports. Kinds of work for which it supports none are taken to be as poor as its poorest. Fails
/// if the device does, or if it supports none at all.
Result<DeviceSpeed> Calibrate(Device& device, const PrepareOptions& options);

}  // namespace nnd::daemon
