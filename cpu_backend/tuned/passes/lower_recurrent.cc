// Float LSTMs and GRUs, to one Convolution for the inputs of all steps, and a Recurrence.
#include <algorithm>

#include "core/ops/recurrent.h"
#include "core/ops/sequence_cell.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

using FloatSpan = std::span<const float>;

FloatSpan ValuesOf(const Site& site, size_t index) { return site.input(index).value.as<float>(); }

/// The parts, one after the other.
Result<NewConstant> Join(const Site& site, std::span<const FloatSpan> parts) {
  NND_ASSIGN(const NewConstant joined, NewConstant::Allocate(parts.size() * parts[0].size_bytes(),
                                                             site.rewriter.target().account));
  auto* to = joined.as<float>();
  for (const FloatSpan part : parts) to = std::ranges::copy(part, to).out;
  return joined;
}

/// Emits a tensor of zeros.
TensorId Zeros(const Site& site, TensorId output) {
  const TensorId zero =
      site.network.AddConstant(OperandType::kTensorFloat32, {}, Bytes::Of<float>({0}));
  return site.rewriter.Emit(
      site.node, Rearrangement{{BroadcastRegion({}, site.network.dims(output))}}, {zero}, output);
}

/// The steps, then the batches.
Result<Findings<int64_t>> LstmSizes(const OpContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  return Findings<int64_t>{.sizes = {params.steps, params.batches}};
}

/// One direction of a layer.
struct Layer {
  Recurrence recurrence;
  Bytes input_weights;  // [gate][unit][input]
  Bytes input_bias;
  TensorId input = 0;
  std::vector<TensorId> states;
  std::vector<TensorId> outputs;
};

/// What it has emitted before it returns false is dropped, as nothing reads it.
bool EmitLayer(const Site& site, Layer layer) {
  Network& network = site.network;
  const Recurrence& recurrence = layer.recurrence;
  const Size rows = recurrence.steps * recurrence.batches;
  const int64_t columns = recurrence.gates * recurrence.units;
  const int64_t depth = network.dims(layer.input).back().Fix();
  Convolution product{.filter = Filter({.shape = {columns, 1, 1, depth},
                                        .lifetime = Lifetime::kConstant,
                                        .value = layer.input_weights}),
                      .bias = layer.input_bias};
  SetGeometry(product, {{1, 1, rows, depth}, {1, 1, rows, columns}});
  const TensorId sums = network.AddLike(layer.input, {rows, columns});
  if (rows > kMaxDim || columns > kMaxDim ||
      !HasConvolutionKernel(product, network[layer.input], network[sums],
                            site.rewriter.target().isa)) {
    return false;
  }
  layer.states.insert(layer.states.begin(),
                      site.rewriter.Emit(site.node, product, {layer.input}, sums));
  site.rewriter.Emit({{site.node.type, layer.states, layer.outputs}, site.node.origin, recurrence});
  return true;
}

bool IsPlainLstm(const Site& site, const RecurrentLayer& layer) {
  const OpContext& op = site.op;
  return !op.has_input(layer.projection_weights) && !op.has_input(layer.aux_input) &&
         op.input(layer.input).elements() > 0 &&
         std::ranges::all_of(layer.gates, [&](const RecurrentGate& gate) {
           return op.has_input(gate.weights) && !op.has_input(gate.peephole) &&
                  !op.has_input(gate.norm_weights) && site.constant(gate.weights) &&
                  site.constant(gate.recurrent_weights) && site.constant(gate.bias);
         });
}

/// NNAPI's LSTMs.
Result<bool> LowerLstm(const Site& site) {
  const Result<RecurrentParams> params = ParseRecurrent(site.op);
  if (!params.ok() || !IsFloat32(site.input(0)) ||
      params->activation != RecurrentActivation::kTanh ||
      !std::ranges::all_of(params->layers,
                           [&](const RecurrentLayer& layer) { return IsPlainLstm(site, layer); })) {
    return false;
  }
  const Node& node = site.node;
  NND_ASSIGN(const Findings<Size> found, site.Apply(LstmSizes));
  const Size steps = found.sizes[0];
  const Size batches = found.sizes[1];
  const bool merged = params->layers.back().first_column > 0;
  std::vector<TensorId> sequences;
  for (const RecurrentLayer& layer : params->layers) {
    const auto join = [&](size_t RecurrentGate::* input) -> Result<Bytes> {
      std::vector<FloatSpan> parts;
      for (const size_t gate : {kInputGate, kOutputGate, kForgetGate, kCellGate}) {
        parts.push_back(ValuesOf(site, layer.gates[gate].*input));
      }
      NND_ASSIGN(const NewConstant joined, Join(site, parts));
      return joined.bytes;
    };
    const auto state = [&](size_t output) {
      return output != kNoOperand ? node.outputs[output]
                                  : site.network.AddLike(node.inputs[0], {batches, layer.units});
    };
    Dims shape = site.output(layer.sequence_output).dims();
    shape[shape.rank() - 1] = layer.units;
    sequences.push_back(merged ? site.network.AddLike(node.inputs[0], shape)
                               : node.outputs[layer.sequence_output]);
    Layer lowered{
        .recurrence = {4, layer.units, steps, batches, params->time_major, layer.reversed,
                       params->cell_clip > 0 ? params->cell_clip : kUnbounded.max},
        .input = node.inputs[layer.input],
        .states = {node.inputs[layer.hidden_state], node.inputs[layer.cell_state]},
        .outputs = {sequences.back(), state(layer.hidden_output), state(layer.cell_output)}};
    NND_ASSIGN(lowered.input_weights, join(&RecurrentGate::weights));
    NND_ASSIGN(lowered.input_bias, join(&RecurrentGate::bias));
    NND_ASSIGN(lowered.recurrence.weights, join(&RecurrentGate::recurrent_weights));
    if (!EmitLayer(site, std::move(lowered))) return false;
  }
  if (merged) site.rewriter.Emit(node, Concatenation{2}, sequences, node.outputs[0]);
  // That output is working memory.
  if (node.type == OpType::kLstm) Zeros(site, node.outputs[0]);
  return true;
}

