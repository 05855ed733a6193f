#include <algorithm>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

Status CopyInput(const KernelContext& op) {
  CopyPaced(op.input(0).data, op.input(0).size_bytes(), op.output(0).data);
  return {};
}

Status ReportRank(const KernelContext& op) {
  *op.output(0).as<int32_t>() = static_cast<int32_t>(op.input(0).rank());
  return {};
}

Status ReportShape(const KernelContext& op) {
  StoreWide(op.input(0).shape.begin(), op.output(0));
  return {};
}

constexpr Kernel kReshapeKernels[] = {
    {kReshape, CopyInput},     {kReshapeInherit, CopyInput}, {kSqueeze, CopyInput},
    {kSqueezeAxes, CopyInput}, {kExpandDims, CopyInput},     {kUnsqueeze, CopyInput},
    {kRank, ReportRank},       {kShape, ReportShape},
};

}  // namespace

std::span<const Kernel> ReshapeKernels() { return kReshapeKernels; }

}  // namespace nnd
