#include "cpu_backend/reference/elements.h"

#include <algorithm>

#include "core/ops/activation.h"
#include "core/ops/lanes.h"
#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

/// Which of `size` elements shows at position `at`, which lies outside them.
int64_t SourceOfMargin(PadMode mode, int64_t at, int64_t size) {
  if (mode == PadMode::kEdge || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period =
      mode == PadMode::kWrap ? size : (mode == PadMode::kReflect ? 2 * size - 2 : 2 * size);
  const int64_t phase = (at % period + period) % period;
  if (phase < size) return phase;
  return mode == PadMode::kReflect ? period - phase : period - 1 - phase;
}

/// Fills the margins of one axis from what lies between them.
void ExtendAxis(const Margins& margins, size_t axis, const Tensor& target) {
  const Lanes lanes = Lanes::Along(target.shape, axis);
  const int64_t first = std::max<int64_t>(margins.before[axis], 0);
  const int64_t kept = margins.kept(axis);
  const int64_t run_bytes = lanes.inner * static_cast<int64_t>(ElementBytes(target.type()));
  for (int64_t outer = 0; outer < lanes.outer; ++outer) {
    Pace(1);
    std::byte* const inside = target.data + (outer * lanes.size + first) * run_bytes;
    const auto extend = [&](int64_t at) {
      CopyPaced(inside + SourceOfMargin(margins.mode, at, kept) * run_bytes, run_bytes,
                inside + at * run_bytes);
    };
    for (int64_t at = -first; at < 0; ++at) extend(at);
    for (int64_t at = kept; at < lanes.size - first; ++at) extend(at);
  }
}

}  // namespace

void CopyView(const View& view, const std::byte* source, const Tensor& target) {
  LoopNest nest({0, view.offset});
  int64_t within = target.elements();
  for (const View::Axis& axis : view.axes) {
    for (const View::Loop& loop : axis) {
      within /= loop.count;
      nest.AddLoop(loop.count, {within, loop.stride});
    }
  }
  CopyAlong(nest, ElementBytes(target.type()), target.data, source);
}

Result<int64_t> ReadElement(const OpContext& op, size_t index) {
  const Tensor& value = op.input(index);
  if (value.type() == OperandType::kInt32) {
    const Range<int64_t> range = StoredRange(op.output(0).type());
    return op.IntInRange(index, range.min, range.max);
  }
  if (value.elements() != 1) {
    return BadData("input {} has shape {}, expected one element", index, ToString(value.shape));
  }
  return VisitElementSize(ElementBytes(value.type()),
                          [&]<typename T>() { return static_cast<int64_t>(*value.as<T>()); });
}

void FillElements(const Tensor& target, int64_t first, int64_t count, int64_t bits) {
  VisitElementSize(ElementBytes(target.type()), [&]<typename T>() {
    FillPaced(target.as<T>() + first, count, static_cast<T>(bits));
  });
}

void CopyPadded(const Tensor& source, const Margins& margins, int64_t bits, const Tensor& target) {
  if (margins.mode == PadMode::kConstant) FillElements(target, 0, target.elements(), bits);
  const AxisStrides to = DenseStrides(target.shape);
  const AxisStrides from = DenseStrides(source.shape);
  LoopNest::Offsets start{};
  for (size_t axis = 0; axis < source.rank(); ++axis) {
    start[0] += std::max<int64_t>(margins.before[axis], 0) * to[axis];
    start[1] += std::max<int64_t>(-margins.before[axis], 0) * from[axis];
  }
  LoopNest nest(start);
  for (size_t axis = 0; axis < source.rank(); ++axis) {
    nest.AddLoop(margins.kept(axis), {to[axis], from[axis]});
  }
  CopyAlong(nest, ElementBytes(source.type()), target.data, source.data);
  if (margins.mode == PadMode::kConstant) return;
  // Corners get their final values from the last axis that has them in its margins.
  for (size_t axis = 0; axis < source.rank(); ++axis) ExtendAxis(margins, axis, target);
}

}  // namespace nnd
