// Operations that read or write at positions which a tensor holds. An index that is out of range is
// an error. Negative ones count from the end, except in GATHER.
//
// Beyond NNAPI:
//   TAKE(x, indices, INT32 axis, INT32 batch_dims)
//       GATHER, separately for each position in the first `batch_dims` axes of both.
//   GATHER_ELEMENTS(x, indices, INT32 axis)
//       For each index, the element at its own position but for `axis`.
//   GATHER_ND(x, indices, INT32 batch_dims)
//       The last axis of `indices` holds positions in the axes of x that follow the batch.
//   SCATTER_ELEMENTS(x, indices, updates, INT32 axis, INT32 reduction)
//   SCATTER_ND(x, indices, updates, INT32 reduction)
//       x, with `updates` applied in order where the gather would read. See ScatterReduction.
//   NON_ZERO(x)
//       [rank, count]: the positions of the elements that are not 0.
//   REVERSE_SEQUENCE(x, lengths, INT32 batch_axis, INT32 time_axis)
//       Reverses the first lengths[b] steps of batch b.
#include "core/ops/indexing.h"

#include <algorithm>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

bool IsByElement(OpType type) { return type == kGatherElements || type == kScatterElements; }
bool IsByTuple(OpType type) { return type == kGatherNd || type == kScatterNd; }

Result<Indexing> ParseByAxis(const OpContext& op) {
  const size_t rank = op.input(0).rank();
  if (op.type() == kGather) {
    NND_ASSIGN(const size_t axis, op.Axis(1, rank));
    return Indexing{.indices_input = 2, .axis = axis};
  }
  NND_ASSIGN(const size_t axis, op.Axis(2, rank));
  const auto index_rank = static_cast<int64_t>(op.input(1).rank());
  NND_ASSIGN(const int64_t batch_dims, op.IntInRange(3, -index_rank, index_rank));
  const auto batch = static_cast<size_t>(batch_dims < 0 ? batch_dims + index_rank : batch_dims);
  if (batch > axis) return BadData("input 3 puts axis {} among the {} of the batch", axis, batch);
  return Indexing{.batch_dims = batch, .axis = axis};
}

Result<Indexing> ParseByElement(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  const Shape& indices = op.input(1).shape;
  NND_ASSIGN(const size_t indexed, op.Axis(op.type() == kGatherElements ? 2 : 3, shape.rank()));
  NND_TRY(op.ExpectRank(1, shape.rank()));
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axis != indexed && indices[axis] > shape[axis]) {
      return BadData("input 1 has shape {}, which goes past {} on axis {}", ToString(indices),
                     ToString(shape), axis);
    }
  }
  return Indexing{.axis = indexed};
}

Result<Indexing> ParseByTuple(const OpContext& op) {
  NND_TRY(op.ExpectRank(1, 1, kMaxRank));
  const Shape& indices = op.input(1).shape;
  size_t batch = 0;
  if (op.type() == kGatherNd) {
    NND_ASSIGN(batch, op.IntInRange(2, 0, static_cast<int64_t>(indices.rank()) - 1));
  }
  const auto depth = static_cast<size_t>(indices.back());
  if (batch + depth > op.input(0).rank()) {
    return BadData("input 1 reaches {} axes, but the rank is {}", batch + depth,
                   op.input(0).rank());
  }
  return Indexing{.batch_dims = batch, .axis = batch, .depth = depth};
}

/// The dimensions of what the indices select.
Result<std::vector<int64_t>> SelectedDims(const OpContext& op) {
  NND_ASSIGN(const Indexing indexing, ParseIndexing(op));
  const Shape& shape = op.input(0).shape;
  const Shape& indices = op.input(indexing.indices_input).shape;
  if (IsByElement(op.type())) return std::vector<int64_t>(indices.begin(), indices.end());
  std::vector<int64_t> dims(shape.begin(), shape.begin() + indexing.axis);
  dims.insert(dims.end(), indices.begin() + indexing.batch_dims,
              indices.end() - (IsByTuple(op.type()) ? 1 : 0));
  dims.insert(dims.end(), shape.begin() + indexing.axis + indexing.depth, shape.end());
  return dims;
}

