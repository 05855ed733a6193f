#include "client_lib/importers/importer.h"

#include "client_lib/files/mapped_file.h"
#include "client_lib/importers/onnx/onnx_importer.h"
#include "client_lib/importers/tflite/tflite_importer.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

/// ONNX has no magic number, but a model begins with the tag of one of its own protobuf fields:
/// a number for fields 1 and 5, and a length for the others up to 8.
bool MayBeOnnx(const Bytes& file) {
  const auto tag = static_cast<uint8_t>(file.data()[0]);
  const int field = tag >> 3;
  return field >= 1 && field <= 8 && (tag & 7) == (field == 1 || field == 5 ? 0 : 2);
}

Result<ImportedModel> Import(const std::string& path, const Bytes& file,
                             const ImportOptions& options) {
  if (IsTflite(file.view())) return ImportTflite(file, options);
  if (!MayBeOnnx(file)) return BadData("it is not a .tflite or .onnx model");
  if (!options.signature.empty()) return BadData("an ONNX model has no signatures");
  return ImportOnnx(file, path, options);
}

}  // namespace

Result<ImportedModel> ImportModelFile(const std::string& path, const ImportOptions& options) {
  NND_ASSIGN(const Bytes file, MapFile(path, options.access));
  Result<ImportedModel> imported = Import(path, file, options);
  if (!imported.ok()) return imported.status().Within(path);
  return imported;
}

Result<ImportedModel> ImportModelBytes(std::span<const std::byte> file,
                                       const ImportOptions& options) {
  if (file.empty()) return BadData("the model has no bytes");
  // A .tflite file's tables are read in place.
  const bool aligned = reinterpret_cast<uintptr_t>(file.data()) % alignof(uint64_t) == 0;
  auto imported = Import("", aligned ? Bytes(file, nullptr) : Bytes::Copy(file), options);
  if (!imported.ok()) return imported.status().Within("the model's bytes");
  return imported;
}

}  // namespace nnd
