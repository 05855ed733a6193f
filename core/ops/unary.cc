// Functions of each element. A quantized tensor stands for its real values, and beyond NNAPI the
// output may have any scale.
//
// Beyond NNAPI, each with the one input x:
//   ERF, CEIL, SIGN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ACOSH, ATANH
//   ROUND      Halves go to the even neighbour.
//   SOFTPLUS   log(1 + exp(x)).
//   GELU       With a BOOL: whether to use the approximation by tanh.
#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Status ExpectUnary(const OpContext& op, size_t inputs = 1) {
  NND_TRY(op.ExpectCounts({inputs}, 1));
  NND_TRY(ExpectMainInput(op));
  return op.ExpectOutput(0, op.input(0).type());
}

/// The only quantization that NNAPI allows for the output of an activation.
Quantization FixedQuantization(const OpContext& op) {
  const int32_t lowest = op.input(0).type() == kTensorQuant8Asymm ? 0 : INT8_MIN;
  switch (op.type()) {
    case kLogistic: return {1.F / 256, lowest};
    case kTanh: return {1.F / 128, lowest + 128};
    default: return op.input(0).quantization();
  }
}

Result<FeatureLevel> ValidateActivation(const OpContext& op) {
  NND_TRY(ExpectUnary(op));
  const FeatureLevel level = LevelOfForm(op, {kFloatOrQuant8Tensors, 4, true});
  if (!kQuant8Tensors.contains(op.input(0).type())) return level;
  return std::max({level, op.type() == kTanh ? k3 : k1,
                   ExtendedIf(op.output(0).quantization() != FixedQuantization(op))});
}

Result<FeatureLevel> ValidateFunction(const OpContext& op) {
  NND_TRY(ExpectUnary(op));
  const bool floating = kFloatTensors.contains(op.input(0).type());
  switch (op.type()) {
    case kFloor: return LevelOfForm(op, {kFloatTensors, 4});
    case kNeg: return LevelOfForm(op, {kFloatTensors | kTensorInt32});
    case kAbs: return std::max(LevelOfForm(op, {kFloatTensors | kTensorInt32}), floating ? k1 : k4);
    case kRsqrt: return std::max(LevelOfForm(op, {kFloatOrQuant8Tensors}), floating ? k1 : k7);
    case kHardSwish: return LevelOfForm(op, {kFloatOrQuant8Tensors, kMaxRank, true});
    default: return LevelOfForm(op, {kFloatTensors});
  }
}

Result<FeatureLevel> ValidateElu(const OpContext& op) {
  NND_TRY(ExpectUnary(op, 2));
  NND_TRY(op.ExpectInput(1, RealScalarFor(op.input(0).type())));
  return LevelOfForm(op, {kFloatTensors, kMaxRank, true});
}

Result<FeatureLevel> ValidateGelu(const OpContext& op) {
  NND_TRY(ExpectUnary(op, 2));
  NND_TRY(op.ExpectInput(1, kBool));
  return kExtended;
}

constexpr OpSpec Nonlinearity(OpType type, std::string_view name, TypeSet types) {
  return TensorOp(type, name, k1, types, ValidateActivation, InferShapeOfInput);
}

constexpr OpSpec Function(OpType type, std::string_view name, FeatureLevel level = kExtended,
                          TypeSet types = kAnyRealTensors) {
  return TensorOp(type, name, level, types, ValidateFunction, InferShapeOfInput);
}

constexpr OpSpec kUnaryOps[] = {
    Nonlinearity(kRelu, "RELU", kNumberTensors),
    Nonlinearity(kRelu1, "RELU1", kNumberTensors),
    Nonlinearity(kRelu6, "RELU6", kNumberTensors),
    Nonlinearity(kLogistic, "LOGISTIC", kAnyRealTensors),
    Nonlinearity(kTanh, "TANH", kAnyRealTensors),
    TensorOp(kElu, "ELU", k4, kAnyRealTensors, ValidateElu, InferShapeOfInput),
    TensorOp(kGelu, "GELU", kExtended, kAnyRealTensors, ValidateGelu, InferShapeOfInput),
    Function(kFloor, "FLOOR", k1),
    Function(kAbs, "ABS", k3, kNumberTensors),
    Function(kNeg, "NEG", k3, kNumberTensors),
    Function(kExp, "EXP", k3),
    Function(kLog, "LOG", k3),
    Function(kRsqrt, "RSQRT", k3),
    Function(kSin, "SIN", k3),
    Function(kSqrt, "SQRT", k3),
    Function(kHardSwish, "HARD_SWISH", k4),
    Function(kSign, "SIGN", kExtended, kNumberTensors),
    Function(kErf, "ERF"),
    Function(kCeil, "CEIL"),
    Function(kRound, "ROUND"),
    Function(kCos, "COS"),
    Function(kTan, "TAN"),
    Function(kAsin, "ASIN"),
    Function(kAcos, "ACOS"),
    Function(kAtan, "ATAN"),
    Function(kSinh, "SINH"),
    Function(kCosh, "COSH"),
    Function(kAsinh, "ASINH"),
    Function(kAcosh, "ACOSH"),
    Function(kAtanh, "ATANH"),
    Function(kSoftplus, "SOFTPLUS"),
};

}  // namespace

std::span<const OpSpec> UnaryOps() { return kUnaryOps; }

}  // namespace nnd
