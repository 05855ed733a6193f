#pragma once

#include <string>

#include "client_lib/importers/importer.h"

namespace nnd {

/// Translates the contents of the .onnx file at `path`. External data is looked for in its folder,
/// and nowhere else; with an empty path, not at all. A damaged or inconsistent file is an error;
/// operators that cannot be translated are listed in the result instead.
Result<ImportedModel> ImportOnnx(const Bytes& file, const std::string& path,
                                 const ImportOptions& options = {});

}  // namespace nnd
