#pragma once

#include <string>

#include "nnd/graph.h"

namespace nnd {

/// The contents of a regular file that is not empty. It must not shrink while they are in use.
/// Errors name `path`.
Result<Bytes> MapFile(const std::string& path);

}  // namespace nnd
