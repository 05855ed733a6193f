// Recurrent layers. ONNX's LSTM has no projection, layer norm or clipped cell, so NNAPI's cells are
// spelled out.
#include "core/ops/recurrent.h"

#include <algorithm>

#include "core/ops/sequence_cell.h"
#include "core/ops/svdf.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Longer sequences become a Scan, which fewer accelerators take.
constexpr int64_t kMostUnrolledSteps = 32;

Value ActivatedInCell(Draft& draft, Value x, RecurrentActivation activation) {
  if (activation == RecurrentActivation::kTanh) return draft.Emit("Tanh", {x});
  if (activation == RecurrentActivation::kSigmoid) return draft.Emit("Sigmoid", {x});
  return Activated(draft, x, static_cast<Activation>(activation));
}

struct CellState {
  Value hidden;
  Value cell;  ///< Only an LSTM has one.
};

/// Reads a layer's weights once, and writes any number of steps with them.
class CellWriter {
 public:
  CellWriter(const OpWriter& op, Draft& draft, const RecurrentParams& params,
             const RecurrentLayer& layer)
      : draft_(draft), params_(params), layer_(layer) {
    for (const RecurrentGate& gate : layer.gates) {
      for (const size_t index : {gate.weights, gate.aux_weights, gate.recurrent_weights,
                                 gate.peephole, gate.bias, gate.norm_weights}) {
        weights_[index] = op.Wide(index);
      }
    }
    for (const size_t index : {layer.projection_weights, layer.projection_bias})
      weights_[index] = op.Wide(index);
  }

  /// `inputs` are one step of the input, and of the auxiliary input if there is one.
  CellState Step(std::span<const Value> inputs, const CellState& state) const {
    if (!layer_.is_lstm()) return {Gate(kCellGate, inputs, state)};
    const Value forget = Gate(kForgetGate, inputs, state);
    const Value admitted = layer_.has_gate(kInputGate)
                               ? Gate(kInputGate, inputs, state)
                               : draft_.Emit("Sub", {draft_.Scalar(forget.type, 1), forget});
    const Value kept = draft_.Emit("Mul", {forget, state.cell});
    const Value added = draft_.Emit("Mul", {admitted, Gate(kCellGate, inputs, state)});
    const Value cell = Clipped(draft_.Emit("Add", {kept, added}), params_.cell_clip);
    const Value hidden = draft_.Emit("Mul", {Gate(kOutputGate, inputs, {state.hidden, cell}),
                                             ActivatedInCell(draft_, cell, params_.activation)});
    if (!weights_.at(layer_.projection_weights)) return {hidden, cell};
    return {Clipped(Product(hidden, layer_.projection_weights, weights_.at(layer_.projection_bias)),
                    params_.projection_clip),
            cell};
  }

 private:
  Value Clipped(Value x, float limit) const {
    return limit > 0 ? draft_.Clip(x, -limit, limit) : x;
  }

  Value Product(Value x, size_t weights, Value addend = {}) const {
    return draft_.Emit("Gemm", {x, weights_.at(weights), addend}, {{"transB", 1}});
  }

  Value Gate(size_t index, std::span<const Value> inputs, const CellState& state) const {
    constexpr float kEpsilon = 1e-8F;
    const RecurrentGate& gate = layer_.gates[index];
    const Value norm = weights_.at(gate.norm_weights);
    const Value bias = weights_.at(gate.bias);
    Value sum = Product(inputs[0], gate.weights, norm ? Value() : bias);
    const auto add = [&](Value term) { sum = draft_.Emit("Add", {sum, term}); };
    if (weights_.at(gate.aux_weights)) add(Product(inputs[1], gate.aux_weights));
    add(Product(state.hidden, gate.recurrent_weights));
    if (const Value peephole = weights_.at(gate.peephole))
      add(draft_.Emit("Mul", {peephole, state.cell}));
    if (norm) sum = draft_.Emit("LayerNormalization", {sum, norm, bias}, {{"epsilon", kEpsilon}});
    return ActivatedInCell(draft_, sum,
                           index == kCellGate ? params_.activation : RecurrentActivation::kSigmoid);
  }

