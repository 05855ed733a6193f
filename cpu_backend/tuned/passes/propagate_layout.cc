#include <algorithm>
#include <numeric>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// The axes of a tensor, outermost in memory first.
using Order = std::vector<size_t>;

Region RegionOf(const Network& network, const Node& transposition) {
  const Dims shape = network.dims(transposition.outputs[0]);
  return BoxRegion(shape, transposition.as<Transposition>()->strides, DenseStrides(shape));
}

/// Turns `strides`, which step through the output of `inner`, into steps through its input. That
/// fails if an axis of `shape` straddles two of its loops.
std::optional<AxisSizes> Compose(const Region& inner, const Dims& shape, AxisSizes strides) {
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const Size stride = std::max<Size>(strides[axis], 1);
    const auto loop = std::ranges::find_if(inner.loops, [&](const Loop& candidate) {
      return AlwaysDivides(candidate.to_stride, stride) &&
             AlwaysDivides(stride * shape[axis], candidate.to_stride * candidate.size);
    });
    if (loop != inner.loops.end()) {
      strides[axis] = stride / loop->to_stride * loop->from_stride;
    } else if (shape[axis] != 1) {
      return std::nullopt;
    }
  }
  return strides;
}

bool WorksInAnyOrder(const Node& node) {
  if (const Chain* chain = node.as<Chain>()) return chain->columns == 0;
  return node.as<Slicing>() || node.as<Padding>() || node.as<Concatenation>() ||
         node.as<Reduction>() || node.as<Rearrangement>();
}

/// The tensors that some later form reads in the order in which they are, such as the residuals of
/// a transformer.
std::vector<bool> FindReadInOrder(const Network& network) {
  std::vector<bool> read(network.tensors.size());
  for (auto node = network.nodes.rbegin(); node != network.nodes.rend(); ++node) {
    const bool transposes = node->as<Transposition>() != nullptr;
    if (transposes && !RegionOf(network, *node).contiguous()) continue;
    if ((transposes || WorksInAnyOrder(*node)) && !read[node->outputs[0]]) continue;
    for (const TensorId input : node->inputs) read[input] = true;
  }
  return read;
}

/// Nodes are rewritten to work on what lies behind a transposition, and are followed by one.
class LayoutRewriter {
 public:
  LayoutRewriter(Rewriter& rewriter, Node& node, const std::vector<bool>& read_in_order)
      : rewriter_(rewriter),
        network_(rewriter.network()),
        node_(node),
        read_in_order_(read_in_order) {}

  bool Rewrite() {
    if (const auto* transposition = node_.as<Transposition>()) {
      EmitTransposition(node_.inputs[0], transposition->strides, node_.outputs[0]);
      return true;
    }
    const std::optional<Order> order = ChooseOrder();
    if (!order) return false;
    if (node_.as<Reduction>() != nullptr) return MoveReduction(*order);
    if (node_.as<Rearrangement>() != nullptr) return MoveRearrangement(*order);

    for (TensorId& input : node_.inputs) input = Store(input, *order);
    if (auto* slicing = node_.as<Slicing>()) {
      *slicing = {Permuted(slicing->first, *order), Permuted(slicing->steps, *order)};
    }
    if (auto* padding = node_.as<Padding>()) padding->before = Permuted(padding->before, *order);
    if (auto* joining = node_.as<Concatenation>()) joining->axis = Inverse(*order)[joining->axis];
    const TensorId output = node_.outputs[0];
    EmitStored(*order, network_.dims(output), output);
    return true;
  }

