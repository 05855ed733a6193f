// The form of every TCP address that a setting or flag takes.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/errors.h"

namespace nnd::ipc {

struct HostPort {
  std::string host;  ///< An IPv6 address is without its brackets.
  uint16_t port = 0;
};

/// Neither part may be left out. Libraries would then listen on every interface, or on port 443.
inline Result<HostPort> ParseHostPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (colon != std::string_view::npos && !host.empty() &&
      (bracketed || host.find(':') == std::string_view::npos)) {
    uint16_t port = 0;
    const char* const end = address.data() + address.size();
    const auto [stop, error] = std::from_chars(address.data() + colon + 1, end, port);
    if (error == std::errc() && stop == end) return HostPort{std::string(host), port};
  }
  return BadData("expected HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000");
}

}  // namespace nnd::ipc
