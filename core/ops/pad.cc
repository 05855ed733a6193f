// Operations that add margins to a tensor. Where no value is given, they hold the real number 0.
//
// Beyond NNAPI, the value of PAD_V2 may be a tensor of one element, and there is:
//   PAD_MODE(x, margins, value?, INT32 mode)   `margins` is [rank, 2]; negative ones crop. `mode`
//   is
//                                              a PadMode, and may repeat x any number of times.
#include "core/ops/pad.h"

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Result<FeatureLevel> ValidatePad(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors}));
  return std::max(LevelOfForm(op, {kFloatOrQuant8Tensors, 4}),
                  op.input(0).zero_point() != 0 ? k3 : k1);
}

constexpr TypeSet kAnyElement = kUniformTensors | TypeSet{kFloat32, kFloat16, kInt32, kBool};

Result<FeatureLevel> ValidatePadWithValue(const OpContext& op) {
  NND_TRY(op.type() == kPadV2 ? ExpectMovement(op, {kIndexTensors, kAnyElement})
                              : ExpectMovement(op, {kIndexTensors, kAnyElement, kInt32}));
  if (op.has_input(2)) NND_TRY(ExpectElement(op, 2));
  return std::max(LevelOfForm(op, {kFloatOrQuant8Tensors, 4}),
                  ExtendedIf(!IsScalar(op.input(2).type())));
}

Result<FeatureLevel> ValidateMirrorPad(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kIndexTensors, kInt32}));
  return LevelOfForm(op, {kNnapiNumberTensors});
}

Result<PadMode> ParseMode(const OpContext& op) {
  if (op.type() == kMirrorPad) {
    NND_ASSIGN(const int64_t symmetric, op.IntInRange(2, 0, 1));
    return symmetric != 0 ? PadMode::kSymmetric : PadMode::kReflect;
  }
  if (op.type() != kPadMode) return PadMode::kConstant;
  NND_ASSIGN(const int64_t mode, op.IntInRange(3, 0, static_cast<int64_t>(PadMode::kWrap)));
  return static_cast<PadMode>(mode);
}

Status InferPad(const OpContext& op) {
  NND_ASSIGN(const Margins margins, ParsePad(op));
  return op.SetOutputShape(0, margins.padded);
}

constexpr OpSpec kPadOps[] = {
    TensorOp(kPad, "PAD", k2, kUniformTensors, ValidatePad, InferPad),
    TensorOp(kPadV2, "PAD_V2", k3, kUniformTensors, ValidatePadWithValue, InferPad),
    TensorOp(kMirrorPad, "MIRROR_PAD", k7, kUniformTensors, ValidateMirrorPad, InferPad),
    WithOptionalInputs(
        TensorOp(kPadMode, "PAD_MODE", kExtended, kUniformTensors, ValidatePadWithValue, InferPad)),
};

}  // namespace

Result<Margins> ReadMargins(const OpContext& op, size_t index, size_t first_axis, size_t count) {
  NND_TRY(op.ExpectShape(index, {static_cast<int64_t>(count), 2}));
  NND_ASSIGN(const std::vector<int64_t> values, op.Ints(index));
  const Shape& shape = op.input(0).shape;
  const int64_t least = op.type() == kPadMode ? -kMaxDim : 0;
  for (const int64_t value : values) {
    if (value < least || value > kMaxDim) {
      return BadData("input {} holds {}, expected {} to {}", index, value, least, kMaxDim);
    }
  }
  Margins margins{.padded = shape};
  for (size_t i = 0; i < count; ++i) {
    const size_t axis = first_axis + i;
    margins.before[axis] = values[2 * i];
    margins.after[axis] = values[2 * i + 1];
    margins.padded[axis] += margins.before[axis] + margins.after[axis];
    if (margins.padded[axis] < 0) {
      return BadData("input {} crops more than the {} of axis {}", index, shape[axis], axis);
    }
    if (margins.kept(axis) < 0) {
      // One side crops into the margin of the other.
      margins.before[axis] = -shape[axis];
      margins.after[axis] = margins.padded[axis];
    }
  }
  NND_TRY(Shape::Checked(margins.padded.dims()).status().Within("the padded input"));
  return margins;
}

Result<Margins> ParsePad(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0}));
  const size_t rank = op.input(0).rank();
  NND_ASSIGN(Margins margins, ReadMargins(op, 1, 0, rank));
  NND_ASSIGN(margins.mode, ParseMode(op));
  if (margins.mode == PadMode::kConstant) return margins;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t widest = std::max(margins.before[axis], margins.after[axis]);
    const int64_t kept = margins.kept(axis);
    const int64_t mirrored = margins.mode == PadMode::kReflect ? kept - 1 : kept;
    if (widest > 0 && (op.type() == kMirrorPad ? widest > mirrored : kept == 0)) {
      return BadData("input 1 holds {}, too wide for axis {} of size {}", widest, axis, kept);
    }
  }
  return margins;
}

std::span<const OpSpec> PadOps() { return kPadOps; }

}  // namespace nnd
