// Finds the layers among the operands of each recurrent operation, and checks their shapes.
#include <algorithm>

#include "core/ops/levels.h"
#include "core/ops/real_parameters.h"
#include "core/ops/recurrent.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

/// Where an operation keeps its operands.
struct LayerOperands {
  std::vector<RecurrentLayer> layers;
  size_t activation = kNoOperand;
  size_t clips = kNoOperand;
  size_t time_major = kNoOperand;  ///< Only sequences have it.
  size_t merge_outputs = kNoOperand;
  size_t aux_input = kNoOperand;
};

size_t After(size_t first, size_t count) { return first == kNoOperand ? first : first + count; }

RecurrentLayer Rnn(size_t first, size_t aux_weights = kNoOperand) {
  RecurrentLayer layer{.hidden_state = first + 3};
  layer.gates[kCellGate] = {.weights = first,
                            .aux_weights = aux_weights,
                            .recurrent_weights = first + 1,
                            .bias = first + 2};
  return layer;
}

RecurrentLayer Lstm(size_t first, size_t states, size_t norms, size_t aux_weights = kNoOperand) {
  RecurrentLayer layer{.projection_weights = first + 15,
                       .projection_bias = first + 16,
                       .hidden_state = states,
                       .cell_state = states + 1};
  for (size_t gate = 0; gate < layer.gates.size(); ++gate) {
    layer.gates[gate] = {
        .weights = first + gate,
        .aux_weights = After(aux_weights, gate),
        .recurrent_weights = first + 4 + gate,
        .peephole = gate == kCellGate ? kNoOperand : first + 8 + std::min(gate, kCellGate),
        .bias = first + 11 + gate,
        .norm_weights = After(norms, gate)};
  }
  return layer;
}

RecurrentLayer PlainLstm() {
  RecurrentLayer layer{.hidden_state = 14, .cell_state = 13};
  for (size_t gate = 0; gate < layer.gates.size(); ++gate) {
    layer.gates[gate] = {.weights = 1 + gate, .recurrent_weights = 5 + gate, .bias = 9 + gate};
  }
  return layer;
}

/// A list of the one layer, which writes these outputs.
std::vector<RecurrentLayer> Writing(RecurrentLayer layer, size_t sequence, size_t hidden,
                                    size_t cell = kNoOperand) {
  layer.sequence_output = sequence;
  layer.hidden_output = hidden;
  layer.cell_output = cell;
  return {layer};
}

LayerOperands LayoutOf(const OpContext& op) {
  const bool states = op.outputs().size() > 1;
  using enum OpType;
  switch (op.type()) {
    case kRnn: return {Writing(Rnn(1), 1, 0), 5};
    case kUnidirectionalSequenceRnn:
      return {Writing(Rnn(1), 0, states ? 1 : kNoOperand), 5, kNoOperand, 6};
    case kBidirectionalSequenceRnn: return {{Rnn(1, 10), Rnn(5, 11)}, 12, kNoOperand, 13, 14, 9};
    case kLstm: return {Writing(Lstm(1, 18, 23), 3, 1, 2), 20, 21};
    case kUnidirectionalSequenceLstm:
      return {Writing(Lstm(1, 18, 24), 0, states ? 1 : kNoOperand, states ? 2 : kNoOperand), 20, 21,
              23};
    case kBidirectionalSequenceLstm:
      return {{Lstm(1, 35, 53, 40), Lstm(18, 37, 57, 44)}, 48, 49, 52, 51, 39};
    case kQuantized16bitLstm: return {Writing(PlainLstm(), 1, kNoOperand, 0)};
    default:
      return {Writing(Lstm(1, 18, 20), 2, 0, 1), kNoOperand, 24,
              op.type() == kIntegerSequenceLstm ? 32 : kNoOperand};
  }
}

/// Fails unless `index` is given exactly when `leader` is.
Status ExpectGivenTogether(const OpContext& op, size_t index, size_t leader) {
  if (index == kNoOperand || op.has_input(index) == op.has_input(leader)) return {};
  return BadData("inputs {} and {} must both be given, or both be omitted", leader, index);
}

Status ExpectOptionalShape(const OpContext& op, size_t index, const Shape& shape) {
  return op.has_input(index) ? op.ExpectShape(index, shape) : Status();
}

