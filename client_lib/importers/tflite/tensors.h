// TFLite's tensors as operands.
#pragma once

#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {

/// The type and quantization of `tensor`, with its plain `shape`. An int32 has no scale, and an
/// int4 is an int8. A type that nnd lacks is kUnsupported.
Result<Operand> OperandOf(const TensorDef& tensor);

/// Whether no operand type can carry the quantization of a narrow `tensor`: it is int16 with a zero
/// point, has blocks, or has a scale for each channel without being symmetric int8 weights. Its
/// operand then has only the right stored values.
bool HasForeignQuantization(const TensorDef& tensor);

/// The first scale and zero point; a scale of 1 if the file gives none.
Quantization UniformQuantization(const TensorDef& tensor);

/// Whether `tensor` has a value that nothing needs to write.
bool IsConstant(const TensorDef& tensor);

/// The value of a constant, dense and in whole bytes; a view of its data if that is so already.
/// Requires: `operand` is its OperandOf, of a known shape and a size that may be allocated.
Result<Bytes> DenseValue(const TensorDef& tensor, const Operand& operand);

/// Every element is real zero. Requires: as above.
Bytes ZeroValue(const Operand& operand);

}  // namespace nnd::tflite
