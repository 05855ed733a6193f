// Files that name a classifier's classes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nnd/status.h"

namespace nnd::nnctl {

/// One label a line, in UTF-8, or in UTF-16 with a byte order mark. Blank lines around the list and
/// spaces around a label are dropped, and so are numbers that count the lines from 0.
Result<std::vector<std::string>> ParseLabels(std::string_view file);

/// Errors begin with `path`.
Result<std::vector<std::string>> ReadLabels(const std::string& path);

}  // namespace nnd::nnctl