Status CheckGate(const OpContext& op, const RecurrentLayer& layer, const RecurrentGate& gate) {
  NND_TRY(RequireInputs(op, {gate.weights, gate.recurrent_weights, gate.bias}));
  const RecurrentGate& leader = layer.gates[layer.is_lstm() ? kForgetGate : kCellGate];
  NND_TRY(ExpectGivenTogether(op, gate.peephole, leader.peephole));
  NND_TRY(ExpectGivenTogether(op, gate.norm_weights, leader.norm_weights));
  NND_TRY(ExpectGivenTogether(op, gate.aux_weights, leader.aux_weights));
  NND_TRY(op.ExpectShape(gate.weights, {layer.units, op.input(layer.input).shape.back()}));
  NND_TRY(op.ExpectShape(gate.recurrent_weights, {layer.units, layer.output_size}));
  if (op.has_input(gate.aux_weights)) {
    NND_TRY(
        op.ExpectShape(gate.aux_weights, {layer.units, op.input(layer.aux_input).shape.back()}));
  }
  for (const size_t index : {gate.peephole, gate.bias, gate.norm_weights}) {
    NND_TRY(ExpectOptionalShape(op, index, {layer.units}));
  }
  return {};
}

Status CheckProjection(const OpContext& op, const RecurrentLayer& layer) {
  if (op.has_input(layer.projection_bias)) NND_TRY(RequireInputs(op, {layer.projection_weights}));
  if (!op.has_input(layer.projection_weights)) {
    return op.ExpectShape(layer.gates[kCellGate].recurrent_weights, {layer.units, layer.units});
  }
  NND_TRY(op.ExpectShape(layer.projection_weights, {layer.output_size, layer.units}));
  return ExpectOptionalShape(op, layer.projection_bias, {layer.output_size});
}

/// Sets the layer's sizes, and drops an input gate that is not used.
Status ResolveLayer(const OpContext& op, int64_t batches, RecurrentLayer& layer) {
  const size_t recurrent = layer.gates[kCellGate].recurrent_weights;
  NND_TRY(RequireInputs(op, {recurrent, layer.hidden_state}));
  NND_TRY(op.ExpectRank(recurrent, 2));
  layer.units = op.input(recurrent).shape[0];
  layer.output_size = op.input(recurrent).shape[1];
  if (layer.is_lstm()) {
    NND_TRY(RequireInputs(op, {layer.cell_state}));
    NND_TRY(op.ExpectShape(layer.cell_state, {batches, layer.units}));
    RecurrentGate& gate = layer.gates[kInputGate];
    NND_TRY(ExpectGivenTogether(op, gate.recurrent_weights, gate.weights));
    NND_TRY(ExpectGivenTogether(op, gate.bias, gate.weights));
    if (!op.has_input(gate.weights)) gate = {};
  }
  for (size_t gate = 0; gate < layer.gates.size(); ++gate) {
    if (layer.has_gate(gate)) NND_TRY(CheckGate(op, layer, layer.gates[gate]));
  }
  NND_TRY(CheckProjection(op, layer));
  return op.ExpectShape(layer.hidden_state, {batches, layer.output_size});
}

/// An auxiliary input goes to both layers if they have weights for it, and otherwise takes the
/// place of the backward layer's input.
Status LinkInputs(const OpContext& op, size_t aux, RecurrentLayer& forward,
                  RecurrentLayer& backward) {
  bool crossed = false;
  for (const RecurrentLayer* layer : {&forward, &backward}) {
    for (const RecurrentGate& gate : layer->gates) crossed |= op.has_input(gate.aux_weights);
  }
  if (crossed) {
    NND_TRY(RequireInputs(
        op, {aux, forward.gates[kCellGate].aux_weights, backward.gates[kCellGate].aux_weights}));
    forward.aux_input = backward.aux_input = aux;
  } else if (op.has_input(aux)) {
    backward.input = aux;
  }
  return ExpectOptionalShape(op, aux, {op.input(0).shape[0], op.input(0).shape[1], kUnknownDim});
}

/// Two layers write one sequence or two, and then perhaps their states.
Status LinkOutputs(const OpContext& op, size_t merge_index, RecurrentLayer& forward,
                   RecurrentLayer& backward) {
  NND_ASSIGN(const bool merged, op.Bool(merge_index));
  size_t count = merged ? 1 : 2;
  backward.reversed = true;
  backward.sequence_output = count - 1;
  backward.first_column = merged ? forward.output_size : 0;
  if (op.outputs().size() > 2) {
    for (RecurrentLayer* layer : {&forward, &backward}) {
      layer->hidden_output = count++;
      if (layer->is_lstm()) layer->cell_output = count++;
    }
  }
  if (count == op.outputs().size()) return {};
  return BadData("it has {} outputs, expected {} since input {} is {}", op.outputs().size(), count,
                 merge_index, merged);
}

