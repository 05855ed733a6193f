#include "client_lib/importers/onnx/onnx_importer.h"

#include "client_lib/importers/onnx/lowering.h"
#include "client_lib/importers/onnx/reader.h"

namespace nnd {

Result<ImportedModel> ImportOnnx(const Bytes& file, const std::string& path, FileAccess access) {
  NND_ASSIGN(const onnx::ModelDef model, onnx::ReadModel(file, path, access));
  return onnx::LowerModel(model);
}

}  // namespace nnd