  Draft& draft_;
  const RecurrentParams& params_;
  const RecurrentLayer& layer_;
  std::map<size_t, Value> weights_;
};

/// Steps `state` along axis `time` of `inputs`, and returns each step's hidden state.
Value Unrolled(Draft& draft, const CellWriter& cell, const std::vector<Value>& inputs, int64_t time,
               int64_t steps, bool reversed, CellState& state) {
  std::vector<Value> results(steps);
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t step = reversed ? steps - 1 - count : count;
    const Value position = draft.Scalar(Element::kInt64, static_cast<double>(step));
    std::vector<Value> rows;
    for (const Value input : inputs)
      rows.push_back(draft.Emit("Gather", {input, position}, {{"axis", time}}));
    state = cell.Step(rows, state);
    results[step] = draft.Emit("Unsqueeze", {state.hidden, draft.Vector(Longs{time})});
  }
  return draft.Emit("Concat", results, {{"axis", time}});
}

/// The same as a loop.
Value Scanned(Draft& draft, const CellWriter& cell, const std::vector<Value>& inputs, int64_t time,
              bool reversed, CellState& state) {
  std::vector<Value> arguments{state.hidden};
  if (state.cell) arguments.push_back(state.cell);
  const std::vector<Element> types(arguments.size() + 1, Element::kFloat);
  std::shared_ptr<Body> body;
  {
    Draft::Inner inner(draft);
    const auto matrix = [&] { return inner.AddInput(Element::kFloat, Shape::UnknownDims(2)); };
    const CellState before{matrix(), state.cell ? matrix() : Value()};
    std::vector<Value> rows(inputs.size());
    std::ranges::generate(rows, matrix);
    const CellState after = cell.Step(rows, before);
    for (const Value result : {after.hidden, after.cell, after.hidden}) {
      if (result) inner.AddOutput(result, Shape::UnknownDims(2));
    }
    body = inner.body;
  }
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  const int64_t direction = reversed ? 1 : 0;
  const std::vector<Value> results =
      draft.EmitAll(types, "Scan", arguments,
                    {{"body", body},
                     {"num_scan_inputs", inputs.size()},
                     {"scan_input_axes", Longs(inputs.size(), time)},
                     {"scan_input_directions", Longs(inputs.size(), direction)},
                     {"scan_output_axes", Longs{time}},
                     {"scan_output_directions", Longs{direction}}});
  state = {results[0], state.cell ? results[1] : Value()};
  return results.back();
}

Status WriteRecurrentLayers(const OpWriter& op, Draft& draft) {
  NND_TRY(op.RequireSized());
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  if (op.input(0).elements() == 0) return Unsupported("ONNX has no recurrence over nothing");
  const int64_t time = params.time_major ? 0 : 1;
  std::map<size_t, std::vector<Value>> sequences;
  for (const RecurrentLayer& layer : params.layers) {
    const CellWriter cell(op, draft, params, layer);
    std::vector<Value> inputs{op.Wide(layer.input)};
    if (op.has_input(layer.aux_input)) inputs.push_back(op.Wide(layer.aux_input));
    CellState state{op.Wide(layer.hidden_state), op.Wide(layer.cell_state)};
    Value& sequence = sequences[layer.sequence_output].emplace_back();
    if (op.input(0).rank() == 2) {
      state = cell.Step(inputs, state);
      sequence = state.hidden;
    } else if (params.steps <= kMostUnrolledSteps) {
      sequence = Unrolled(draft, cell, inputs, time, params.steps, layer.reversed, state);
    } else {
      sequence = Scanned(draft, cell, inputs, time, layer.reversed, state);
    }
    if (layer.hidden_output != kNoOperand) NND_TRY(op.Set(state.hidden, layer.hidden_output));
    if (layer.cell_output != kNoOperand) NND_TRY(op.Set(state.cell, layer.cell_output));
  }
  for (const auto& [output, parts] : sequences) {
    NND_TRY(
        op.Set(parts.size() == 1 ? parts[0] : draft.Emit("Concat", parts, {{"axis", 2}}), output));
  }
  if (op.type() != kLstm) return {};
  // That output is working memory, which is not needed.
  const Shape& scratch = op.output(0).shape;
  return op.Set(draft.Emit("Expand", {draft.Scalar(ElementOf(op.output(0).type()), 0),
                                      draft.Vector(Longs(scratch.begin(), scratch.end()))}));
}

