#pragma once

#include <cstdint>

namespace nnd::daemon {

/// How operations are given to devices.
enum class Placement : uint8_t {
  kCost,      ///< The least time for the whole plan, from measured figures.
  kDeclared,  ///< Each operation to the device that claims to be best at it, as on Android.
};

}  // namespace nnd::daemon
