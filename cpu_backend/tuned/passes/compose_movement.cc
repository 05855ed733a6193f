#include <algorithm>
#include <numeric>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Bounds the time that the pass takes, and keeps the numbers within an int32.
constexpr int64_t kMaxNumberedElements = int64_t{1} << 27;

double CopyNs(const Rearrangement& rearrangement, size_t element_bytes, const Target& target) {
  constexpr double kKernelNs = 20;
  if (rearrangement.is_view()) return 0;
  double total_ns = kKernelNs;
  for (const Region& region : rearrangement.regions) {
    const PlannedRegion planned(region, element_bytes, VectorKernelsFor(target.isa));
    total_ns += planned.item_ns * static_cast<double>(planned.items);
  }
  return total_ns;
}

/// Moves the numbers of elements through each run of rearrangements, and describes what arrives at
/// its end.
class Composer {
 public:
  Composer(const Network& network, const Target& target)
      : network_(network), target_(target), tensors_(network.tensors.size()) {
    for (const Node& node : network.nodes) {
      for (const TensorId input : node.inputs) {
        ++tensors_[input].readers_left;
        if (node.as<Rearrangement>() == nullptr) tensors_[input].needed = true;
      }
    }
    for (const TensorId output : network.outputs) tensors_[output].needed = true;
  }

  Status Visit(const Rewriter& rewriter, Node& node) {
    const std::vector<TensorId> inputs = node.inputs;
    if (node.as<Rearrangement>() != nullptr) NND_TRY(Compose(rewriter, node));
    for (const TensorId input : inputs) {
      if (--tensors_[input].readers_left == 0) tensors_[input].numbers = {};
    }
    return {};
  }

 private:
  struct Provenance {
    bool needed = false;  // By something other than a rearrangement.
    uint32_t readers_left = 0;
    // Of a tensor that may go: where each element comes from, and each reader's share of the time
    // that making it takes.
    Bytes numbers;
    double share_ns = 0;
    std::optional<int32_t> first_number;  // Of one that stays.
  };

  Status Compose(const Rewriter& rewriter, Node& node) {
    Provenance& output = tensors_[node.outputs[0]];
    const auto numbered = [&](TensorId input) { return tensors_[input].numbers.size() > 0; };
    if ((output.needed && std::ranges::none_of(node.inputs, numbered)) || !Afford(node)) return {};

    const size_t element_bytes = ElementBytes(network_[node.outputs[0]].type);
    double separate_ns = CopyNs(*node.as<Rearrangement>(), element_bytes, target_);
    std::vector<Bytes> inputs;
    for (const TensorId input : node.inputs) {
      NND_ASSIGN(inputs.emplace_back(), NumbersOf(input));
      separate_ns += tensors_[input].share_ns;
    }
    NND_ASSIGN(const Bytes numbers,
               Rearranged(*node.as<Rearrangement>(), inputs, sizeof(int32_t), target_));
    if (!output.needed) {
      output.numbers = numbers;
      output.share_ns = separate_ns / rewriter.readers(node.outputs[0]);
      return {};
    }
    std::optional<Rearrangement> composed = numbering_.Describe(numbers.as<int32_t>());
    if (composed && CopyNs(*composed, element_bytes, target_) <= separate_ns) {
      node.inputs = composed->TakeInputs(sources_);
      node.detail = *std::move(composed);
    }
    return {};
  }

  bool Afford(Node& node) {
    if (IsOpen(network_, node)) return false;
    int64_t largest = network_.elements(node.outputs[0]).Fix();
    int64_t total = largest + std::ssize(sources_);
    for (const TensorId input : node.inputs) {
      largest = std::max(largest, network_.elements(input).Fix());
      if (largest > kMaxComposedElements) return false;
      total += network_.elements(input).Fix();
    }
    if (total > elements_left_) return false;
    elements_left_ -= total;
    return true;
  }

  Result<Bytes> NumbersOf(TensorId tensor) {
    Provenance& known = tensors_[tensor];
    if (known.numbers.size() > 0) return known.numbers;
    const int64_t count = network_.elements(tensor).Fix();
    if (!known.first_number) {
      known.first_number = numbering_.Add(count);
      sources_.push_back(tensor);
    }
    NND_ASSIGN(const NewConstant numbers,
               NewConstant::Allocate(count * sizeof(int32_t), target_.account));
    std::iota(numbers.as<int32_t>(), numbers.as<int32_t>() + count, *known.first_number);
    return numbers.bytes;
  }

  const Network& network_;
  const Target& target_;
  std::vector<Provenance> tensors_;
  ElementNumbering numbering_;
  std::vector<TensorId> sources_;
  int64_t elements_left_ = kMaxNumberedElements;
};

}  // namespace

Status ComposeMovement(Network& network, const Target& target) {
  Composer composer(network, target);
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) -> Result<bool> {
    NND_TRY(composer.Visit(rewriter, node));
    // Movements may have cancelled.
    SkipReshapes(rewriter, node);
    return false;
  });
}

}  // namespace nnd::tuned
