// The loop that passes are written in.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "cpu_backend/tuned/ir/network.h"
#include "cpu_backend/tuned/options.h"

namespace nnd::tuned {

/// Rebuilds a network's list of nodes from front to back, and knows who writes and reads what.
class Rewriter {
 public:
  /// Emits whatever takes the node's place and returns true, or returns false to keep the node,
  /// which it may have changed.
  using Visit = std::function<Result<bool>(Rewriter&, Node&)>;

  /// Visits each node, with its inputs already replaced. Then drops the nodes left unused.
  static Status Run(Network& network, const Target& target, const Visit& visit);

  Network& network() const { return network_; }
  const Target& target() const { return target_; }

  void Emit(Node node);
  /// Emits a node of the compiler's own that stands for part of `origin`. Returns `output`.
  template <typename Detail>
  TensorId Emit(const Node& origin, Detail detail, std::vector<TensorId> inputs, TensorId output) {
    Emit({{origin.type, std::move(inputs), {output}}, origin.origin, std::move(detail)});
    return output;
  }
  /// Emits `input` with another shape, or with axis i taken from axis `order[i]`.
  TensorId Reshape(const Node& origin, TensorId input, const Dims& dims);
  TensorId Permute(const Node& origin, TensorId input, std::span<const size_t> order);
  /// The same into `output`. For a permutation, its shape must be the permuted one.
  void ReshapeInto(const Node& origin, TensorId input, TensorId output);
  void PermuteInto(const Node& origin, TensorId input, std::span<const size_t> order,
                   TensorId output);

  /// From now on, whoever reads `tensor` reads `replacement`.
  void Replace(TensorId tensor, TensorId replacement);

  /// The emitted node that writes `tensor`, or null. Valid until the pass ends.
  Node* producer(TensorId tensor) const {
    return tensor < producers_.size() ? producers_[tensor] : nullptr;
  }
  /// The same, if it has such a detail.
  template <typename Detail>
  Node* producer(TensorId tensor) const {
    Node* const node = producer(tensor);
    return node != nullptr && node->as<Detail>() != nullptr ? node : nullptr;
  }
  /// The same, if the visited node is all that reads `tensor`.
  template <typename Detail>
  Node* private_producer(TensorId tensor) const {
    return readers(tensor) == 1 ? producer<Detail>(tensor) : nullptr;
  }
  /// How often the tensor was an input or an output of the network before this pass, or more.
  uint32_t readers(TensorId tensor) const {
    return tensor < readers_.size() ? readers_[tensor] : 0;
  }

 private:
  Rewriter(Network& network, const Target& target);
  TensorId Resolve(TensorId tensor) const;

  Network& network_;
  const Target& target_;
  std::deque<Node> emitted_;
  std::vector<Node*> producers_;
  std::vector<uint32_t> readers_;
  std::vector<TensorId> replacements_;
};

/// Element i of the result is `values[order[i]]`.
Dims Permuted(const Dims& values, std::span<const size_t> order);
AxisSizes Permuted(const AxisSizes& values, std::span<const size_t> order);
/// The order that undoes `order`.
std::vector<size_t> Inverse(std::span<const size_t> order);

/// Runs `rearrangement` now, on constants.
Result<Bytes> Rearranged(const Rearrangement& rearrangement, std::span<const Bytes> inputs,
                         size_t element_bytes, const Target& target);

}  // namespace nnd::tuned
