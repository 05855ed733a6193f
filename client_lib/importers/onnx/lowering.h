#pragma once

#include "client_lib/importers/importer.h"
#include "client_lib/importers/onnx/model.h"

namespace nnd::onnx {

/// Translates a model into a graph of nnd's operations. It touches no file.
Result<ImportedModel> LowerModel(const ModelDef& model);

}  // namespace nnd::onnx
