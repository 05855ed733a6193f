#include "cpu_backend/tuned/passes/rewriter.h"

#include <numeric>

namespace nnd::tuned {

Status Rewriter::Run(Network& network, const Target& target, const Visit& visit) {
  Rewriter rewriter(network, target);
  for (Node& node : network.nodes) {
    NND_TRY(target.Checkpoint());
    for (TensorId& input : node.inputs) input = rewriter.Resolve(input);
    NND_ASSIGN(const bool replaced, visit(rewriter, node));
    if (!replaced) rewriter.Emit(std::move(node));
  }
  for (TensorId& output : network.outputs) output = rewriter.Resolve(output);
  network.nodes.assign(std::make_move_iterator(rewriter.emitted_.begin()),
                       std::make_move_iterator(rewriter.emitted_.end()));
  network.RemoveUnusedNodes();
  return {};
}

Rewriter::Rewriter(Network& network, const Target& target)
    : network_(network),
      target_(target),
      readers_(network.tensors.size()),
      replacements_(network.tensors.size()) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
  for (const Node& node : network.nodes) {
    for (const TensorId input : node.inputs) ++readers_[input];
  }
  for (const TensorId output : network.outputs) ++readers_[output];
}

void Rewriter::Emit(Node node) {
  Node& emitted = emitted_.emplace_back(std::move(node));
  producers_.resize(network_.tensors.size());
  for (const TensorId output : emitted.outputs) producers_[output] = &emitted;
}

TensorId Rewriter::Reshape(const Node& origin, TensorId input, const Dims& dims) {
  if (AlwaysEqual(network_.dims(input), dims)) return input;
  const TensorId output = network_.AddLike(input, dims);
  ReshapeInto(origin, input, output);
  return output;
}

TensorId Rewriter::Permute(const Node& origin, TensorId input, std::span<const size_t> order) {
  const TensorId output = network_.AddLike(input, Permuted(network_.dims(input), order));
  PermuteInto(origin, input, order, output);
  return output;
}

void Rewriter::ReshapeInto(const Node& origin, TensorId input, TensorId output) {
  Emit(origin, Transposition{DenseStrides(network_.dims(output))}, {input}, output);
}

void Rewriter::PermuteInto(const Node& origin, TensorId input, std::span<const size_t> order,
                           TensorId output) {
  Emit(origin, Transposition{Permuted(DenseStrides(network_.dims(input)), order)}, {input}, output);
}

void Rewriter::Replace(TensorId tensor, TensorId replacement) {
  replacements_[tensor] = replacement;
  if (replacement < readers_.size()) readers_[replacement] += readers_[tensor];
}

TensorId Rewriter::Resolve(TensorId tensor) const {
  return tensor < replacements_.size() ? replacements_[tensor] : tensor;
}

AxisSizes Permuted(const AxisSizes& values, std::span<const size_t> order) {
  AxisSizes permuted{};
  for (size_t axis = 0; axis < order.size(); ++axis) permuted[axis] = values[order[axis]];
  return permuted;
}

Dims Permuted(const Dims& values, std::span<const size_t> order) {
  Dims permuted;
  for (const size_t axis : order) permuted.Append(values[axis]);
  return permuted;
}

std::vector<size_t> Inverse(std::span<const size_t> order) {
  std::vector<size_t> inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Result<Bytes> Rearranged(const Rearrangement& rearrangement, std::span<const Bytes> inputs,
                         size_t element_bytes, const Target& target) {
  uint64_t elements = 0;
  for (const Region& region : rearrangement.regions) elements += region.elements().Fix();
  NND_ASSIGN(const NewConstant result,
             NewConstant::Allocate(elements * element_bytes, target.account));
  for (const Region& region : rearrangement.regions) {
    constexpr double kStretchNs = 500'000;
    const PlannedRegion planned(region, element_bytes, VectorKernelsFor(target.isa));
    const auto stretch = static_cast<int64_t>(kStretchNs / planned.item_ns) + 1;
    for (int64_t item = 0; item < planned.items; item += stretch) {
      NND_TRY(target.Checkpoint());
      planned.Copy(inputs[region.input].data(), result.as<std::byte>(), item,
                   std::min(item + stretch, planned.items));
    }
  }
  return result.bytes;
}

}  // namespace nnd::tuned
