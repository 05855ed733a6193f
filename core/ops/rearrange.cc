// Operations that reorder or repeat the elements of one tensor.
//
// Beyond NNAPI, SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND take any number of spatial axes, and there
// is:
//   BROADCAST_TO(x, shape)   The result has the shape to which both x and `shape` broadcast.
#include <algorithm>

#include "core/ops/forms.h"
#include "core/ops/pad.h"
#include "core/ops/view.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

/// A tensor of `shape`, as it is.
View WholeView(const Shape& shape) {
  const AxisStrides strides = DenseStrides(shape);
  View view;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    view.axes.push_back({{shape[axis], strides[axis]}});
  }
  return view;
}

/// Splits an axis that is one loop into blocks of `size`, which came from input `index`. The axis
/// goes on to count the blocks, and the loop within a block is returned.
Result<View::Loop> SplitOffBlock(View::Axis& axis, int64_t size, size_t index) {
  View::Loop& loop = axis.front();
  if (size < 1 || size > kMaxDim || loop.count % size != 0) {
    return BadData("input {} holds {}, which does not divide a dimension of {}", index, size,
                   loop.count);
  }
  const View::Loop within{size, loop.stride};
  loop = {loop.count / size, loop.stride * size};
  return within;
}

/// The same for `count` parts. The axis goes on within one, and the loop over them is returned.
Result<View::Loop> SplitOffParts(View::Axis& axis, int64_t count, size_t index) {
  NND_ASSIGN(const View::Loop within, SplitOffBlock(axis, count, index));
  axis.front().stride = within.stride;
  return View::Loop{count, axis.front().count * within.stride};
}

Result<View> ViewTransposed(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0}));
  const size_t rank = op.input(0).rank();
  View view = WholeView(op.input(0).shape);
  if (!op.has_input(1) || op.input(1).elements() == 0) {
    std::reverse(view.axes.begin(), view.axes.end());
    return view;
  }
  NND_ASSIGN(const std::vector<int64_t> order, ReadIntVector(op, 1, rank));
  View transposed;
  for (const int64_t value : order) {
    const auto axis = static_cast<uint64_t>(value);
    if (axis >= rank || view.axes[axis].empty()) {
      return BadData("input 1 holds {}, and so is no permutation of {} axes", value, rank);
    }
    transposed.axes.emplace_back().swap(view.axes[axis]);
  }
  return transposed;
}

Result<View> ViewTiled(const OpContext& op) {
  View view = WholeView(op.input(0).shape);
  NND_ASSIGN(const std::vector<int64_t> counts, ReadIntVector(op, 1, view.axes.size()));
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (counts[axis] < 0) return BadData("input 1 holds {}, expected at least 0", counts[axis]);
    view.axes[axis] = {{counts[axis], 0}, view.axes[axis].front()};
  }
  return view;
}

Result<View> ViewBroadcast(const OpContext& op) {
  NND_ASSIGN(const Shape wanted, ReadShape(op, 1));
  NND_ASSIGN(const Shape shape, BroadcastShapes(op.input(0).shape, wanted));
  const AxisStrides strides = BroadcastStrides(op.input(0).shape, shape.rank());
  View view;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    view.axes.push_back({{shape[axis], strides[axis]}});
  }
  return view;
}

Result<View> ViewShuffled(const OpContext& op) {
  NND_ASSIGN(const int64_t count, op.Int(1));
  NND_ASSIGN(const size_t axis, op.Axis(2, op.input(0).rank()));
  View view = WholeView(op.input(0).shape);
  NND_ASSIGN(const View::Loop groups, SplitOffParts(view.axes[axis], count, 1));
  view.axes[axis].push_back(groups);
  return view;
}

/// The axes of an image, for the operations on blocks of one.
struct Layout {
  size_t first_spatial = 1;
  size_t spatial_count = 2;
  size_t channels = 3;
};

bool ByDepth(const OpContext& op) {
  return op.type() == kSpaceToDepth || op.type() == kDepthToSpace;
}
size_t LayoutInput(const OpContext& op) { return op.type() == kSpaceToBatchNd ? 3 : 2; }

Status ExpectImageRank(const OpContext& op) {
  return ByDepth(op) ? op.ExpectRank(0, 4) : op.ExpectRank(0, 3, kMaxRank);
}

Result<Layout> ParseLayout(const OpContext& op) {
  NND_TRY(ExpectImageRank(op));
  const size_t rank = op.input(0).rank();
  bool channels_first = false;
  if (LayoutInput(op) < op.inputs().size()) {
    NND_ASSIGN(channels_first, op.Bool(LayoutInput(op)));
  }
  return channels_first ? Layout{2, rank - 2, 1} : Layout{1, rank - 2, rank - 1};
}