Status WriteSvdf(const OpWriter& op, Draft& draft) {
  NND_TRY(op.RequireSized());
  NND_ASSIGN(const SvdfParams params, ParseSvdf(op));
  const int64_t filters = params.units * params.rank;
  const auto columns = [&](Value x, int64_t begin, int64_t end) {
    return draft.Emit(
        "Slice", {x, draft.Vector(Longs{begin}), draft.Vector(Longs{end}), draft.Vector(Longs{2})});
  };
  const Value state =
      draft.Reshape(op.Wide(4), Longs{params.batches, filters, params.state_stride});
  const Value projected = draft.Emit("Gemm", {op.Wide(0), op.Wide(1)}, {{"transB", 1}});
  const Value history = draft.Emit("Concat",
                                   {columns(state, 0, params.memory - 1),
                                    draft.Reshape(projected, Longs{params.batches, filters, 1})},
                                   {{"axis", 2}});
  const Value terms =
      draft.Reshape(draft.Emit("Mul", {history, op.Wide(2)}),
                    Longs{params.batches, params.units, params.rank * params.memory});
  Value y = draft.Emit("ReduceSum", {terms, draft.Vector(Longs{2})}, {{"keepdims", 0}});
  if (op.has_input(3)) y = draft.Emit("Add", {y, op.Wide(3)});
  const Longs spare{0, 0, 0, 0, 0, params.state_stride - params.memory + 1};
  const Value next = draft.Emit("Pad", {columns(history, 1, params.memory), draft.Vector(spare)});
  NND_TRY(op.Set(draft.Reshape(next, op.output(0).shape.dims())));
  return op.Set(ActivatedInCell(draft, y, params.activation), 1);
}

/// ONNX lists coefficients only for the functions that take them.
Status AddCellFunctions(const OpWriter& op, Attributes& attributes) {
  struct Function {
    std::string_view name;
    int coefficients = 0;
  };
  constexpr Function kFunctions[] = {{"Sigmoid"},       {"Tanh"},           {"Relu"},
                                     {"Affine", 2},     {"LeakyRelu", 1},   {"ThresholdedRelu", 1},
                                     {"ScaledTanh", 2}, {"HardSigmoid", 2}, {"Elu", 1},
                                     {"Softsign"},      {"Softplus"}};
  NND_ASSIGN(const Longs codes, op.Ints(SequenceInput::kActivations));
  if (!op.constant(SequenceInput::kCoefficients)) return op.RequireSized();
  NND_TRY(op.ExpectShape(SequenceInput::kCoefficients, {2 * std::ssize(codes)}));
  const float* coefficients = op.input(SequenceInput::kCoefficients).as<float>();
  std::vector<std::string_view> names;
  std::vector<float> alphas;
  std::vector<float> betas;
  for (const int64_t code : codes) {
    if (code < 0 || code >= std::ssize(kFunctions))
      return BadData("input 8 holds {}, which is no function", code);
    names.push_back(kFunctions[code].name);
    if (kFunctions[code].coefficients > 0) alphas.push_back(coefficients[0]);
    if (kFunctions[code].coefficients > 1) betas.push_back(coefficients[1]);
    coefficients += 2;
  }
  attributes.emplace_back("activations", names);
  if (!alphas.empty()) attributes.emplace_back("activation_alpha", alphas);
  if (!betas.empty()) attributes.emplace_back("activation_beta", betas);
  return {};
}

