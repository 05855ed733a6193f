// nnd-cpu: the graph compiler as a device. docs/cpu-backend.md describes it.
#pragma once

#include <memory>
#include <string_view>

#include "nnd/device.h"

namespace nnd {

inline constexpr std::string_view kTunedDeviceName = "nnd-cpu";

/// Takes every graph of standard operations.
std::shared_ptr<Device> CreateTunedDevice();

/// Frees the working memory that no execution has used for a few seconds, and returns whether
/// there was any. Call it about once a second.
bool ReleaseIdleArenas();

/// Whether the usual forms of an operation run on something better than its reference kernel.
bool HasFastKernel(OpType type);

}  // namespace nnd
