// ONNX quantizes by wrapping float operators in DequantizeLinear and QuantizeLinear. Where the
// scales are constants, such a group becomes one quantized operation here.
#pragma once

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {

/// The parameters of QuantizeLinear and DequantizeLinear. `zero_point` may be omitted.
struct Scaling {
  Value scale;
  Value zero_point;
  int64_t axis = 1;
  int64_t block_size = 0;
};

/// Gives float32.
Value Dequantize(Value x, const Scaling& scaling);

/// The result may carry its quantization; see Plain.
Value Quantize(Value x, const Scaling& scaling, OperandType type);

}  // namespace nnd::onnx