/// ONNX Runtime aborts on a sequence with no steps or no batch. A reshape that has to divide by
/// both sizes makes that an error.
Result<Value> NotEmpty(const OpWriter& op, Draft& draft, Value x) {
  NND_TRY(op.ExpectRank(0, 3));
  const Shape shape = op.input(0).shape.FilledFrom(Shape::UnknownDims(3));
  if (std::ranges::count(shape, 0) > 0) return Unsupported("ONNX has no recurrence over nothing");
  if (shape[0] == kUnknownDim || shape[1] == kUnknownDim) {
    x = draft.Emit("Reshape", {x, draft.Vector(Longs{0, 0, -1})});
  }
  return x;
}

Status WriteSequence(const OpWriter& op, Draft& draft) {
  using Input = SequenceInput;
  const Shape& recurrent = op.input(Input::kRecurrentWeights).shape;
  if (!op.has_input(Input::kWeights) || !op.has_input(Input::kRecurrentWeights) ||
      recurrent.rank() != 3 || !recurrent.known()) {
    return op.RequireSized();
  }
  if (op.input(0).type() == OperandType::kTensorFloat64) {
    return Unsupported("runtimes load recurrent layers of float64, but fail to run them");
  }
  constexpr std::string_view kDirections[] = {"forward", "reverse", "bidirectional"};
  NND_ASSIGN(const int64_t direction, op.IntInRange(Input::kDirection, 0, 2));
  NND_ASSIGN(const float clip, op.Float(Input::kClip));
  NND_ASSIGN(const bool variant, op.Bool(Input::kVariant));
  Attributes attributes{{"hidden_size", recurrent[2]}, {"direction", kDirections[direction]}};
  if (clip > 0) attributes.emplace_back("clip", clip);
  NND_TRY(AddCellFunctions(op, attributes));
  std::string_view type = "RNN";
  if (op.type() != kSequenceRnn) {
    type = op.type() == kSequenceGru ? "GRU" : "LSTM";
    attributes.emplace_back(op.type() == kSequenceGru ? "linear_before_reset" : "input_forget",
                            variant);
  }
  std::vector<Value> inputs;
  for (const size_t index :
       {Input::kX, Input::kWeights, Input::kRecurrentWeights, Input::kBias, Input::kLengths,
        Input::kInitialHidden, Input::kInitialCell, Input::kPeepholes}) {
    inputs.push_back(op.Wide(index));
  }
  NND_ASSIGN(inputs[0], NotEmpty(op, draft, inputs[0]));
  const std::vector<Value> results =
      draft.EmitAll(std::vector(op.outputs().size(), inputs[0].type), type, inputs, attributes);
  for (size_t index = 0; index < results.size(); ++index) {
    op.scope().Refine(op.operation().outputs[index], Shape::UnknownDims(index == 0 ? 4 : 3));
    NND_TRY(op.Set(results[index], index));
  }
  return {};
}

constexpr Writer kRecurrentWriters[] = {
    {kRnn, WriteRecurrentLayers},
    {kUnidirectionalSequenceRnn, WriteRecurrentLayers},
    {kBidirectionalSequenceRnn, WriteRecurrentLayers},
    {kLstm, WriteRecurrentLayers},
    {kUnidirectionalSequenceLstm, WriteRecurrentLayers},
    {kBidirectionalSequenceLstm, WriteRecurrentLayers},
    {kSvdf, WriteSvdf},
    {kSequenceRnn, WriteSequence},
    {kSequenceGru, WriteSequence},
    {kSequenceLstm, WriteSequence},
};

}  // namespace

std::span<const Writer> RecurrentWriters() { return kRecurrentWriters; }

}  // namespace nnd::onnx_writer
