#include "cpu_backend/tuned/passes/passes.h"

#include <algorithm>

#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

struct PassEntry {
  Status (*run)(Network&, const Target&);
  std::optional<Pass> pass;
};

constexpr PassEntry kPasses[] = {
    {WidenHalves, Pass::kWidenHalves},
    {Lower},
    {SimplifyProducts, Pass::kSimplifyProducts},
    {PropagateLayout, Pass::kPropagateLayout},
    {Flatten},
    {ComposeMovement, Pass::kComposeMovement},
    {FuseIntoConvolutions, Pass::kFuseIntoConvolutions},
    {FuseQuantization, Pass::kFuseQuantization},
    {Tabulate, Pass::kTabulate},
    {FindActivations, Pass::kFindActivations},
    // Again, for what those three have made.
    {FuseIntoConvolutions, Pass::kFuseIntoConvolutions},
    {FuseChains, Pass::kFuseChains},
    {FuseAttention, Pass::kFuseAttention},
    {JoinConvolutions, Pass::kJoinConvolutions},
};

const Lowering* FindIn(std::span<const Lowering> lowerings, OpType type) {
  const auto found = std::ranges::find(lowerings, type, &Lowering::type);
  return found != lowerings.end() ? &*found : nullptr;
}

const Lowering* FindLowering(OpType type) {
  for (const auto family :
       {ConvolutionLowerings, ImageLowerings, ElementwiseLowerings, RowLowerings, MovementLowerings,
        RecurrentLowerings, AttentionLowerings}) {
    if (const Lowering* lowering = FindIn(family(), type)) return lowering;
  }
  return nullptr;
}

}  // namespace

Status RunPasses(Network& network, const Target& target) {
  for (const PassEntry& entry : kPasses) {
    if (!entry.pass || target.passes.contains(*entry.pass)) NND_TRY(entry.run(network, target));
  }
  return {};
}

Status Lower(Network& network, const Target& target) {
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) -> Result<bool> {
    if (!node.plain()) return false;
    const Lowering* lowering = HasFloat64(network, node) ? FindIn(MovementLowerings(), node.type)
                                                         : FindLowering(node.type);
    if (lowering == nullptr) return false;
    return lowering->lower({rewriter, network, node, *NodeOperation(network, node)});
  });
}

bool HasLowering(OpType type) { return FindLowering(type) != nullptr; }

}  // namespace nnd::tuned
