#pragma once

#include <string>

#include "client_lib/files/mapped_file.h"
#include "client_lib/importers/onnx/model.h"

namespace nnd::onnx {

/// Bounds the nodes, attributes, tensors and values of a file, counted together.
inline constexpr size_t kMaxMessages = 4'000'000;

/// Parses a ModelProto. Names view `file`, which must outlive the result; tensors keep it, or their
/// external file, alive themselves. `path` is where `file` came from.
Result<ModelDef> ReadModel(const Bytes& file, const std::string& path, FileAccess access);

}  // namespace nnd::onnx
