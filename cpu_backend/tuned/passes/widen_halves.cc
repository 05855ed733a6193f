#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/base/half.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

using enum OperandType;

/// The float32 tensor that stands for each float16 one.
using Twins = std::unordered_map<TensorId, TensorId>;

class Widener {
 public:
  Widener(Rewriter& rewriter, Twins& wide) : rewriter_(rewriter), wide_(wide) {}

  Result<bool> Visit(Node& node) {
    Network& network = rewriter_.network();
    const auto is_half = [&](TensorId id) { return network[id].type == kTensorFloat16; };
    const auto is_late_scalar = [&](TensorId id) {
      return network[id].type == kFloat16 && !network.constant(id) && !network.omitted(id);
    };
    // A cast to float16 is meant to round.
    if (!node.plain() || !(HasLowering(node.type) || HasKernelFor(node.type)) ||
        (node.type == OpType::kCast && is_half(node.outputs[0])) ||
        std::ranges::any_of(node.inputs, is_late_scalar) || IsLookup(node)) {
      return false;
    }
    for (TensorId& input : node.inputs) {
      if (!is_half(input) && network[input].type != kFloat16) continue;
      NND_ASSIGN(input, Widened(node, input));
    }
    const std::vector<TensorId> outputs = node.outputs;
    for (TensorId& output : node.outputs) {
      if (!is_half(output)) continue;
      const TensorId wide = network.Add({});
      network.tensors[wide].set_dims(network.dims(output));
      wide_[std::exchange(output, wide)] = wide;
    }
    rewriter_.Emit(node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != node.outputs[i]) EmitCast(node, node.outputs[i], outputs[i]);
    }
    return true;
  }

 private:
  /// A table of embeddings is better widened after the lookup.
  bool IsLookup(const Node& node) const {
    return (node.type == OpType::kGather || node.type == OpType::kTake) &&
           !wide_.contains(node.inputs[0]);
  }

  void EmitCast(const Node& origin, TensorId from, TensorId to) {
    rewriter_.Emit({{OpType::kCast, {from}, {to}}, origin.origin});
  }

  Result<TensorId> Widened(const Node& reader, TensorId half) {
    if (const auto found = wide_.find(half); found != wide_.end()) return found->second;
    Network& network = rewriter_.network();
    const bool varies = !network.constant(half) && !network.omitted(half);
    Operand wide{.type = network[half].type == kFloat16 ? kFloat32 : kTensorFloat32,
                 .shape = network[half].shape,
                 .lifetime = varies ? Lifetime::kTemporary : network[half].lifetime};
    if (network.constant(half)) {
      const std::span<const Half> values = network[half].value.as<Half>();
      NND_ASSIGN(const NewConstant floats,
                 NewConstant::Allocate(values.size() * sizeof(float), rewriter_.target().account));
      std::ranges::transform(values, floats.as<float>(), [](Half x) { return float{x}; });
      wide.value = floats.bytes;
    }
    const TensorId result = wide_[half] = network.Add(std::move(wide));
    network.tensors[result].open_dims = network[half].open_dims;
    if (varies) EmitCast(reader, half, result);
    return result;
  }

  Rewriter& rewriter_;
  Twins& wide_;
};

}  // namespace

Status WidenHalves(Network& network, const Target& target) {
  Twins wide;
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) {
    return Widener(rewriter, wide).Visit(node);
  });
}

}  // namespace nnd::tuned
