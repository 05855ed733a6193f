// Puts weights in the layouts that NNAPI's operations want. That is done here, not left to constant
// folding, so that the plans for all input shapes, and all clients, share one copy.
#pragma once

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {

/// Whether `x` is a constant, perhaps behind a TRANSPOSE, a CAST or a DEQUANTIZE.
bool IsWeight(Value x);

/// Transposes `x`: at once if it is a weight, and otherwise with an operation.
Value Rearrange(Value x, List<int64_t> order);

/// [a, b, width] as [a, b, 1, width]. A weight stays one.
Value WithUnitHeight(Value x);

}  // namespace nnd::onnx
