// Operations that only move data, in a pattern that is known.
#include <algorithm>
#include <numeric>

#include "core/ops/pad.h"
#include "core/ops/view.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

using enum OpType;

/// Bounds the time that following one operation's elements adds to a compilation.
constexpr int64_t kMaxFollowedElements = int64_t{1} << 24;

Result<bool> LowerReshape(const Site& site) {
  site.rewriter.ReshapeInto(site.node, site.node.inputs[0], site.node.outputs[0]);
  return true;
}

/// The count and the stride of each loop of a view, and its offset.
Result<Findings<int64_t>> ViewRule(const OpContext& op) {
  NND_ASSIGN(const View view, ParseRearrangement(op));
  Findings<int64_t> found{.sizes = {view.offset}};
  for (const View::Axis& axis : view.axes) {
    for (const View::Loop& loop : axis)
      found.sizes.insert(found.sizes.end(), {loop.count, loop.stride});
  }
  return found;
}

Result<bool> LowerRearrangement(const Site& site) {
  const Node& node = site.node;
  if (!site.network.SameEncoding(node.inputs[0], node.outputs[0])) return false;
  const Result<Findings<Size>> view = site.Apply(ViewRule);
  if (!view.ok()) return false;
  const std::span<const Size> loops = std::span(view->sizes).subspan(1);
  if (node.type == kTranspose) {
    Transposition transposition;
    for (size_t i = 0; i < loops.size(); i += 2) transposition.strides[i / 2] = loops[i + 1];
    site.rewriter.Emit(node, transposition, {node.inputs[0]}, node.outputs[0]);
    return true;
  }
  Region region{.from = view->sizes[0]};
  Size to_stride = site.output().dims().elements();
  for (size_t i = 0; i < loops.size(); i += 2) {
    to_stride = to_stride / loops[i];
    region.loops.push_back({loops[i], loops[i + 1], to_stride});
  }
  region.Simplify();
  site.rewriter.Emit(node, Rearrangement{{region}}, {node.inputs[0]}, node.outputs[0]);
  return true;
}

/// The step, the count and the start along each axis.
Result<Findings<int64_t>> SliceRule(const OpContext& op) {
  NND_ASSIGN(const std::vector<AxisRange> ranges, ParseSliceRanges(op));
  Findings<int64_t> found;
  for (const AxisRange& range : ranges) {
    found.fixed.push_back(range.step);
    found.sizes.push_back(range.drops_axis ? 1 : range.count);
    found.offsets.push_back(range.start);
  }
  return found;
}

Result<bool> LowerSlice(const Site& site) {
  const Node& node = site.node;
  if (!site.network.SameEncoding(node.inputs[0], node.outputs[0])) return false;
  const Result<Findings<Size>> found = site.Apply(SliceRule);
  if (!found.ok()) return false;
  Slicing slicing;
  std::ranges::copy(found->offsets, slicing.first.begin());
  std::ranges::copy(found->fixed, slicing.steps.begin());
  const Dims counts(found->sizes);
  const bool drops_axes = !AlwaysEqual(counts, site.output().dims());
  const TensorId sliced =
      drops_axes ? site.network.AddLike(node.inputs[0], counts) : node.outputs[0];
  site.rewriter.Emit(node, slicing, {node.inputs[0]}, sliced);
  if (drops_axes) site.rewriter.ReshapeInto(node, sliced, node.outputs[0]);
  return true;
}

Result<bool> LowerSplit(const Site& site) {
  const Node& node = site.node;
  const Result<size_t> axis = site.op.Axis(1, site.network.rank(node.inputs[0]));
  const auto alike = [&](TensorId part) { return site.network.SameEncoding(node.inputs[0], part); };
  if (!axis.ok() || !std::ranges::all_of(node.outputs, alike)) return false;
  Slicing slicing;
  slicing.steps.fill(1);
  for (const TensorId part : node.outputs) {
    site.rewriter.Emit(node, slicing, {node.inputs[0]}, part);
    slicing.first[*axis] += site.network.dims(part)[*axis];
  }
  return true;
}

