// Builds errors with formatted messages. A message names the object, the value found and the value
// expected.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "nnd/status.h"

namespace nnd {

[[gnu::cold]] Status FormatError(Code code, fmt::string_view format, fmt::format_args args);

template <typename... Args>
Status Fail(Code code, fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(code, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status BadData(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kBadData, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status BadState(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kBadState, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status OpFailed(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kOpFailed, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status Unsupported(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kUnsupported, format, fmt::make_format_args(args...));
}

/// "`action`: " and the description of errno. Running out of descriptors overrides `code`.
[[gnu::cold]] Status SystemError(Code code, std::string_view action);

inline bool IsMissedDeadline(Code code) {
  return code == Code::kMissedDeadlineTransient || code == Code::kMissedDeadlinePersistent;
}

}  // namespace nnd
