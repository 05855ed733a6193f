// Operations that change a shape and leave the elements as they are, or that report a shape.
//
// Beyond NNAPI:
//   RESHAPE_INHERIT(x, shape)   RESHAPE, but a 0 stands for the input's dimension on that axis.
//   SQUEEZE_AXES(x, axes?)      SQUEEZE, but the result may have rank 0, and an empty `axes` drops
//                               nothing.
//   UNSQUEEZE(x, axes)          Inserts a 1 at each of `axes`, which count in the result.
//   SHAPE(x)                    The dimensions, as int32 or int64.
#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

constexpr TypeSet kAllTensors = kUniformTensors | kTensorQuant8SymmPerChannel;

Result<FeatureLevel> ValidateReshape(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  return std::max(LevelOfForm(op, {kNnapiNumberTensors, 4}),
                  op.input(0).type() == kTensorInt32 ? k6 : k1);
}

Status InferReshape(const OpContext& op) {
  const Shape& input = op.input(0).shape;
  NND_TRY(op.ExpectRank(1, 0, 1));
  NND_ASSIGN(std::vector<int64_t> dims, op.Ints(1));
  std::optional<size_t> stretched;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == -1 && !stretched) {
      stretched = axis;
      dims[axis] = 1;
    } else if (dims[axis] < 0) {
      return BadData("input 1 holds {}, expected sizes and at most one -1", dims[axis]);
    } else if (dims[axis] == 0 && op.type() == kReshapeInherit) {
      if (axis >= input.rank()) return BadData("input 1 inherits axis {}, which is missing", axis);
      dims[axis] = input[axis];
    }
  }
  Result<Shape> shape = Shape::Checked(dims);
  if (!shape.ok()) return shape.status().Within("input 1");
  const int64_t rest = shape->elements();
  if (stretched ? rest == 0 || input.elements() % rest != 0 : rest != input.elements()) {
    if (stretched) (*shape)[*stretched] = kUnknownDim;
    return BadData("input 1 asks for shape {}, which does not fit input 0 of shape {}",
                   ToString(*shape), ToString(input));
  }
  if (stretched) dims[*stretched] = input.elements() / rest;
  return op.SetOutputShape(0, dims);
}

Result<FeatureLevel> ValidateSqueeze(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  return LevelOfForm(op, {kFloatOrQuant8Tensors, 4});
}

Status InferSqueeze(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0}));
  const Shape& input = op.input(0).shape;
  const bool listed = op.has_input(1) && (op.type() == kSqueezeAxes || op.input(1).elements() > 0);
  AxisSet axes;
  if (listed) {
    NND_ASSIGN(axes, ReadAxisSet(op, 1, input.rank()));
  }
  Shape shape;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (axes[axis] && input[axis] != 1) {
      return BadData("input 1 names axis {} of size {}, expected 1", axis, input[axis]);
    }
    if (listed ? !axes[axis] : input[axis] != 1) shape.Append(input[axis]);
  }
  return op.type() == kSqueeze ? SetShrunkOutputShape(op, shape) : op.SetOutputShape(0, shape);
}

Result<FeatureLevel> ValidateUnsqueeze(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {op.type() == kExpandDims ? kInt32 : kIndexTensors}));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Status InferUnsqueeze(const OpContext& op) {
  const Shape& input = op.input(0).shape;
  const size_t rank = input.rank() + static_cast<size_t>(op.input(1).elements());
  if (rank > kMaxRank) {
    return BadData("input 1 would raise the rank to {}, past the limit of {}", rank, kMaxRank);
  }
  NND_ASSIGN(const std::vector<size_t> axes, ReadDistinctAxes(op, 1, rank));
  Shape shape;
  const int64_t* next = input.begin();
  for (size_t axis = 0; axis < rank; ++axis) {
    shape.Append(std::find(axes.begin(), axes.end(), axis) != axes.end() ? 1 : *next++);
  }
  return op.SetOutputShape(0, shape);
}

Result<FeatureLevel> ValidateQuery(const OpContext& op) {
  NND_TRY(op.ExpectCounts({1}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectOutput(0, op.type() == kRank ? kInt32 : kIndexTensors));
  return LevelOfForm(op, {kAllTensors});
}

Status InferQuery(const OpContext& op) {
  const auto rank = static_cast<int64_t>(op.input(0).rank());
  return op.SetOutputShape(0, op.type() == kRank ? Shape() : Shape{rank});
}

constexpr OpSpec kReshapeOps[] = {
    TensorOp(kReshape, "RESHAPE", k1, kUniformTensors, ValidateReshape, InferReshape),
    TensorOp(kReshapeInherit, "RESHAPE_INHERIT", kExtended, kUniformTensors, ValidateReshape,
             InferReshape),
    WithOptionalInputs(
        TensorOp(kSqueeze, "SQUEEZE", k2, kUniformTensors, ValidateSqueeze, InferSqueeze)),
    WithOptionalInputs(TensorOp(kSqueezeAxes, "SQUEEZE_AXES", kExtended, kUniformTensors,
                                ValidateSqueeze, InferSqueeze)),
    TensorOp(kExpandDims, "EXPAND_DIMS", k3, kUniformTensors, ValidateUnsqueeze, InferUnsqueeze),
    TensorOp(kUnsqueeze, "UNSQUEEZE", kExtended, kUniformTensors, ValidateUnsqueeze,
             InferUnsqueeze),
    WithCostOfOutput(TensorOp(kRank, "RANK", k4, kAllTensors, ValidateQuery, InferQuery)),
    WithCostOfOutput(TensorOp(kShape, "SHAPE", kExtended, kAllTensors, ValidateQuery, InferQuery)),
};

}  // namespace

std::span<const OpSpec> ReshapeOps() { return kReshapeOps; }

}  // namespace nnd
