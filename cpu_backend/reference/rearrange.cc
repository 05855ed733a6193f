#include "cpu_backend/reference/elements.h"

namespace nnd {
namespace {

using enum OpType;

Status Rearrange(const KernelContext& op) {
  Tensor source = op.input(0);
  if (op.type() == kSpaceToBatchNd) {
    NND_ASSIGN(const Margins margins, ParseBlockMargins(op));
    source.shape = margins.padded;
    NND_ASSIGN(source.data, op.host().AllocateScratch(source.size_bytes()));
    CopyPadded(op.input(0), margins, source.zero_point(), source);
  }
  NND_ASSIGN(const View view, ParseRearrangement(op));
  CopyView(view, source.data, op.output(0));
  return {};
}

constexpr Kernel kRearrangeKernels[] = {
    {kTranspose, Rearrange},      {kTile, Rearrange},           {kBroadcastTo, Rearrange},
    {kChannelShuffle, Rearrange}, {kSpaceToDepth, Rearrange},   {kDepthToSpace, Rearrange},
    {kSpaceToBatchNd, Rearrange}, {kBatchToSpaceNd, Rearrange},
};

}  // namespace

std::span<const Kernel> RearrangeKernels() { return kRearrangeKernels; }

}  // namespace nnd
