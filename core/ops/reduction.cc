// Operations that combine the elements along some axes. An empty list of axes combines nothing.
// Integers wrap, and their mean is rounded towards zero.
//
// Beyond NNAPI, a quantized output may have any scale. Over no elements a sum is 0, a product 1,
// and a maximum or minimum the far end of the type's range. There is also:
//   CUMULATIVE_SUM(x, axis, BOOL exclusive, BOOL reverse)
#include "core/ops/reduction.h"

#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Result<FeatureLevel> ValidateReduction(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectInputs({kIndexTensors, op.type() == kMean ? kInt32 : kBool}, 1));
  NND_TRY(op.ExpectOutput(0, op.input(0).type()));
  TypeSet types = kFloatOrQuant8Tensors;
  if (op.type() == kReduceSum || op.type() == kReduceProd) types = kFloatTensors;
  if (op.type() == kReduceAll || op.type() == kReduceAny) types = kTensorBool8;
  return std::max(LevelOfForm(op, {types, 4}),
                  ExtendedIf(op.input(0).quantization() != op.output(0).quantization()));
}

Status InferReduction(const OpContext& op) {
  NND_ASSIGN(const int64_t keep_dims, op.Int(2));
  if (keep_dims > 0) {
    NND_ASSIGN(const Shape reduced, ParseReducedShape(op));
    return op.SetOutputShape(0, reduced);
  }
  const Shape& input = op.input(0).shape;
  NND_ASSIGN(const AxisSet axes, ReadAxisSet(op, 1, input.rank()));
  Shape shape;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (!axes[axis]) shape.Append(input[axis]);
  }
  return SetShrunkOutputShape(op, shape);
}

Result<FeatureLevel> ValidateCumulativeSum(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kOneInteger, kBool, kBool}));
  return kExtended;
}

constexpr OpSpec Reduction(OpType type, std::string_view name, TypeSet types) {
  return TensorOp(type, name, type == kMean ? k2 : k3, types, ValidateReduction, InferReduction);
}

constexpr OpSpec kReductionOps[] = {
    Reduction(kMean, "MEAN", kNumberTensors),
    Reduction(kReduceSum, "REDUCE_SUM", kNumberTensors),
    Reduction(kReduceProd, "REDUCE_PROD", kNumberTensors),
    Reduction(kReduceMax, "REDUCE_MAX", kUniformTensors),
    Reduction(kReduceMin, "REDUCE_MIN", kUniformTensors),
    Reduction(kReduceAll, "REDUCE_ALL", kTensorBool8),
    Reduction(kReduceAny, "REDUCE_ANY", kTensorBool8),
    TensorOp(kCumulativeSum, "CUMULATIVE_SUM", kExtended, kNumberTensors, ValidateCumulativeSum,
             InferShapeOfInput),
};

}  // namespace

Result<Shape> ParseReducedShape(const OpContext& op) {
  Shape shape = op.input(0).shape;
  NND_ASSIGN(const AxisSet axes, ReadAxisSet(op, 1, shape.rank()));
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis]) shape[axis] = 1;
  }
  return shape;
}

std::span<const OpSpec> ReductionOps() { return kReductionOps; }

}  // namespace nnd
