// nnd-cpu: the graph compiler as a device. docs/cpu-backend.md describes it.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "nnd/device.h"

namespace nnd {

inline constexpr std::string_view kTunedDeviceName = "nnd-cpu";

/// The names of those that this machine runs, worst first.
std::vector<std::string_view> InstructionSets();

/// Takes every graph of standard operations. It uses the best instruction set, unless one is named.
std::shared_ptr<Device> CreateTunedDevice(std::string_view instruction_set = {});

/// Frees the working memory that no execution has used for a few seconds, and returns whether
/// there was any. Call it about once a second.
bool ReleaseIdleArenas();

/// Whether the usual forms of an operation run on something better than its reference kernel.
bool HasFastKernel(OpType type);

}  // namespace nnd
