#pragma once

#include <string_view>

namespace nnd {

/// The build and the packages read the version from this line.
inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace nnd