/// `input`, quantized like the output. Requires: they are alike, or both are uint8 or int8.
TensorId Requantized(const Site& site, TensorId input) {
  Network& network = site.network;
  if (network.SameEncoding(input, site.node.outputs[0])) return input;
  Chain chain{.elements = network.elements(input)};
  chain.results = {StoreReal(chain, LoadReal(chain, 0, network[input]), site.output())};
  return site.rewriter.Emit(site.node, std::move(chain), {input},
                            network.AddLike(site.node.outputs[0], network.dims(input)));
}

/// CONCATENATION ends with its axis, and PACK begins with it.
Result<bool> LowerConcatenation(const Site& site) {
  const bool packs = site.node.type == kPack;
  const std::span<const TensorId> parts(site.node.inputs.data() + (packs ? 1 : 0),
                                        site.node.inputs.size() - 1);
  const Result<size_t> axis = site.op.Axis(packs ? 0 : parts.size(), site.output().shape.rank());
  const auto fits = [&](TensorId part) {
    return site.network.SameEncoding(part, site.node.outputs[0]) ||
           (IsQuant8(site.network[part]) && IsQuant8(site.output()));
  };
  if (!axis.ok() || !std::ranges::all_of(parts, fits)) return false;
  Dims slice = site.output().dims();
  slice[*axis] = 1;
  std::vector<TensorId> inputs;
  for (const TensorId part : parts) {
    if (site.network.elements(part) == 0) continue;
    inputs.push_back(
        Requantized(site, packs ? site.rewriter.Reshape(site.node, part, slice) : part));
  }
  site.rewriter.Emit(site.node, Concatenation{*axis}, std::move(inputs), site.node.outputs[0]);
  return true;
}

/// One element of the output's type, with the stored value `number`.
TensorId IntegerElement(const Site& site, int64_t number) {
  const OperandType type = site.output().type;
  const auto bytes = std::as_bytes(std::span(&number, 1)).first(ElementBytes(type));
  return site.network.AddConstant(type, {}, Bytes::Copy(bytes));
}

/// Finds the pattern by running the reference kernel on the numbers of the elements of the inputs
/// at `indices`, if their shapes are fixed. Where the kernel writes zeros of its own, they are real
/// zeros.
Result<bool> FollowElements(const Site& site, std::initializer_list<size_t> indices) {
  Network& network = site.network;
  const Node& node = site.node;
  if (network.open(node)) return false;
  int64_t elements = 0;
  std::vector<Operand> inputs;
  for (const TensorId input : node.inputs) {
    if (std::ranges::count(indices, inputs.size()) != 0) {
      if (!network.SameEncoding(input, node.outputs[0])) return false;
      elements += network.elements(input).Fix();
    } else if (!network.constant(input) && !network.omitted(input)) {
      return false;
    }
    inputs.push_back(network[input]);
  }
  std::vector<Operand> outputs;
  for (const TensorId output : node.outputs) {
    if (!network.SameEncoding(output, node.outputs[0])) return false;
    outputs.push_back({OperandType::kTensorInt32, network[output].shape});
    elements += network.elements(output).Fix();
  }
  if (elements > kMaxFollowedElements) return false;

  ElementNumbering numbering;
  numbering.Add(1);
  std::vector<TensorId> sources{IntegerElement(site, site.output().quantization.zero_point)};
  for (const size_t index : indices) {
    const Shape shape = inputs[index].shape;
    NND_ASSIGN(const NewConstant numbers, NewConstant::Allocate(shape.elements() * sizeof(int32_t),
                                                                site.rewriter.target().account));
    std::iota(numbers.as<int32_t>(), numbers.as<int32_t>() + shape.elements(),
              numbering.Add(shape.elements()));
    inputs[index] = {OperandType::kTensorInt32, shape, {}, Lifetime::kConstant, numbers.bytes};
    sources.push_back(node.inputs[index]);
  }
  std::vector<Rearrangement> patterns;
  for (const Bytes& numbers : Evaluate(site, inputs, outputs)) {
    std::optional<Rearrangement> pattern = numbering.Describe(numbers.as<int32_t>());
    if (!pattern) return false;
    patterns.push_back(*std::move(pattern));
  }
  for (size_t i = 0; i < patterns.size(); ++i) {
    std::vector<TensorId> used = patterns[i].TakeInputs(sources);
    site.rewriter.Emit(node, std::move(patterns[i]), std::move(used), node.outputs[i]);
  }
  return !patterns.empty();
}

