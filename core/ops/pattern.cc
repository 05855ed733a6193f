// Operations whose elements follow from their positions.
//
// Beyond NNAPI, the value of FILL may be a tensor of one element, and there are:
//   RANGE(start, limit, delta)   start, start + delta, and so on, stopping short of `limit`. Each
//                                input has one element. Their type is that in which they are
//                                counted.
//   ONE_HOT(indices, depth, on, off, INT32 axis, BOOL wrap_negative)
//       Inserts an axis of size `depth` that is `on` at each index, and `off` elsewhere. An index
//       that is out of range turns nothing on. `on` and `off` are like the value of FILL.
//   TRIANGLE(x, k, BOOL upper)   Keeps what is on and above, or on and below, the diagonal of the
//                                last two axes that lies `k` to the right. The rest becomes 0.
#include <algorithm>
#include <cmath>

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

Result<FeatureLevel> ValidateFill(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2}, 1));
  NND_TRY(op.ExpectInput(0, kIndexTensors));
  NND_TRY(op.ExpectOutput(0, kUniformTensors));
  NND_TRY(ExpectElement(op, 1));
  return std::max(LevelOfForm(op, {kTensorInt32, 1}),
                  ExtendedIf(!IsScalar(op.input(1).type()) ||
                             !(kFloatTensors | kTensorInt32).contains(op.output(0).type())));
}

Status InferFill(const OpContext& op) {
  NND_ASSIGN(const Shape shape, ReadShape(op, 0));
  return op.SetOutputShape(0, shape);
}

Result<FeatureLevel> ValidateRange(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(ExpectInputRange(op, 1, 2, op.input(0).type()));
  NND_TRY(op.ExpectOutputLikeInput());
  return kExtended;
}

/// Not finite if `delta` is 0.
Result<double> CountRealSteps(const OpContext& op) {
  if (op.input(0).type() == kTensorFloat64) {
    NND_ASSIGN(const double start, op.Double(0));
    NND_ASSIGN(const double limit, op.Double(1));
    NND_ASSIGN(const double delta, op.Double(2));
    return std::ceil((limit - start) / delta);
  }
  NND_ASSIGN(const float start, op.Float(0));
  NND_ASSIGN(const float limit, op.Float(1));
  NND_ASSIGN(const float delta, op.Float(2));
  return std::ceil((limit - start) / delta);
}

Result<double> CountIntegerSteps(const OpContext& op) {
  NND_ASSIGN(int64_t start, op.Int(0));
  NND_ASSIGN(int64_t limit, op.Int(1));
  NND_ASSIGN(const int64_t delta, op.Int(2));
  if (delta == 0) return INFINITY;
  if (delta < 0) std::swap(start, limit);
  if (limit <= start) return 0;
  // Unsigned, because the distance may not fit in int64.
  const uint64_t distance = static_cast<uint64_t>(limit) - static_cast<uint64_t>(start);
  const uint64_t step = delta < 0 ? -static_cast<uint64_t>(delta) : delta;
  const uint64_t count = (distance - 1) / step + 1;
  return static_cast<double>(count);
}

Status InferRange(const OpContext& op) {
  NND_ASSIGN(const double count, kAnyFloatTensors.contains(op.input(0).type())
                                     ? CountRealSteps(op)
                                     : CountIntegerSteps(op));
  if (!std::isfinite(count) || count > kMaxDim) {
    return BadData("input 2 does not lead from input 0 to input 1 within {} steps", kMaxDim);
  }
  return op.SetOutputShape(0, Shape{static_cast<int64_t>(std::max(count, 0.0))});
}

Result<FeatureLevel> ValidateOneHot(const OpContext& op) {
  NND_TRY(op.ExpectCounts({6}, 1));
  NND_TRY(op.ExpectInputs({kIndexTensors, kOneInteger}));
  NND_TRY(op.ExpectInputs({kInt32, kBool}, 4));
  NND_TRY(op.ExpectOutput(0, kUniformTensors));
  NND_TRY(ExpectElement(op, 2));
  NND_TRY(ExpectElement(op, 3));
  return kExtended;
}

Status InferOneHot(const OpContext& op) {
  const Shape& indices = op.input(0).shape;
  NND_ASSIGN(const int64_t depth, op.IntInRange(1, 0, kMaxDim));
  NND_ASSIGN(const size_t axis, op.Axis(4, indices.rank() + 1));
  std::vector<int64_t> dims(indices.begin(), indices.end());
  dims.insert(dims.begin() + axis, depth);
  return op.SetOutputShape(0, dims);
}

Result<FeatureLevel> ValidateTriangle(const OpContext& op) {
  NND_TRY(ExpectMovement(op, {kOneInteger, kBool}));
  return kExtended;
}

Status InferTriangle(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 2, kMaxRank));
  return InferShapeOfInput(op);
}

constexpr OpSpec kPatternOps[] = {
    TensorOp(kFill, "FILL", k4, kUniformTensors, ValidateFill, InferFill),
    TensorOp(kRange, "RANGE", kExtended, kAnyFloatTensors | kIndexTensors, ValidateRange,
             InferRange),
    TensorOp(kOneHot, "ONE_HOT", kExtended, kUniformTensors, ValidateOneHot, InferOneHot),
    TensorOp(kTriangle, "TRIANGLE", kExtended, kUniformTensors, ValidateTriangle, InferTriangle),
};

}  // namespace

std::span<const OpSpec> PatternOps() { return kPatternOps; }

}  // namespace nnd
