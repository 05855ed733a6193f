#include <algorithm>

#include "core/ops/lanes.h"
#include "cpu_backend/reference/elements.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

Status Fill(const KernelContext& op) {
  NND_ASSIGN(const int64_t bits, ReadElement(op, 1));
  FillElements(op.output(0), 0, op.output(0).elements(), bits);
  return {};
}

Status CountUp(const KernelContext& op) {
  const Tensor& output = op.output(0);
  return VisitWide(output.type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* const start, WideInput<T>(op, 0));
    NND_ASSIGN(const T* const delta, WideInput<T>(op, 2));
    NND_ASSIGN(T* const values, WideStorage<T>(op, output));
    ForPaced(output.elements(),
             [&](int64_t i) { values[i] = WideAdd(*start, WideMul(static_cast<T>(i), *delta)); });
    StoreWide(values, output);
    return {};
  });
}

Status OneHot(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const int64_t* const indices, WideInput<int64_t>(op, 0));
  NND_ASSIGN(const int64_t on, ReadElement(op, 2));
  NND_ASSIGN(const int64_t off, ReadElement(op, 3));
  NND_ASSIGN(const size_t axis, op.Axis(4, output.rank()));
  NND_ASSIGN(const bool wraps, op.Bool(5));
  const Lanes lanes = Lanes::Along(output.shape, axis);
  FillElements(output, 0, output.elements(), off);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    Pace(1);
    const int64_t index = indices[lane] + (wraps && indices[lane] < 0 ? lanes.size : 0);
    if (index < 0 || index >= lanes.size) continue;
    FillElements(output, lanes.offset(lane) + index * lanes.inner, 1, on);
  }
  return {};
}

Status Triangle(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const int64_t shift, op.Int(1));
  NND_ASSIGN(const bool upper, op.Bool(2));
  const int64_t height = output.shape[output.rank() - 2];
  const int64_t width = output.shape.back();
  CopyPaced(op.input(0).data, output.size_bytes(), output.data);
  for (int64_t row = 0, rows = output.elements() / width; row < rows; ++row) {
    Pace(1);
    const int64_t diagonal = row % height + std::clamp(shift, -height, width);
    const int64_t first = upper ? 0 : std::clamp<int64_t>(diagonal + 1, 0, width);
    const int64_t end = upper ? std::clamp<int64_t>(diagonal, 0, width) : width;
    FillElements(output, row * width + first, end - first, output.zero_point());
  }
  return {};
}

constexpr Kernel kPatternKernels[] = {
    {kFill, Fill}, {kRange, CountUp}, {kOneHot, OneHot}, {kTriangle, Triangle}};

}  // namespace

std::span<const Kernel> PatternKernels() { return kPatternKernels; }

}  // namespace nnd