Result<bool> LowerByFollowing(const Site& site) { return FollowElements(site, {0}); }

Result<bool> LowerScatter(const Site& site) {
  const Result<int64_t> reduction = site.op.Int(site.node.inputs.size() - 1);
  if (!reduction.ok() || *reduction != 0) return false;
  return FollowElements(site, {0, 2});
}

/// The mode, the margins before, and whether any margin is negative.
Result<Findings<int64_t>> PadRule(const OpContext& op) {
  NND_ASSIGN(const Margins margins, ParsePad(op));
  const bool crops =
      std::min(std::ranges::min(margins.before), std::ranges::min(margins.after)) < 0;
  return Findings<int64_t>{{static_cast<int64_t>(margins.mode), crops},
                           {margins.before.begin(), margins.before.end()}};
}

Result<bool> LowerPad(const Site& site) {
  const Result<Findings<Size>> margins = site.Apply(PadRule);
  if (!margins.ok()) return false;
  if (static_cast<PadMode>(margins->fixed[0]) != PadMode::kConstant) {
    return site.node.type == kPadMode && site.op.has_input(2) ? false : FollowElements(site, {0});
  }
  const bool has_value = site.op.has_input(2);
  if ((has_value && !site.constant(2)) || margins->fixed[1] != 0 ||
      !site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0])) {
    return false;
  }
  TensorId value = 0;
  if (!has_value) {
    value = IntegerElement(site, site.output().quantization.zero_point);
  } else if (site.input(2).type == OperandType::kInt32 && !HasFloat64(site.network, site.node)) {
    value = IntegerElement(site, *site.op.Int(2));
  } else if (site.input(2).value.size() == ElementBytes(site.output().type)) {
    value = site.network.AddConstant(site.output().type, {}, site.input(2).value);
  } else {
    return false;
  }
  Padding padding;
  std::ranges::copy(margins->sizes, padding.before.begin());
  site.rewriter.Emit(site.node, padding, {site.node.inputs[0], value}, site.node.outputs[0]);
  return true;
}

constexpr Lowering kMovementLowerings[] = {
    {kReshape, LowerReshape},
    {kReshapeInherit, LowerReshape},
    {kSqueeze, LowerReshape},
    {kSqueezeAxes, LowerReshape},
    {kExpandDims, LowerReshape},
    {kUnsqueeze, LowerReshape},
    {kBroadcastTo, LowerRearrangement},
    {kTranspose, LowerRearrangement},
    {kConcatenation, LowerConcatenation},
    {kPack, LowerConcatenation},
    {kPad, LowerPad},
    {kPadV2, LowerPad},
    {kPadMode, LowerPad},
    {kScatterNd, LowerScatter},
    {kScatterElements, LowerScatter},
    {kMirrorPad, LowerPad},
    {kSlice, LowerSlice},
    {kStridedSlice, LowerSlice},
    {kSliceAxes, LowerSlice},
    {kSplit, LowerSplit},
    {kSplitSizes, LowerSplit},
    {kTile, LowerRearrangement},
    {kReverse, LowerSlice},
    {kDepthToSpace, LowerRearrangement},
    {kSpaceToDepth, LowerRearrangement},
    {kBatchToSpaceNd, LowerRearrangement},
    {kSpaceToBatchNd, LowerByFollowing},
    {kChannelShuffle, LowerRearrangement},
    {kGather, LowerByFollowing},
    {kTake, LowerByFollowing},
    {kGatherElements, LowerByFollowing},
    {kGatherNd, LowerByFollowing},
};

}  // namespace

std::span<const Lowering> MovementLowerings() { return kMovementLowerings; }

}  // namespace nnd::tuned
