#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nnd/driver.h"

namespace nnd {

/// The options that every driver has.
struct DriverOptions {
  std::string runtime_dir = "/run/nnd";
  std::string name;  ///< Empty for the one that the device gives.
};

/// Fills in `options` and `flags`. Returns an exit code if the driver is not to run: after --help,
/// --version or wrong usage.
std::optional<int> ParseDriverCommandLine(int argc, char** argv, DriverOptions& options,
                                          const std::vector<DriverFlag>& flags);

}  // namespace nnd
