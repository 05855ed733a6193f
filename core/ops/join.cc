// Operations that join tensors along an axis, or split one.
//
// Beyond NNAPI, axes may be negative, and there is:
//   SPLIT_SIZES(x, INT32 axis, sizes)   One output for each size. One size may be -1: the rest.
#include <algorithm>
#include <optional>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Status ExpectSeveralInputs(const OpContext& op) {
  if (op.inputs().size() < 2) {
    return BadData("it has {} inputs, expected at least 2", op.inputs().size());
  }
  return op.ExpectCounts({op.inputs().size()}, 1);
}

Result<FeatureLevel> ValidateConcatenation(const OpContext& op) {
  NND_TRY(ExpectSeveralInputs(op));
  const size_t count = op.inputs().size() - 1;
  const OperandType type = op.input(0).type();
  NND_TRY(ExpectMainInput(op));
  NND_TRY(ExpectInputRange(op, 1, count - 1, type));
  NND_TRY(op.ExpectInput(count, kInt32));
  NND_TRY(op.ExpectOutput(0, type));
  LevelNeeded needed(LevelOfForm(op, {kFloatOrQuant8Tensors, 4, true}));
  needed.ExtendIf(IsNegativeConstant(op, count));
  for (const Tensor& input : op.inputs().first(count)) {
    needed.RaiseIf(input.quantization() != op.output(0).quantization(), k3);
  }
  return needed.level();
}

Status InferConcatenation(const OpContext& op) {
  const size_t count = op.inputs().size() - 1;
  Shape shape = op.input(0).shape;
  NND_ASSIGN(const size_t axis, op.Axis(count, shape.rank()));
  shape[axis] = kUnknownDim;
  int64_t total = 0;
  for (size_t index = 0; index < count; ++index) {
    NND_TRY(op.ExpectShape(index, shape));
    total += op.input(index).shape[axis];
  }
  shape[axis] = total;
  return op.SetOutputShape(0, shape);
}

/// The inputs have one rank, and the output one more.
Status ExpectPackRanks(const OpContext& op) {
  const Shape& output = op.output(0).shape;
  if (output == Shape()) return BadData("output 0 has rank 0, expected at least 1");
  std::optional<size_t> rank;
  if (output.has_rank()) rank = output.rank() - 1;
  for (size_t index = 1; index < op.inputs().size(); ++index) {
    if (!rank && op.input(index).shape.has_rank()) rank = op.input(index).rank();
    if (rank) NND_TRY(op.ExpectRank(index, *rank));
  }
  return {};
}

Result<FeatureLevel> ValidatePack(const OpContext& op) {
  NND_TRY(ExpectSeveralInputs(op));
  NND_TRY(op.ExpectInput(0, kInt32));
  NND_TRY(ExpectMainInput(op, 1));
  for (size_t index = 2; index < op.inputs().size(); ++index) {
    NND_TRY(ExpectInputLike(op, index, 1));
  }
  NND_TRY(op.ExpectOutputLikeInput(0, 1));
  NND_TRY(ExpectPackRanks(op));
  return std::max(LevelOfForm(op, {kNnapiNumberTensors}, 1), ExtendedIf(IsNegativeConstant(op, 0)));
}

Status InferPack(const OpContext& op) {
  const Shape& shape = op.input(1).shape;
  NND_ASSIGN(const size_t axis, op.Axis(0, shape.rank() + 1));
  for (size_t index = 2; index < op.inputs().size(); ++index) NND_TRY(op.ExpectShape(index, shape));
  std::vector<int64_t> dims(shape.begin(), shape.end());
  dims.insert(dims.begin() + axis, static_cast<int64_t>(op.inputs().size()) - 1);
  return op.SetOutputShape(0, dims);
}

Result<FeatureLevel> ValidateSplit(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, std::max<size_t>(op.outputs().size(), 1)));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectInputs({kInt32, op.type() == kSplit ? kInt32 : kIndexTensors}, 1));
  for (size_t index = 0; index < op.outputs().size(); ++index) {
    NND_TRY(op.ExpectOutputLikeInput(index));
  }
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Result<std::vector<int64_t>> EqualSizes(const OpContext& op, int64_t total) {
  const auto outputs = static_cast<int64_t>(op.outputs().size());
  NND_ASSIGN(const int64_t count, op.Int(2));
  if (count != outputs) return BadData("input 2 is {}, but there are {} outputs", count, outputs);
  if (total % count != 0) {
    return BadData("input 2 is {}, which does not divide a dimension of {}", count, total);
  }
  return std::vector<int64_t>(op.outputs().size(), total / count);
}

Result<std::vector<int64_t>> ListedSizes(const OpContext& op, int64_t total) {
  NND_ASSIGN(std::vector<int64_t> sizes, ReadIntVector(op, 2, op.outputs().size()));
  int64_t* open = nullptr;
  int64_t rest = total;
  for (int64_t& size : sizes) {
    if (size == -1 && open == nullptr) {
      open = &size;
    } else if (size < 0 || size > rest) {
      return BadData("input 2 holds {}, expected 0 to {}", size, rest);
    } else {
      rest -= size;
    }
  }
  if (open != nullptr) {
    *open = rest;
  } else if (rest != 0) {
    return BadData("input 2 adds up to {}, expected {}", total - rest, total);
  }
  return sizes;
}

Status InferSplit(const OpContext& op) {
  Shape shape = op.input(0).shape;
  NND_ASSIGN(const size_t axis, op.Axis(1, shape.rank()));
  NND_ASSIGN(const std::vector<int64_t> sizes,
             op.type() == kSplit ? EqualSizes(op, shape[axis]) : ListedSizes(op, shape[axis]));
  for (size_t index = 0; index < sizes.size(); ++index) {
    shape[axis] = sizes[index];
    NND_TRY(op.SetOutputShape(index, shape));
  }
  return {};
}

constexpr OpSpec kJoinOps[] = {
    TensorOp(kConcatenation, "CONCATENATION", k1, kUniformTensors, ValidateConcatenation,
             InferConcatenation),
    TensorOp(kPack, "PACK", k6, kUniformTensors, ValidatePack, InferPack),
    TensorOp(kSplit, "SPLIT", k3, kUniformTensors, ValidateSplit, InferSplit),
    TensorOp(kSplitSizes, "SPLIT_SIZES", kExtended, kUniformTensors, ValidateSplit, InferSplit),
};

}  // namespace

std::span<const OpSpec> JoinOps() { return kJoinOps; }

}  // namespace nnd
