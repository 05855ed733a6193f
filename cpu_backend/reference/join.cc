#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// The whole and its parts are matrices with one row for each position in the axes before `axis`.
/// Each part is a band of the whole's columns.
class Bands {
 public:
  Bands(const Tensor& whole, size_t axis)
      : rows_(whole.shape.elements(0, axis)), width_(whole.elements() / rows_) {}

  /// Walks the next part as tensor `part_tensor`, 0 or 1, and its band as the other.
  LoopNest Next(const Tensor& part, size_t part_tensor) {
    const int64_t columns = part.elements() / rows_;
    LoopNest::Offsets start{column_, column_};
    LoopNest::Offsets row_steps{width_, width_};
    start[part_tensor] = 0;
    row_steps[part_tensor] = columns;
    column_ += columns;
    LoopNest nest(start);
    nest.AddLoop(rows_, row_steps);
    nest.AddLoop(columns, {1, 1});
    return nest;
  }

 private:
  int64_t rows_;
  int64_t width_;
  int64_t column_ = 0;
};

Status Join(const KernelContext& op) {
  const Tensor& whole = op.output(0);
  const size_t axis_input = op.type() == kPack ? 0 : op.inputs().size() - 1;
  NND_ASSIGN(const size_t axis, op.Axis(axis_input, whole.rank()));
  Bands bands(whole, axis);
  for (size_t index = 0; index < op.inputs().size(); ++index) {
    if (index == axis_input) continue;
    NND_ASSIGN(const std::byte* const part, RescaledInput(op, index));
    CopyAlong(bands.Next(op.input(index), 1), ElementBytes(whole.type()), whole.data, part);
  }
  return {};
}

Status Split(const KernelContext& op) {
  const Tensor& whole = op.input(0);
  NND_ASSIGN(const size_t axis, op.Axis(1, whole.rank()));
  Bands bands(whole, axis);
  for (const Tensor& part : op.outputs()) {
    CopyAlong(bands.Next(part, 0), ElementBytes(whole.type()), part.data, whole.data);
  }
  return {};
}

constexpr Kernel kJoinKernels[] = {
    {kConcatenation, Join}, {kPack, Join}, {kSplit, Split}, {kSplitSizes, Split}};

}  // namespace

std::span<const Kernel> JoinKernels() { return kJoinKernels; }

}  // namespace nnd