Result<float> ParseClip(const OpContext& op, size_t index) {
  return op.has_input(index) ? NonNegativeFloat(op, index) : 0.0F;
}

Status ParseScalars(const OpContext& op, const LayerOperands& layout, RecurrentParams& params) {
  const Shape& shape = op.input(0).shape;
  params.batches = shape[0];
  if (layout.time_major != kNoOperand) {
    NND_ASSIGN(const int64_t time_major, op.IntInRange(layout.time_major, 0, 1));
    params.time_major = time_major == 1;
    params.steps = shape[1 - time_major];
    params.batches = shape[time_major];
  }
  if (layout.activation != kNoOperand) {
    NND_ASSIGN(params.activation, ParseRecurrentActivation(op, layout.activation));
  }
  NND_ASSIGN(params.cell_clip, ParseClip(op, layout.clips));
  NND_ASSIGN(params.projection_clip, ParseClip(op, After(layout.clips, 1)));
  return {};
}

}  // namespace

Result<RecurrentActivation> ParseRecurrentActivation(const OpContext& op, size_t index) {
  NND_ASSIGN(const int64_t code, op.Int(index));
  using enum RecurrentActivation;
  if ((code < 0 || code > static_cast<int64_t>(kTanh)) && code != static_cast<int64_t>(kSigmoid)) {
    return BadData("input {} is {}, expected an activation: 0 to 4, or 6", index, code);
  }
  return static_cast<RecurrentActivation>(code);
}

Result<RecurrentParams> ParseRecurrent(const OpContext& op) {
  const LayerOperands layout = LayoutOf(op);
  NND_TRY(RequireInputs(op, {0}));
  NND_TRY(op.ExpectRank(0, layout.time_major == kNoOperand ? 2 : 3));
  RecurrentParams params{.layers = layout.layers};
  NND_TRY(ParseScalars(op, layout, params));
  std::vector<RecurrentLayer>& layers = params.layers;
  if (layers.size() == 2) NND_TRY(LinkInputs(op, layout.aux_input, layers[0], layers[1]));
  for (RecurrentLayer& layer : layers) NND_TRY(ResolveLayer(op, params.batches, layer));
  if (layers.size() == 2) NND_TRY(LinkOutputs(op, layout.merge_outputs, layers[0], layers[1]));
  return params;
}

Status InferRecurrentShapes(const OpContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  const RecurrentLayer& last = params.layers.back();
  for (const RecurrentLayer& layer : params.layers) {
    const RecurrentLayer& rightmost = layer.sequence_output == last.sequence_output ? last : layer;
    Shape sequence = op.input(0).shape;
    sequence[sequence.rank() - 1] = rightmost.first_column + rightmost.output_size;
    NND_TRY(op.SetOutputShape(layer.sequence_output, sequence));
    if (layer.hidden_output != kNoOperand) {
      NND_TRY(op.SetOutputShape(layer.hidden_output, op.input(layer.hidden_state).shape));
    }
    if (layer.cell_output != kNoOperand) {
      NND_TRY(op.SetOutputShape(layer.cell_output, op.input(layer.cell_state).shape));
    }
  }
  if (op.type() != OpType::kLstm) return {};
  return op.SetOutputShape(0,
                           Shape{params.batches, last.units * (last.has_gate(kInputGate) ? 4 : 3)});
}

double RecurrentCost(const OpContext& op) {
  // Every row of the input meets every weight once.
  const Shape& shape = op.input(0).shape;
  double weights = 1;
  for (const RecurrentLayer& layer : LayoutOf(op).layers) {
    const auto count = [&](size_t index) {
      if (op.has_input(index)) weights += static_cast<double>(op.input(index).elements());
    };
    count(layer.projection_weights);
    for (const RecurrentGate& gate : layer.gates) {
      for (const size_t index : {gate.weights, gate.aux_weights, gate.recurrent_weights}) {
        count(index);
      }
    }
  }
  return weights * static_cast<double>(shape.elements(0, std::max<size_t>(shape.rank(), 1) - 1));
}

}  // namespace nnd
