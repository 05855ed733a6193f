#pragma once

#include <string>
#include <string_view>

namespace nnd {

/// `text` as one line of valid UTF-8, with escapes for whatever could forge a line in a log or
/// steer a terminal.
std::string Printable(std::string_view text);

}  // namespace nnd
