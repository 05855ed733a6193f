// Changes of type.
//
// CAST converts stored values, whatever their scale. Floats lose their fraction and saturate, with
// NaN as 0. Integers wrap, except that int32 saturates to TENSOR_QUANT8_ASYMM, as in NNAPI.
//
// Beyond NNAPI, CAST joins any two uniform types; QUANTIZE takes quantized inputs too, and gives
// any 8- or 16-bit type; DEQUANTIZE takes all of those, and int32 with a scale.
#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;

Status ExpectConversion(const OpContext& op, TypeSet output_types) {
  NND_TRY(op.ExpectCounts({1}, 1));
  NND_TRY(ExpectMainInput(op));
  return op.ExpectOutput(0, output_types);
}

Result<FeatureLevel> ValidateCast(const OpContext& op) {
  NND_TRY(ExpectConversion(op, kUniformTensors));
  constexpr TypeSet kConvertible = kFloatTensors | TypeSet{kTensorInt32, kTensorQuant8Asymm};
  const OperandType to = op.output(0).type();
  if (kConvertible.contains(to)) return LevelOfForm(op, {kConvertible});
  return std::max(k4, LevelOfForm(op, {to}));
}

Result<FeatureLevel> ValidateQuantize(const OpContext& op) {
  NND_TRY(ExpectConversion(op, kScaledTensors));
  return std::max(LevelOfForm(op, {kFloatTensors, kMaxRank, true}),
                  ExtendedIf(!kQuant8Tensors.contains(op.output(0).type())));
}

Result<FeatureLevel> ValidateDequantize(const OpContext& op) {
  NND_TRY(ExpectConversion(op, kFloatTensors));
  if (op.input(0).type() == kTensorInt32 && op.input(0).scale() == 0) {
    return BadData("input 0 is TENSOR_INT32 with scale 0, expected above 0");
  }
  return LevelOfForm(
      op, {kQuant8Tensors | TypeSet{kTensorQuant8Symm, kTensorQuant8SymmPerChannel}, 4, true});
}

constexpr OpSpec kConversionOps[] = {
    TensorOp(OpType::kCast, "CAST", k3, kUniformTensors, ValidateCast, InferShapeOfInput),
    TensorOp(OpType::kQuantize, "QUANTIZE", k3, kRealTensors, ValidateQuantize, InferShapeOfInput),
    TensorOp(OpType::kDequantize, "DEQUANTIZE", k1,
             kScaledTensors | TypeSet{kTensorQuant8SymmPerChannel, kTensorInt32},
             ValidateDequantize, InferShapeOfInput),
};

}  // namespace

std::span<const OpSpec> ConversionOps() { return kConversionOps; }

}  // namespace nnd
