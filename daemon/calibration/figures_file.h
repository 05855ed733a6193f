#pragma once

#include <string>

namespace nnd::daemon {

/// Replaces the file at `path` in one step, and logs a failure. An empty path is no file.
void SaveFigures(const std::string& path, const std::string& text);

}  // namespace nnd::daemon
