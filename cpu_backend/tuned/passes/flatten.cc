#include <algorithm>
#include <numeric>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

Rearrangement PaddingRegions(const Padding& padding, const Dims& inner, const Dims& outer) {
  const AxisSizes strides = DenseStrides(outer);
  const AxisSizes repeat{};
  Rearrangement result;
  // Each axis in turn takes two slabs off the box, until the input is what remains.
  Dims box = outer;
  Size corner = 0;
  for (size_t axis = 0; axis < outer.rank(); ++axis) {
    const auto fill = [&](Size first, Size size) {
      if (size == 0) return;
      box[axis] = size;
      Region& slab = result.regions.emplace_back(BoxRegion(box, repeat, strides));
      slab.input = 1;
      slab.to = corner + first * strides[axis];
    };
    const Size end = padding.before[axis] + inner[axis];
    fill(0, padding.before[axis]);
    fill(end, outer[axis] - end);
    box[axis] = inner[axis];
    corner += padding.before[axis] * strides[axis];
  }
  result.regions.emplace_back(BoxRegion(inner, DenseStrides(inner), strides)).to = corner;
  return result;
}

Rearrangement ConcatenationRegions(const Network& network, const Node& node, size_t axis) {
  const AxisSizes strides = DenseStrides(network.dims(node.outputs[0]));
  Rearrangement result;
  Size to = 0;
  for (uint32_t index = 0; index < node.inputs.size(); ++index) {
    const Dims shape = network.dims(node.inputs[index]);
    Region& region = result.regions.emplace_back(BoxRegion(shape, DenseStrides(shape), strides));
    region.input = index;
    region.to = to;
    to += shape[axis] * strides[axis];
  }
  return result;
}

Region SlicingRegion(const Slicing& slicing, const Dims& from, const Dims& to) {
  AxisSizes strides = DenseStrides(from);
  Size first = 0;
  for (size_t axis = 0; axis < from.rank(); ++axis) {
    first += slicing.first[axis] * strides[axis];
    strides[axis] *= slicing.steps[axis];
  }
  Region region = BoxRegion(to, strides, DenseStrides(to));
  region.from = first;
  return region;
}

void FlattenMovement(const Network& network, Node& node) {
  const Dims shape = network.dims(node.outputs[0]);
  if (const auto* slicing = node.as<Slicing>()) {
    node.detail = Rearrangement{{SlicingRegion(*slicing, network.dims(node.inputs[0]), shape)}};
  } else if (const auto* transposition = node.as<Transposition>()) {
    node.detail = Rearrangement{{BoxRegion(shape, transposition->strides, DenseStrides(shape))}};
  } else if (const auto* padding = node.as<Padding>()) {
    node.detail = PaddingRegions(*padding, network.dims(node.inputs[0]), shape);
  } else if (const auto* concatenation = node.as<Concatenation>()) {
    node.detail = ConcatenationRegions(network, node, concatenation->axis);
  }
}

/// Makes the output a constant if the inputs are, and it is not much larger.
Result<bool> FoldMovement(Rewriter& rewriter, Node& node) {
  constexpr uint64_t kFreeBytes = 1 << 16;
  Network& network = rewriter.network();
  std::vector<Bytes> values;
  uint64_t input_bytes = 0;
  for (const TensorId input : node.inputs) {
    if (!network.constant(input)) return false;
    input_bytes += values.emplace_back(network[input].value).size();
  }
  if (IsOpen(network, node) || network.size_bytes(node.outputs[0]) > input_bytes + kFreeBytes) {
    return false;
  }
  Operand& output = network.tensors[node.outputs[0]];
  NND_ASSIGN(output.value, Rearranged(*node.as<Rearrangement>(), values, ElementBytes(output.type),
                                      rewriter.target()));
  output.lifetime = Lifetime::kConstant;
  return true;
}

