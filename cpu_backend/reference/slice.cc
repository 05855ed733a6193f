#include "cpu_backend/reference/elements.h"

namespace nnd {
namespace {

using enum OpType;

Status Slice(const KernelContext& op) {
  NND_ASSIGN(const View view, ParseSlice(op));
  CopyView(view, op.input(0).data, op.output(0));
  return {};
}

constexpr Kernel kSliceKernels[] = {
    {kSlice, Slice}, {kStridedSlice, Slice}, {kSliceAxes, Slice}, {kReverse, Slice}};

}  // namespace

std::span<const Kernel> SliceKernels() { return kSliceKernels; }

}  // namespace nnd
