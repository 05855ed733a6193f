#pragma once

#include <cstdint>

#include "client_lib/importers/importer.h"
#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {

/// Translates the subgraph of `signature`, and those that it calls. The default signature is
/// subgraph 0 with its tensors' own names. Constants and state may take up to `max_tensor_bytes`.
/// An inconsistent model is an error; operators that cannot be translated are listed in the result.
Result<ImportedModel> LowerModel(const ModelDef& model, const SignatureDef& signature = {},
                                 uint64_t max_tensor_bytes = UINT64_MAX);

}  // namespace nnd::tflite
