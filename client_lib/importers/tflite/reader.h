#pragma once

#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {

/// Verifies and unpacks a .tflite file, in time and memory linear in its size. Constants view
/// `file`. Indices of tensors and subgraphs are left for the lowering to check.
Result<ModelDef> ReadModel(const Bytes& file);

}  // namespace nnd::tflite
