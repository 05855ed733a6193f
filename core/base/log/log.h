// The log of the daemon, of a driver or of a tool. It keeps spdlog's headers, which are slow to
// compile, to one file. Thread-safe.
#pragma once

#include <fmt/core.h>

#include <cstdint>

namespace nnd {

enum class LogLevel : uint8_t { kDebug = 1, kInfo, kWarning, kError };

/// Sends lines to stderr. `pattern` is spdlog's, in which %j is the level as the journal reads it.
void StartLog(const char* name, const char* pattern = "%+");
LogLevel GetLogLevel();
void SetLogLevel(LogLevel level);

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void Log(LogLevel level, fmt::format_string<const Args&...> format, const Args&... args) {
  WriteLog(level, format, fmt::make_format_args(args...));
}

}  // namespace nnd