/// Sets how each load repeats. An input whose pattern is more intricate is broadcast beforehand.
Status FlattenLoads(Rewriter& rewriter, Node& node) {
  Network& network = rewriter.network();
  const Dims shape = network.dims(node.outputs[0]);
  for (Term& term : node.as<Chain>()->terms) {
    if (!term.load || term.load->period.sample() != 0) continue;
    TensorId& input = node.inputs[term.load->input];
    term.load->period = network.elements(input);
    if (AlwaysEqual(term.load->period, shape.elements())) continue;
    const Region region = BroadcastRegion(network.dims(input), shape);
    const auto moves = [](const Loop& loop) { return loop.from_stride != 0; };
    const auto count = std::ranges::count_if(region.loops, moves);
    if (count == 1) term.load->repeat = std::ranges::find_if(region.loops, moves)->to_stride;
    if (count <= 1) continue;
    // A leading repetition is left to the load.
    Node expansion{{node.type, {input}}, node.origin, Rearrangement{{region}}};
    std::vector<Loop>& loops = expansion.as<Rearrangement>()->regions[0].loops;
    if (!moves(loops[0])) loops.erase(loops.begin());
    term.load->period = loops[0].size * loops[0].to_stride;
    input = network.AddLike(input, {term.load->period});
    expansion.outputs = {input};
    NND_ASSIGN(const bool folded, FoldMovement(rewriter, expansion));
    if (!folded) rewriter.Emit(std::move(expansion));
  }
  return {};
}

/// Brings the reduced axes together. A reduction of float rows then becomes a chain.
void FlattenReduction(Rewriter& rewriter, Node& node) {
  Reduction reduction = *node.as<Reduction>();
  if (!reduction.lanes()) {
    std::vector<size_t> order(reduction.dims.rank());
    std::iota(order.begin(), order.end(), 0);
    const auto reduced = std::stable_partition(order.begin(), order.end(),
                                               [&](size_t axis) { return !reduction.axes[axis]; });
    const Dims shape = Permuted(reduction.dims, order);
    const Region region =
        BoxRegion(shape, Permuted(DenseStrides(reduction.dims), order), DenseStrides(shape));
    node.inputs[0] = rewriter.Emit(node, Rearrangement{{region}}, {node.inputs[0]},
                                   rewriter.network().AddLike(node.inputs[0], shape));
    reduction.dims = shape;
    reduction.axes = ~0U << (reduced - order.begin());
    node.detail = reduction;
  }
  const OpenLanes lanes = *reduction.lanes();
  if (lanes.inner != 1 || !IsFloat32(rewriter.network()[node.inputs[0]])) return;
  constexpr Function kFunctions[] = {Function::kRowSum, Function::kRowMax, Function::kRowMin};
  Chain chain{.elements = lanes.outer * lanes.size, .columns = lanes.size};
  const int x = chain.Load(0);
  chain.terms[x].load->period = chain.elements;
  chain.results = {reduction.mean
                       ? chain.RowMean(x)
                       : chain.Apply(kFunctions[static_cast<size_t>(reduction.combiner)], {x})};
  node.detail = std::move(chain);
}

Result<bool> FlattenNode(Rewriter& rewriter, Node& node) {
  FlattenMovement(rewriter.network(), node);
  if (node.as<Chain>() != nullptr) NND_TRY(FlattenLoads(rewriter, node));
  if (node.as<Reduction>() != nullptr) FlattenReduction(rewriter, node);
  SkipReshapes(rewriter, node);
  if (node.as<Rearrangement>() != nullptr) return FoldMovement(rewriter, node);
  return false;
}

}  // namespace

void SkipReshapes(const Rewriter& rewriter, Node& node) {
  if (node.plain() || node.as<Interpreted>() != nullptr) return;
  const Network& network = rewriter.network();
  for (TensorId& input : node.inputs) {
    const Node* producer = rewriter.producer<Rearrangement>(input);
    if (producer == nullptr || !producer->as<Rearrangement>()->is_view()) continue;
    const TensorId source = producer->inputs[producer->as<Rearrangement>()->regions[0].input];
    if (AlwaysEqual(network.elements(source), network.elements(input)) &&
        network.SameEncoding(source, input)) {
      input = source;
    }
  }
}

Status Flatten(Network& network, const Target& target) {
  return Rewriter::Run(network, target, FlattenNode);
}

}  // namespace nnd::tuned