Result<FeatureLevel> ValidateGather(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kInt32, kIndexTensors}));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Result<FeatureLevel> ValidateIndexed(const OpContext& op) {
  NND_TRY(op.type() == kTake || op.type() == kReverseSequence
              ? ExpectMovement(op, {kIndexTensors, kInt32, kInt32})
              : ExpectMovement(op, {kIndexTensors, kInt32}));
  return kExtended;
}

Status InferGather(const OpContext& op) {
  NND_ASSIGN(const std::vector<int64_t> dims, SelectedDims(op));
  return op.SetOutputShape(0, dims);
}

Result<FeatureLevel> ValidateScatter(const OpContext& op) {
  NND_TRY(op.type() == kScatterNd
              ? ExpectMovement(op, {kIndexTensors, kUniformTensors, kInt32})
              : ExpectMovement(op, {kIndexTensors, kUniformTensors, kInt32, kInt32}));
  NND_TRY(ExpectInputLike(op, 2, 0));
  return kExtended;
}

Status InferScatter(const OpContext& op) {
  NND_ASSIGN(const std::vector<int64_t> dims, SelectedDims(op));
  const Result<Shape> updates = Shape::Checked(dims);
  NND_TRY(updates.status().Within("input 2"));
  NND_TRY(op.ExpectShape(2, *updates));
  return InferShapeOfInput(op);
}

Result<FeatureLevel> ValidateNonZero(const OpContext& op) {
  NND_TRY(op.ExpectCounts({1}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectOutput(0, kIndexTensors));
  return kExtended;
}

Status InferReverseSequence(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  NND_ASSIGN(const size_t batch_axis, op.Axis(2, shape.rank()));
  NND_ASSIGN(const size_t time_axis, op.Axis(3, shape.rank()));
  if (batch_axis == time_axis) return BadData("inputs 2 and 3 both name axis {}", time_axis);
  NND_TRY(op.ExpectShape(1, {shape[batch_axis]}));
  return InferShapeOfInput(op);
}

constexpr OpSpec Gather(OpType type, std::string_view name) {
  return WithCostOfOutput(
      TensorOp(type, name, kExtended, kUniformTensors, ValidateIndexed, InferGather));
}

constexpr OpSpec Scatter(OpType type, std::string_view name) {
  return TensorOp(type, name, kExtended, kUniformTensors, ValidateScatter, InferScatter);
}

constexpr OpSpec kIndexingOps[] = {
    WithCostOfOutput(TensorOp(kGather, "GATHER", k3, kUniformTensors, ValidateGather, InferGather)),
    Gather(kTake, "TAKE"),
    Gather(kGatherElements, "GATHER_ELEMENTS"),
    Gather(kGatherNd, "GATHER_ND"),
    Scatter(kScatterElements, "SCATTER_ELEMENTS"),
    Scatter(kScatterNd, "SCATTER_ND"),
    {.type = kNonZero,
     .name = "NON_ZERO",
     .level = kExtended,
     .types = kUniformTensors,
     .validate = ValidateNonZero,
     .infer_shapes = [](const OpContext&) { return Status(); },
     .accepts_zero_sized = true,
     .shapes_depend_on_data = true},
    TensorOp(kReverseSequence, "REVERSE_SEQUENCE", kExtended, kUniformTensors, ValidateIndexed,
             InferReverseSequence),
};

}  // namespace

Result<Indexing> ParseIndexing(const OpContext& op) {
  if (IsByElement(op.type())) return ParseByElement(op);
  NND_ASSIGN(const Indexing indexing, IsByTuple(op.type()) ? ParseByTuple(op) : ParseByAxis(op));
  const Shape& shape = op.input(0).shape;
  const Shape& indices = op.input(indexing.indices_input).shape;
  if (!std::equal(shape.begin(), shape.begin() + indexing.batch_dims, indices.begin())) {
    return BadData("input 1 has shape {}, expected the first {} dimensions of {}",
                   ToString(indices), indexing.batch_dims, ToString(shape));
  }
  return indexing;
}

std::span<const OpSpec> IndexingOps() { return kIndexingOps; }

}  // namespace nnd
