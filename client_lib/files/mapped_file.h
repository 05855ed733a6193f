#pragma once

#include <string>

#include "nnd/graph.h"

namespace nnd {

enum class FileAccess : uint8_t {
  kMap,   ///< The file must not shrink while its contents are in use.
  kCopy,  ///< For a file that someone may be writing.
};

/// The contents of a regular file that is not empty. Errors name `path`.
Result<Bytes> MapFile(const std::string& path, FileAccess access = FileAccess::kMap);

}  // namespace nnd
