#include "core/ops/attention.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

/// The room that is asked for changes at each token, but a past with room to spare does not. Asking
/// for the room that results lets successive shapes share the kernel.
Result<bool> LowerAttention(const Site& site) {
  if (site.node.outputs.size() == 1 || site.input(AttentionParams::kRoom).open_elements.empty())
    return false;
  Node node = site.node;
  const Size room = site.output(1).dims()[2];
  node.inputs[AttentionParams::kRoom] =
      site.network.Add({.type = OperandType::kTensorInt32, .shape = {1}});
  site.network.tensors.back().set_elements({&room, 1});
  site.rewriter.Emit(std::move(node));
  return true;
}

constexpr Lowering kAttentionLowerings[] = {{OpType::kAttention, LowerAttention}};

}  // namespace

std::span<const Lowering> AttentionLowerings() { return kAttentionLowerings; }

}  // namespace nnd::tuned