/// Moves blocks of the spatial axes into the channels or the batch, or back out of them.
Result<View> ViewBlocks(const OpContext& op) {
  NND_ASSIGN(const Layout layout, ParseLayout(op));
  NND_ASSIGN(std::vector<int64_t> sizes,
             ByDepth(op) ? op.Ints(1) : ReadIntVector(op, 1, layout.spatial_count));
  if (ByDepth(op)) sizes.assign(2, int64_t{sizes.front()});
  Margins margins{.padded = op.input(0).shape};
  if (op.type() == kSpaceToBatchNd) {
    NND_ASSIGN(margins, ParseBlockMargins(op));
  }
  View view = WholeView(margins.padded);
  View::Axis& other = view.axes[ByDepth(op) ? layout.channels : 0];
  View::Axis blocks;
  for (size_t i = 0; i < sizes.size(); ++i) {
    View::Axis& spatial = view.axes[layout.first_spatial + i];
    if (op.type() == kSpaceToDepth || op.type() == kSpaceToBatchNd) {
      NND_ASSIGN(blocks.emplace_back(), SplitOffBlock(spatial, sizes[i], 1));
    } else {
      NND_ASSIGN(const View::Loop parts, SplitOffParts(other, sizes[i], 1));
      spatial.push_back(parts);
    }
  }
  other.insert(other.begin(), blocks.begin(), blocks.end());
  return view;
}

Result<FeatureLevel> ValidateTranspose(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  return LevelOfForm(op, {kFloatOrQuant8Tensors, 4, true});
}

Result<FeatureLevel> ValidateRepeat(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Result<FeatureLevel> ValidateShuffle(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kInt32, kInt32}));
  return LevelOfForm(op, {kFloatOrQuant8Tensors, 4});
}

Result<FeatureLevel> ValidateBlocks(const OpContext& op) {
  const size_t layout = LayoutInput(op);
  NND_TRY(op.ExpectCounts({layout, layout + 1}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(ExpectInputRange(op, 1, layout - 1, ByDepth(op) ? kInt32 : kIndexTensors));
  NND_TRY(op.ExpectInputs({kBool}, layout));
  NND_TRY(op.ExpectOutputLikeInput());
  NND_TRY(ExpectImageRank(op));
  LevelNeeded needed(LevelOfForm(op, {kFloatOrQuant8Tensors, 4}));
  needed.ExtendIf(op.input(0).rank() == 3);
  needed.RaiseUnlessDefault(op, layout, 0, k3);
  needed.RaiseIf(op.type() == kSpaceToBatchNd && op.input(0).zero_point() != 0, k3);
  return needed.level();
}

Status InferRearrangement(const OpContext& op) {
  NND_ASSIGN(const View view, ParseRearrangement(op));
  NND_ASSIGN(const Shape shape, view.shape());
  return op.SetOutputShape(0, shape);
}

constexpr OpSpec Rearrangement(OpType type, std::string_view name, FeatureLevel level,
                               Result<FeatureLevel> (*validate)(const OpContext&)) {
  return TensorOp(type, name, level, kUniformTensors, validate, InferRearrangement);
}

constexpr OpSpec kRearrangeOps[] = {
    WithOptionalInputs(Rearrangement(kTranspose, "TRANSPOSE", k2, ValidateTranspose)),
    Rearrangement(kTile, "TILE", k3, ValidateRepeat),
    Rearrangement(kBroadcastTo, "BROADCAST_TO", kExtended, ValidateRepeat),
    Rearrangement(kChannelShuffle, "CHANNEL_SHUFFLE", k3, ValidateShuffle),
    Rearrangement(kSpaceToDepth, "SPACE_TO_DEPTH", k1, ValidateBlocks),
    Rearrangement(kDepthToSpace, "DEPTH_TO_SPACE", k1, ValidateBlocks),
    Rearrangement(kSpaceToBatchNd, "SPACE_TO_BATCH_ND", k2, ValidateBlocks),
    Rearrangement(kBatchToSpaceNd, "BATCH_TO_SPACE_ND", k2, ValidateBlocks),
};

}  // namespace

Result<Margins> ParseBlockMargins(const OpContext& op) {
  NND_ASSIGN(const Layout layout, ParseLayout(op));
  return ReadMargins(op, 2, layout.first_spatial, layout.spatial_count);
}

Result<View> ParseRearrangement(const OpContext& op) {
  switch (op.type()) {
    case kTranspose: return ViewTransposed(op);
    case kTile: return ViewTiled(op);
    case kBroadcastTo: return ViewBroadcast(op);
    case kChannelShuffle: return ViewShuffled(op);
    default: return ViewBlocks(op);
  }
}

std::span<const OpSpec> RearrangeOps() { return kRearrangeOps; }

}  // namespace nnd
