#pragma once

#include <span>

#include "client_lib/importers/importer.h"

namespace nnd {

/// Whether `file` begins as a .tflite file does.
bool IsTflite(std::span<const std::byte> file);

/// Translates the contents of a .tflite file, which are aligned to 8 bytes. A damaged or
/// inconsistent file is an error; operators that cannot be translated are listed in the result.
Result<ImportedModel> ImportTflite(const Bytes& file, const ImportOptions& options = {});

}  // namespace nnd
