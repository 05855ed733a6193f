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

TensorId Rewriter::Reshape(const Node& origin, TensorId input, const Shape& shape) {
  if (network_.shape(input) == shape) return input;
  const TensorId output = network_.AddLike(input, shape);
  ReshapeInto(origin, input, output);
  return output;
}

TensorId Rewriter::Permute(const Node& origin, TensorId input, std::span<const size_t> order) {
  const TensorId output = network_.AddLike(input, Permuted(network_.shape(input), order));
  PermuteInto(origin, input, order, output);
  return output;
}

void Rewriter::ReshapeInto(const Node& origin, TensorId input, TensorId output) {
  Emit(origin, Transposition{DenseStrides(network_.shape(output))}, {input}, output);
}

void Rewriter::PermuteInto(const Node& origin, TensorId input, std::span<const size_t> order,
                           TensorId output) {
  Emit(origin, Transposition{Permuted(DenseStrides(network_.shape(input)), order)}, {input},
       output);
}

void Rewriter::Replace(TensorId tensor, TensorId replacement) {
  replacements_[tensor] = replacement;
  if (replacement < readers_.size()) readers_[replacement] += readers_[tensor];
}

TensorId Rewriter::Resolve(TensorId tensor) const {
  return tensor < replacements_.size() ? replacements_[tensor] : tensor;
}

AxisStrides Permuted(const AxisStrides& values, std::span<const size_t> order) {
  AxisStrides permuted{};
  for (size_t axis = 0; axis < order.size(); ++axis) permuted[axis] = values[order[axis]];
  return permuted;
}

Shape Permuted(const Shape& values, std::span<const size_t> order) {
  Shape permuted;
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
  for (const Region& region : rearrangement.regions) elements += region.elements();
  NND_ASSIGN(const NewConstant result,
             NewConstant::Allocate(elements * element_bytes, target.account));
  for (const Region& region : rearrangement.regions) {
    PlannedRegion(region, element_bytes, VectorKernelsFor(target.isa))
        .Copy(inputs[region.input].data(), result.as<std::byte>());
  }
  return result.bytes;
}

}  // namespace nnd::tuned
