#include "cpu_backend/tuned/passes/passes.h"

#include <algorithm>

#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

struct Stage {
  Status (*run)(Network&, const Target&);
  std::optional<Pass> pass;
};

constexpr Stage kStages[] = {
    {WidenHalves, Pass::kWidenHalves},
    {Lower},
    {PropagateLayout, Pass::kPropagateLayout},
    {Flatten},
    {ComposeMovement, Pass::kComposeMovement},
    {FuseIntoConvolutions, Pass::kFuseIntoConvolutions},
    {FuseQuantization, Pass::kFuseQuantization},
    // Again, for the convolutions and sums that have just become integer ones.
    {FuseIntoConvolutions, Pass::kFuseIntoConvolutions},
    {FuseChains, Pass::kFuseChains},
    {FuseAttention, Pass::kFuseAttention},
    {JoinConvolutions, Pass::kJoinConvolutions},
};

const Lowering* FindLowering(OpType type) {
  for (const auto family : {ConvolutionLowerings, ImageLowerings, ElementwiseLowerings,
                            RowLowerings, MovementLowerings, RecurrentLowerings}) {
    const std::span<const Lowering> lowerings = family();
    const auto found = std::ranges::find(lowerings, type, &Lowering::type);
    if (found != lowerings.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

Status RunPasses(Network& network, const Target& target) {
  for (const Stage& stage : kStages) {
    if (!stage.pass || target.passes.contains(*stage.pass)) NND_TRY(stage.run(network, target));
  }
  return {};
}

Status Lower(Network& network, const Target& target) {
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) -> Result<bool> {
    const Lowering* lowering = node.plain() ? FindLowering(node.type) : nullptr;
    if (lowering == nullptr) return false;
    return lowering->lower({rewriter, network, node, *NodeOperation(network, node)});
  });
}

bool HasLowering(OpType type) { return FindLowering(type) != nullptr; }

}  // namespace nnd::tuned
