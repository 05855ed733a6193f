// Operations that make or take booleans. Any byte other than 0 is true. Quantized tensors are
// compared by their real values. Beyond NNAPI, the three inputs of SELECT broadcast.
#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Result<FeatureLevel> ValidatePredicate(const OpContext& op) {
  NND_TRY(op.ExpectCounts({op.type() == kLogicalNot ? 1U : 2U}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectInputs({op.input(0).type()}, 1));
  NND_TRY(op.ExpectOutput(0, kTensorBool8));
  return LevelOfForm(op, {kNnapiNumberTensors | kTensorBool8});
}

Result<FeatureLevel> ValidateSelect(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 1));
  NND_TRY(op.ExpectInputs({kTensorBool8, kUniformTensors, op.input(1).type()}));
  NND_TRY(op.ExpectOutput(0, op.input(1).type()));
  const auto alike = [&](size_t a, size_t b) {
    return op.input(a).shape.CompatibleWith(op.input(b).shape);
  };
  return std::max(LevelOfForm(op, {kNnapiNumberTensors}, 1),
                  ExtendedIf(!alike(0, 1) || !alike(0, 2) || !alike(1, 2)));
}

Status InferSelect(const OpContext& op) {
  NND_ASSIGN(const Shape values, BroadcastShapes(op.input(1).shape, op.input(2).shape));
  NND_ASSIGN(const Shape shape, BroadcastShapes(op.input(0).shape, values));
  return op.SetOutputShape(0, shape);
}

constexpr OpSpec Predicate(OpType type, std::string_view name, TypeSet types = kUniformTensors) {
  return TensorOp(type, name, k3, types, ValidatePredicate, InferBroadcastShape);
}

constexpr OpSpec kComparisonOps[] = {
    Predicate(kEqual, "EQUAL"),
    Predicate(kNotEqual, "NOT_EQUAL"),
    Predicate(kLess, "LESS"),
    Predicate(kLessEqual, "LESS_EQUAL"),
    Predicate(kGreater, "GREATER"),
    Predicate(kGreaterEqual, "GREATER_EQUAL"),
    Predicate(kLogicalAnd, "LOGICAL_AND", kTensorBool8),
    Predicate(kLogicalOr, "LOGICAL_OR", kTensorBool8),
    TensorOp(kLogicalNot, "LOGICAL_NOT", k3, kTensorBool8, ValidatePredicate, InferShapeOfInput),
    TensorOp(kSelect, "SELECT", k3, kUniformTensors, ValidateSelect, InferSelect),
};

}  // namespace

std::span<const OpSpec> ComparisonOps() { return kComparisonOps; }

}  // namespace nnd
