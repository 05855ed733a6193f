#pragma once

#include <cstdint>
#include <optional>

#include "nnd/device.h"
#include "tools/conform/failure.h"

namespace nnd::conform {

/// Offers the device operations of `extension` with made-up operands, as any client may. It may
/// refuse them or fail to run them, but not die, hang, or write beside their outputs.
std::optional<Failure> CheckMadeUpOperations(const DeviceInfo& device, const Extension& extension,
                                             uint64_t seed);

}  // namespace nnd::conform
