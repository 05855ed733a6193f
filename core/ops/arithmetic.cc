// Arithmetic on two tensors of one type, which broadcast. Integers wrap on overflow.
//
// Beyond NNAPI, each with inputs (a, b):
//   TRUNCATE_DIV   The quotient, rounded towards zero; DIV rounds integers down.
//   MOD            With a BOOL: whether the remainder has the sign of b rather than that of a.
//   ATAN2          The angle of the point (b, a).
//   BITWISE_AND, BITWISE_OR, BITWISE_XOR
//   SHIFT_LEFT, SHIFT_RIGHT   A negative count, or one past the width, shifts every bit out.
//
// An integer divisor of zero is an error. The exception is a run-time divisor of DIV on int32,
// which NNAPI's conformance tests require to succeed: the quotient is then 0.
#include <algorithm>

#include "core/ops/activation.h"
#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

constexpr TypeSet kIntegerTensors = kScaledTensors | kIndexTensors;

/// `parameters` follow the two tensors.
Status ExpectBinary(const OpContext& op, std::initializer_list<TypeSet> parameters = {}) {
  NND_TRY(op.ExpectCounts({2 + parameters.size()}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectInput(1, op.input(0).type()));
  NND_TRY(op.ExpectInputs(parameters, 2));
  return op.ExpectOutput(0, op.input(0).type());
}

FeatureLevel LevelOfQuantized(const OpContext& op) {
  const bool is_unsigned = op.input(0).type() == kTensorQuant8Asymm;
  switch (op.type()) {
    case kSub: return k3;
    case kMul:
      return ExtendedIf(is_unsigned &&
                        op.output(0).scale() <= op.input(0).scale() * op.input(1).scale());
    case kDiv: return kExtended;
    default: return k1;
  }
}

Result<FeatureLevel> ValidateFused(const OpContext& op) {
  NND_TRY(ExpectBinary(op, {kInt32}));
  const OperandType type = op.input(0).type();
  return std::max({LevelOfForm(op, {kNnapiNumberTensors, 4, true}), type == kTensorInt32 ? k4 : k1,
                   kQuant8Tensors.contains(type) ? LevelOfQuantized(op) : k1});
}

Status InferFused(const OpContext& op) {
  // The shape does not depend on the activation, which may arrive at run time.
  if (op.input(2).data != nullptr) {
    NND_ASSIGN(const Activation activation, ParseActivation(op, 2));
    if (activation != Activation::kNone && kIndexTensors.contains(op.input(0).type())) {
      return BadData("input 2 is {}, but integer tensors take no activation",
                     static_cast<int32_t>(activation));
    }
  }
  return InferBroadcastShape(op);
}

Result<FeatureLevel> ValidateUnfused(const OpContext& op) {
  NND_TRY(ExpectBinary(op));
  switch (op.type()) {
    case kPow: return LevelOfForm(op, {kFloatTensors});
    case kPrelu: return LevelOfForm(op, {kFloatOrQuant8Tensors});
    default: return LevelOfForm(op, {kNnapiNumberTensors});
  }
}

Result<FeatureLevel> ValidateUnscaled(const OpContext& op) {
  NND_TRY(op.type() == kMod ? ExpectBinary(op, {kBool}) : ExpectBinary(op));
  NND_TRY(ExpectPlainIntegers(op));
  return kExtended;
}

constexpr OpSpec Unscaled(OpType type, std::string_view name, TypeSet types) {
  return TensorOp(type, name, kExtended, types, ValidateUnscaled, InferBroadcastShape);
}

constexpr OpSpec kArithmeticOps[] = {
    TensorOp(kAdd, "ADD", k1, kNumberTensors, ValidateFused, InferFused),
    TensorOp(kMul, "MUL", k1, kNumberTensors, ValidateFused, InferFused),
    TensorOp(kSub, "SUB", k2, kNumberTensors, ValidateFused, InferFused),
    TensorOp(kDiv, "DIV", k2, kNumberTensors, ValidateFused, InferFused),
    TensorOp(kPow, "POW", k3, kNumberTensors, ValidateUnfused, InferBroadcastShape),
    TensorOp(kMaximum, "MAXIMUM", k3, kNumberTensors, ValidateUnfused, InferBroadcastShape),
    TensorOp(kMinimum, "MINIMUM", k3, kNumberTensors, ValidateUnfused, InferBroadcastShape),
    TensorOp(kPrelu, "PRELU", k3, kNumberTensors, ValidateUnfused, InferBroadcastShape),
    Unscaled(kTruncateDiv, "TRUNCATE_DIV", kNumberTensors),
    Unscaled(kMod, "MOD", kNumberTensors),
    Unscaled(kAtan2, "ATAN2", kAnyFloatTensors),
    Unscaled(kBitwiseAnd, "BITWISE_AND", kIntegerTensors),
    Unscaled(kBitwiseOr, "BITWISE_OR", kIntegerTensors),
    Unscaled(kBitwiseXor, "BITWISE_XOR", kIntegerTensors),
    Unscaled(kShiftLeft, "SHIFT_LEFT", kIntegerTensors),
    Unscaled(kShiftRight, "SHIFT_RIGHT", kIntegerTensors),
};

}  // namespace

std::span<const OpSpec> ArithmeticOps() { return kArithmeticOps; }

}  // namespace nnd