bool IsPlainSequence(const Site& site, const SequenceParams& params) {
  using In = SequenceInput;
  const OpContext& op = site.op;
  const bool lstm = params.gates == 4;
  const size_t functions = lstm ? 3 : 2;
  for (size_t i = 0; i < params.activations.size(); ++i) {
    const auto usual = i % functions == 0 ? CellFunction::kSigmoid : CellFunction::kTanh;
    if (params.activations[i].function != usual) return false;
  }
  const auto all_whole = [&](const OpenOperand& lengths) {
    if (lengths.lifetime != Lifetime::kConstant) return false;
    for (int64_t i = 0; i < lengths.shape.elements(); ++i) {
      if (!AlwaysEqual(lengths.element(i), site.input(0).dims()[0])) return false;
    }
    return true;
  };
  return IsFloat32(site.input(0)) && params.clip == 0 && params.variant != lstm &&
         !op.has_input(In::kPeepholes) && site.constant(In::kWeights) &&
         site.constant(In::kRecurrentWeights) &&
         (!op.has_input(In::kBias) || site.constant(In::kBias)) &&
         (!op.has_input(In::kLengths) || all_whole(site.input(In::kLengths)));
}

/// Fills in the constants of `layer`, which is `direction` of SEQUENCE_LSTM or SEQUENCE_GRU.
Status ReadSequenceWeights(const Site& site, const SequenceParams& params, int64_t direction,
                           Layer& layer) {
  const auto slice = [&](size_t input) {
    const size_t size = ValuesOf(site, input).size() / params.directions;
    return ValuesOf(site, input).subspan(direction * size, size);
  };
  const auto view = [&](size_t input) {
    return Bytes(std::as_bytes(slice(input)),
                 std::make_shared<const Bytes>(site.input(input).value));
  };
  layer.input_weights = view(SequenceInput::kWeights);
  layer.recurrence.weights = view(SequenceInput::kRecurrentWeights);
  const auto& account = site.rewriter.target().account;
  const int64_t columns = params.gates * params.hidden;
  NND_ASSIGN(const NewConstant outer, NewConstant::Allocate(columns * sizeof(float), account));
  NND_ASSIGN(const NewConstant inner,
             NewConstant::Allocate(params.hidden * sizeof(float), account));
  layer.input_bias = outer.bytes;
  layer.recurrence.bias = inner.bytes;
  if (!site.op.has_input(SequenceInput::kBias)) return {};
  // The two biases add up, except in a GRU's candidate.
  const FloatSpan biases = slice(SequenceInput::kBias);
  const int64_t shared = params.gates == 4 ? columns : columns - params.hidden;
  for (int64_t i = 0; i < columns; ++i) {
    outer.as<float>()[i] = biases[i] + (i < shared ? biases[columns + i] : 0);
  }
  std::ranges::copy(biases.subspan(columns + shared), inner.as<float>());
  return {};
}

Result<bool> LowerSequence(const Site& site) {
  const Result<SequenceParams> params = ParseSequence(site.op);
  if (!params.ok() || !IsPlainSequence(site, *params)) return false;
  const Node& node = site.node;
  const Size steps = site.input(0).dims()[0];
  const Size batches = site.input(0).dims()[1];
  const Dims state_shape{1, batches, params->hidden};
  const auto temporary = [&](const Dims& shape) {
    return site.network.AddLike(node.inputs[0], shape);
  };
  std::vector<std::vector<TensorId>> parts(node.outputs.size());
  for (int64_t direction = 0; direction < params->directions; ++direction) {
    Layer layer{.recurrence = {params->gates, params->hidden, steps, batches, true,
                               direction == 1 || params->direction == SequenceDirection::kReverse},
                .input = node.inputs[0],
                .outputs = {temporary({steps, 1, batches, params->hidden})}};
    NND_TRY(ReadSequenceWeights(site, *params, direction, layer));
    for (const size_t input : {SequenceInput::kInitialHidden, SequenceInput::kInitialCell}) {
      if (layer.outputs.size() == node.outputs.size()) break;
      Rearrangement slice = Rearrangement::Identity(state_shape.elements());
      slice.regions[0].from = direction * state_shape.elements();
      layer.states.push_back(
          site.op.has_input(input)
              ? site.rewriter.Emit(node, slice, {node.inputs[input]}, temporary(state_shape))
              : Zeros(site, temporary(state_shape)));
      layer.outputs.push_back(temporary(state_shape));
    }
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(layer.outputs[i]);
    if (!EmitLayer(site, std::move(layer))) return false;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    site.rewriter.Emit(node, Concatenation{i == 0 ? 1U : 0U}, parts[i], node.outputs[i]);
  }
  return true;
}

constexpr Lowering kRecurrentLowerings[] = {
    {OpType::kLstm, LowerLstm},
    {OpType::kUnidirectionalSequenceLstm, LowerLstm},
    {OpType::kBidirectionalSequenceLstm, LowerLstm},
    {OpType::kSequenceLstm, LowerSequence},
    {OpType::kSequenceGru, LowerSequence},
};

}  // namespace

std::span<const Lowering> RecurrentLowerings() { return kRecurrentLowerings; }

}  // namespace nnd::tuned
