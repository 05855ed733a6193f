// nnd-cpu: the graph compiler as a device. docs/cpu-backend.md describes it.
#pragma once

#include <memory>
#include <string_view>

#include "nnd/device.h"

namespace nnd {

inline constexpr std::string_view kTunedDeviceName = "nnd-cpu";

/// Takes every graph of standard operations.
std::shared_ptr<Device> CreateTunedDevice();

/// Whether the usual forms of an operation run on something better than its reference kernel.
bool HasFastKernel(OpType type);

}  // namespace nnd
