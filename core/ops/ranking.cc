// Operations that find the largest or smallest elements along an axis. Of equal elements the first
// wins, but in TOPK_V2 the last. NaN wins ARGMAX and ARGMIN, and is otherwise the largest value.
//
// Beyond NNAPI, indices may be int64, and there is:
//   TOP_K_AXIS(x, k, INT32 axis, BOOL largest) -> values, indices   Best first; `k` may be 0.
#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Result<FeatureLevel> ValidateBest(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2}, 1));
  NND_TRY(op.ExpectInputs({kUniformTensors, kInt32}));
  NND_TRY(op.ExpectOutput(0, kIndexTensors));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Status InferBest(const OpContext& op) {
  const Shape& input = op.input(0).shape;
  NND_ASSIGN(const size_t searched, op.Axis(1, input.rank()));
  if (input[searched] == 0) return BadData("input 1 names axis {}, which is empty", searched);
  Shape shape;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (axis != searched) shape.Append(input[axis]);
  }
  return SetShrunkOutputShape(op, shape);
}

Result<FeatureLevel> ValidateTopK(const OpContext& op) {
  const bool last_axis = op.type() == kTopkV2;
  NND_TRY(op.ExpectCounts({last_axis ? 2U : 4U}, 2));
  NND_TRY(op.ExpectInputs({kNumberTensors, last_axis ? kInt32 : kOneInteger, kInt32, kBool}));
  NND_TRY(op.ExpectOutputLikeInput());
  NND_TRY(op.ExpectOutput(1, kIndexTensors));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Status InferTopK(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  Shape shape = op.input(0).shape;
  size_t axis = shape.rank() - 1;
  if (op.type() == kTopKAxis) {
    NND_ASSIGN(axis, op.Axis(2, shape.rank()));
  }
  NND_ASSIGN(shape[axis], op.IntInRange(1, op.type() == kTopkV2 ? 1 : 0, shape[axis]));
  NND_TRY(op.SetOutputShape(0, shape));
  return op.SetOutputShape(1, shape);
}

constexpr OpSpec kRankingOps[] = {
    TensorOp(kArgmax, "ARGMAX", k3, kUniformTensors, ValidateBest, InferBest),
    TensorOp(kArgmin, "ARGMIN", k3, kUniformTensors, ValidateBest, InferBest),
    TensorOp(kTopkV2, "TOPK_V2", k3, kNumberTensors, ValidateTopK, InferTopK),
    TensorOp(kTopKAxis, "TOP_K_AXIS", kExtended, kNumberTensors, ValidateTopK, InferTopK),
};

}  // namespace

std::span<const OpSpec> RankingOps() { return kRankingOps; }

}  // namespace nnd
