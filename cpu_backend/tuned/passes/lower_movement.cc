// Operations that only move data, in a pattern that is known.
#include <algorithm>
#include <numeric>

#include "core/ops/pad.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

using enum OpType;

/// Bounds the time that tracing one operation adds to a compilation.
constexpr int64_t kMaxTracedElements = int64_t{1} << 24;

Result<bool> LowerReshape(const Site& site) {
  site.rewriter.ReshapeInto(site.node, site.node.inputs[0], site.node.outputs[0]);
  return true;
}

Result<bool> LowerView(const Site& site, const Result<View>& view) {
  if (!view.ok() || !site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0])) {
    return false;
  }
  if (site.node.type == kTranspose) {
    Transposition transposition;
    for (size_t axis = 0; axis < view->axes.size(); ++axis) {
      transposition.strides[axis] = view->axes[axis][0].stride;
    }
    site.rewriter.Emit(site.node, transposition, {site.node.inputs[0]}, site.node.outputs[0]);
    return true;
  }
  Region region{.from = view->offset};
  int64_t to_stride = site.output().shape.elements();
  for (const View::Axis& axis : view->axes) {
    for (const View::Loop& loop : axis) {
      to_stride /= loop.count;
      region.loops.push_back({loop.count, loop.stride, to_stride});
    }
  }
  region.Simplify();
  site.rewriter.Emit(site.node, Rearrangement{{region}}, {site.node.inputs[0]},
                     site.node.outputs[0]);
  return true;
}

Result<bool> LowerSlice(const Site& site) { return LowerView(site, ParseSlice(site.op)); }
Result<bool> LowerRearrangement(const Site& site) {
  return LowerView(site, ParseRearrangement(site.op));
}

/// `input`, quantized like the output. Requires: they are alike, or both are uint8 or int8.
TensorId Requantized(const Site& site, TensorId input) {
  Network& network = site.network;
  if (network.SameEncoding(input, site.node.outputs[0])) return input;
  Chain chain{.elements = network.elements(input)};
  chain.results = {StoreReal(chain, LoadReal(chain, 0, network[input]), site.output())};
  return site.rewriter.Emit(site.node, std::move(chain), {input},
                            network.AddLike(site.node.outputs[0], network.shape(input)));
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
  Shape slice = site.output().shape;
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
/// at `indices`. Where the kernel writes zeros of its own, they are real zeros.
Result<bool> Trace(const Site& site, std::initializer_list<size_t> indices) {
  Network& network = site.network;
  const Node& node = site.node;
  int64_t elements = 0;
  std::vector<Operand> inputs;
  for (const TensorId input : node.inputs) {
    if (std::ranges::count(indices, inputs.size()) != 0) {
      if (!network.SameEncoding(input, node.outputs[0])) return false;
      elements += network.elements(input);
    } else if (!network.constant(input) && !network.omitted(input)) {
      return false;
    }
    inputs.push_back(network[input]);
  }
  std::vector<Operand> outputs;
  for (const TensorId output : node.outputs) {
    if (!network.SameEncoding(output, node.outputs[0])) return false;
    outputs.push_back({OperandType::kTensorInt32, network.shape(output)});
    elements += network.elements(output);
  }
  if (elements > kMaxTracedElements) return false;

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

Result<bool> LowerByTracing(const Site& site) { return Trace(site, {0}); }

Result<bool> LowerScatter(const Site& site) {
  const Result<int64_t> reduction = site.op.Int(site.node.inputs.size() - 1);
  if (!reduction.ok() || *reduction != 0) return false;
  return Trace(site, {0, 2});
}

Result<bool> LowerPad(const Site& site) {
  const Result<Margins> margins = ParsePad(site.op);
  if (!margins.ok()) return false;
  if (margins->mode != PadMode::kConstant) {
    return site.node.type == kPadMode && site.op.has_input(2) ? false : Trace(site, {0});
  }
  const bool has_value = site.op.has_input(2);
  if ((has_value && !site.constant(2)) ||
      std::min(std::ranges::min(margins->before), std::ranges::min(margins->after)) < 0 ||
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
  site.rewriter.Emit(site.node, Padding{margins->before}, {site.node.inputs[0], value},
                     site.node.outputs[0]);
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
    {kSplit, LowerByTracing},
    {kSplitSizes, LowerByTracing},
    {kTile, LowerRearrangement},
    {kReverse, LowerSlice},
    {kDepthToSpace, LowerRearrangement},
    {kSpaceToDepth, LowerRearrangement},
    {kBatchToSpaceNd, LowerRearrangement},
    {kSpaceToBatchNd, LowerByTracing},
    {kChannelShuffle, LowerRearrangement},
    {kGather, LowerByTracing},
    {kTake, LowerByTracing},
    {kGatherElements, LowerByTracing},
    {kGatherNd, LowerByTracing},
};

}  // namespace

std::span<const Lowering> MovementLowerings() { return kMovementLowerings; }

}  // namespace nnd::tuned