 private:
  /// The order in which `tensor` was stored before it was transposed, if it was.
  std::optional<Order> FormerOrder(TensorId tensor) const {
    const Node* producer = rewriter_.producer<Transposition>(tensor);
    if (producer == nullptr || RegionOf(network_, *producer).contiguous()) return std::nullopt;
    const AxisSizes& strides = producer->as<Transposition>()->strides;
    const Dims shape = network_.dims(tensor);
    Order order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t axis) {
      return std::pair(strides[axis].sample(), shape[axis].sample());
    });
    return order;
  }

  /// The order to work in, unless that would add transpositions.
  std::optional<Order> ChooseOrder() const {
    if (!WorksInAnyOrder(node_)) return std::nullopt;
    const size_t rank = network_.rank(node_.as<Reduction>() ? node_.inputs[0] : node_.outputs[0]);
    std::optional<Order> order;
    int64_t gain = 0;
    for (const TensorId input : node_.inputs) {
      if (network_.constant(input)) continue;
      const std::optional<Order> former = FormerOrder(input);
      if (!order && former && former->size() == rank) order = former;
      gain += (former ? 1 : -1) * network_.elements(input).sample();
    }
    return gain > 0 || (gain == 0 && !read_in_order_[node_.outputs[0]]) ? order : std::nullopt;
  }

  void EmitTransposition(TensorId input, AxisSizes strides, TensorId output) {
    if (const Node* inner = rewriter_.producer<Transposition>(input)) {
      if (auto composed = Compose(RegionOf(network_, *inner), network_.dims(output), strides)) {
        input = inner->inputs[0];
        strides = *composed;
      }
    }
    if (!MoveAboveChain(input, strides, output)) {
      rewriter_.Emit(node_, Transposition{strides}, {input}, output);
    }
  }

  /// Swaps a transposition with a unary chain that separates it from other data movement.
  bool MoveAboveChain(TensorId input, const AxisSizes& strides, TensorId output) {
    const Node* producer = rewriter_.private_producer<Chain>(input);
    const Dims shape = network_.dims(output);
    if (producer == nullptr || producer->inputs.size() != 1 ||
        producer->as<Chain>()->columns != 0 || !network_.SameEncoding(input, output) ||
        BoxRegion(shape, strides, DenseStrides(shape)).contiguous()) {
      return false;
    }
    Node chain = *producer;
    const TensorId source = chain.inputs[0];
    if (!rewriter_.producer<Transposition>(source) && !rewriter_.producer<Slicing>(source) &&
        !rewriter_.producer<Rearrangement>(source)) {
      return false;
    }
    chain.inputs[0] =
        rewriter_.Emit(node_, Transposition{strides}, {source}, network_.AddLike(source, shape));
    chain.outputs[0] = output;
    rewriter_.Emit(std::move(chain));
    return true;
  }

  /// `tensor`, given leading axes up to the rank of `order`, and stored in that order.
  TensorId Store(TensorId tensor, const Order& order) {
    if (network_.elements(tensor) == 1 && network_.rank(tensor) == 0) return tensor;
    Dims shape;
    while (shape.rank() + network_.rank(tensor) < order.size()) shape.Append(1);
    for (const Size size : network_.dims(tensor)) shape.Append(size);
    const TensorId stored = network_.AddLike(tensor, Permuted(shape, order));
    EmitTransposition(tensor, Permuted(DenseStrides(shape), order), stored);
    return stored;
  }

  /// Emits the node, which now gives a tensor of `shape` stored in `order`, and restores `output`.
  void EmitStored(const Order& order, const Dims& shape, TensorId output) {
    const TensorId stored = node_.outputs[0] = network_.AddLike(output, Permuted(shape, order));
    rewriter_.Emit(node_);
    const TensorId restored =
        AlwaysEqual(shape, network_.dims(output)) ? output : network_.AddLike(output, shape);
    rewriter_.PermuteInto(node_, stored, Inverse(order), restored);
    if (restored != output)
      EmitTransposition(restored, DenseStrides(network_.dims(output)), output);
  }

  bool MoveReduction(const Order& order) {
    Reduction& reduction = *node_.as<Reduction>();
    Reduction moved = reduction;
    moved.dims = Permuted(reduction.dims, order);
    Dims kept = reduction.dims;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      moved.axes[axis] = reduction.axes[order[axis]];
      if (reduction.axes[axis]) kept[axis] = 1;
    }
    if (!moved.lanes()) return false;
    reduction = moved;
    node_.inputs[0] = Store(node_.inputs[0], order);
    EmitStored(order, kept, node_.outputs[0]);
    return true;
  }

  /// Follows the node with a transposition and its inverse. ComposeMovement joins the first to the
  /// node and to the transposition before it.
  bool MoveRearrangement(const Order& order) {
    const TensorId output = node_.outputs[0];
    if (!rewriter_.target().passes.contains(Pass::kComposeMovement) || IsOpen(network_, node_) ||
        network_.elements(output) > kMaxComposedElements) {
      return false;
    }
    const TensorId moved = node_.outputs[0] = network_.AddLike(output, network_.dims(output));
    rewriter_.Emit(node_);
    rewriter_.PermuteInto(node_, rewriter_.Permute(node_, moved, order), Inverse(order), output);
    return true;
  }

  Rewriter& rewriter_;
  Network& network_;
  Node& node_;
  const std::vector<bool>& read_in_order_;
};

}  // namespace

Status PropagateLayout(Network& network, const Target& target) {
  const std::vector<bool> read_in_order = FindReadInOrder(network);
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) {
    return LayoutRewriter(rewriter, node, read_in_order).Rewrite();
  });
}

}  // namespace nnd::tuned
