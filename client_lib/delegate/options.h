#pragma once

#include <span>
#include <string>

#include "nnd/compilation.h"

namespace nnd::delegate {

/// Requires: as many values as keys.
Result<CompileOptions> ReadOptions(std::span<const char* const> keys,
                                   std::span<const char* const> values);

/// Fails unless the daemon is there, and has all of `names` ready.
Status CheckDevices(std::span<const std::string> names);

}  // namespace nnd::delegate
