// Recurrent layers. TFLite updates their state tensors in place; NNAPI returns the new state.
// An integer SVDF or basic LSTM computes in float, as do the hybrid layers that UnrolledLstm does
// not take.
#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

// The inputs of an LSTM of one direction.
constexpr size_t kLstmPeepholes = 9;
constexpr size_t kLstmBiases = 12;
constexpr size_t kLstmProjection = 16;
constexpr size_t kLstmHidden = 18;
constexpr size_t kLstmCell = 19;
constexpr size_t kLstmNorms = 20;
constexpr size_t kLstmEnd = 24;
constexpr size_t kGates = 4;
constexpr int64_t kMaxUnrolledSteps = 256;

Value Activation(const Node& n) {
  return n.options().activation == Fused::kTanh ? n.Int(4) : n.Activation();
}

/// Appends inputs `first` up to `last` as floats, and then `parameters`.
void Append(const Node& n, Values& inputs, size_t first, size_t last, List<Value> parameters = {}) {
  for (size_t i = first; i < last; ++i) {
    inputs.push_back(n.has(i) ? n.real(i) : Omitted(n.g(), kTensorFloat32));
  }
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
}

/// Emits an operation whose outputs are of the ranks `leading`, then the next values of the inputs
/// `state`, then of the ranks `trailing`. Returns those that are not state.
Values Step(const Node& n, OpType type, const Values& inputs, List<int64_t> leading,
            List<size_t> state, List<int64_t> trailing = {}) {
  std::vector<Declaration> outputs;
  for (const int64_t rank : leading) outputs.emplace_back(kTensorFloat32, rank);
  for (const size_t input : state) outputs.push_back(inputs[input].Like());
  const Declaration model = outputs[leading.size()];
  for (const int64_t rank : trailing) {
    outputs.push_back(model);
    outputs.back().shape = Shape::UnknownDims(rank);
  }
  Values results = n.g().Emit(type, inputs, outputs);
  const auto first = results.begin() + std::ssize(leading);
  for (size_t i = 0; i < state.size(); ++i) {
    if (!n.has(state[i])) return {n.in(state[i])};
    const Value before = n.in(state[i]);
    const bool requantize = before.type() != first[i].type();
    n.scope().Write(n.def().inputs[state[i]],
                    requantize ? Emit(kQuantize, {first[i]}, before.Like()) : first[i]);
  }
  results.erase(first, first + std::ssize(state));
  return results;
}

/// One of an integer LSTM's tensors, with the type that QUANTIZED_LSTM has for it.
Value IntegerLstmInput(const Node& n, size_t input) {
  const bool matrix = (input > 0 && input < kLstmPeepholes) || input == kLstmProjection;
  if (n.has(input)) return matrix ? n.symmetric(input) : n.in(input);
  const bool bias = input >= kLstmBiases && input < kLstmHidden;
  Declaration type(matrix ? kTensorQuant8Symm : bias ? kTensorInt32 : kTensorQuant16Symm, kNoRank);
  type.scale = 1;
  return n.g().Add(type, Lifetime::kOmitted);
}

Results IntegerLstm(const Node& n) {
  const Options& options = n.options();
  // The scales of the four gates' sums, and of the hidden value, are on tensors of their own.
  const std::vector<int32_t>& intermediates = n.def().intermediates;
  if (intermediates.size() != kGates + 1 || options.activation != Fused::kTanh) {
    return n.Refuse("an integer form other than 8x8->16 with tanh");
  }
  const auto intermediate = [&](size_t index) {
    return n.scope().Declare(n.scope().tensor(intermediates[index]), {});
  };
  Values inputs;
  for (size_t i = 0; i < kLstmEnd; ++i) inputs.push_back(IntegerLstmInput(n, i));
  inputs.insert(inputs.end(), {n.Float(options.cell_clip), n.Float(options.projection_clip)});
  for (size_t gate = 0; gate < kGates; ++gate) {
    inputs.push_back(n.Float(n.has(kLstmNorms + gate) ? intermediate(gate).scale : 0x1p-12F));
  }
  const Declaration hidden = intermediate(kGates);
  inputs.insert(inputs.end(), {n.Int(hidden.zero_point), n.Float(hidden.scale)});

  if (n.type() == kLstm) return Step(n, kQuantizedLstm, inputs, {}, {kLstmHidden, kLstmCell}, {2});
  const int64_t time_axis = options.time_major ? 0 : 1;
  if (inputs[0].dim(time_axis) != 1) {
    inputs.push_back(n.Bool(options.time_major));
    return Step(n, kIntegerSequenceLstm, inputs, {}, {kLstmHidden, kLstmCell}, {3});
  }
  // Streaming models take one step at a time, which NNAPI has.
  inputs[0] = Squeeze(inputs[0], {time_axis});
  return Unsqueeze(Step(n, kQuantizedLstm, inputs, {}, {kLstmHidden, kLstmCell}, {2})[0],
                   {time_axis});
}

/// Whether the LSTM has four gates with tanh, and no peepholes, projection or normalization.
bool IsPlainLstm(const Node& n) {
  for (size_t i = 0; i < kLstmEnd; ++i) {
    const bool plain = i < kLstmPeepholes || (i >= kLstmBiases && i < kLstmProjection) ||
                       i == kLstmHidden || i == kLstmCell;
    if (n.has(i) != plain) return false;
  }
  return n.options().activation == Fused::kTanh;
}

/// A plain hybrid LSTM over `x`, [steps, batch, features]. LiteRT quantizes the hidden state anew
/// at each step, and no recurrent operation of ours does, so each step is written out.
Value UnrolledLstm(const Node& n, Value x, int64_t steps) {
  const Options& options = n.options();
  const auto product = [&](Value rows, size_t weights, Value bias) {
    return Emit(kHybridFullyConnected,
                {rows, n.symmetric(weights), bias, n.Int(0), n.Bool(options.asymmetric_inputs)},
                {kTensorFloat32, 2});
  };
  std::vector<Values> from_input;
  for (size_t gate = 0; gate < kGates; ++gate) {
    const Value sums = product(x, 1 + gate, n.in(kLstmBiases + gate));
    from_input.push_back(Split(sums, 0, steps, Omitted(n.g(), kTensorInt32)));
  }
  const Value no_bias = Omitted(n.g(), kTensorFloat32);
  Value hidden = n.in(kLstmHidden);
  Value cell = n.in(kLstmCell);
  Values outputs;
  for (int64_t step = 0; step < steps && !n.g().failed(); ++step) {
    const auto gate = [&](size_t index, OpType function) {
      return Unary(function,
                   from_input[index][step] + product(hidden, 1 + kGates + index, no_bias));
    };
    cell = gate(1, kLogistic) * cell + gate(0, kLogistic) * gate(2, kTanh);
    if (const float clip = options.cell_clip; clip > 0) {
      cell = Binary(kMinimum, Binary(kMaximum, cell, -clip), clip);
    }
    hidden = outputs.emplace_back(gate(3, kLogistic) * Unary(kTanh, cell));
  }
  if (n.g().failed()) return x;
  n.scope().Write(n.def().inputs[kLstmHidden], hidden);
  n.scope().Write(n.def().inputs[kLstmCell], cell);
  return Concat(outputs);
}

std::optional<Value> HybridLstm(const Node& n) {
  const Value x = n.in(0);
  if (!IsHybrid(n) || !IsPlainLstm(n) || n.in(1).rank() != 2 || n.in(5).rank() != 2) return {};
  if (n.type() == kLstm) return UnrolledLstm(n, x, 1);
  const bool time_major = n.options().time_major;
  const int64_t steps = x.dim(time_major ? 0 : 1);
  if (x.rank() != 3 || steps < 1 || steps > kMaxUnrolledSteps) return {};
  const auto by_time = [&](Value y) { return time_major ? y : Transpose(y, {1, 0, 2}); };
  return by_time(Reshape(UnrolledLstm(n, by_time(x), steps), {steps, -1, n.in(1).dim(0)}));
}

/// LSTM's basic kernel, of (x, hidden, weights, bias, cell), in float32 or in uint8 with an int16
/// cell. It returns the new hidden and cell values, and then two tensors of working memory.
Results BasicLstm(const Node& n) {
  const Value joined = Concat({n.real(0), n.real(1)}, 1);
  const Value sums =
      Emit(kFullyConnected, {joined, n.real(2), n.real(3), n.Int(0)}, {kTensorFloat32, 2});
  const Values gates = Split(sums, 1, kGates, Omitted(n.g(), kTensorInt32));
  const Value cell =
      Unary(kLogistic, gates[0]) * Unary(kTanh, gates[1]) + Unary(kLogistic, gates[2]) * n.real(4);
  Values results{Unary(kLogistic, gates[3]) * Unary(kTanh, cell), cell, joined, sums};
  for (size_t i = 0; i < results.size(); ++i) {
    const Declaration result = n.out(results[i].shape(), i);
    if (IsNarrow(result.type)) results[i] = Emit(kQuantize, {results[i]}, result);
  }
  if (n.g().failed()) return results;
  n.scope().Write(n.def().inputs[1], results[0]);
  n.scope().Write(n.def().inputs[4], results[1]);
  return results;
}

Results Lstm(const Node& n) {
  const Options& options = n.options();
  if (n.input_count() < kLstmNorms) return BasicLstm(n);
  if (!IsFloat(n.in(0).type())) return IntegerLstm(n);
  if (const std::optional<Value> unrolled = HybridLstm(n)) return *unrolled;
  Values inputs;
  Append(n, inputs, 0, kLstmNorms,
         {Activation(n), n.Float(options.cell_clip), n.Float(options.projection_clip)});
  if (n.type() == kLstm) {
    if (n.has(kLstmNorms + 1)) Append(n, inputs, kLstmNorms, kLstmEnd);
    // The first output is scratch space.
    return Step(n, kLstm, inputs, {2}, {kLstmHidden, kLstmCell}, {2}).back();
  }
  inputs.push_back(n.Bool(options.time_major));
  Append(n, inputs, kLstmNorms, kLstmEnd);
  return Step(n, n.type(), inputs, {3}, {kLstmHidden, kLstmCell});
}

std::vector<int64_t> SequenceRanks(const Node& n) {
  return std::vector<int64_t>(n.options().merge_outputs ? 1 : 2, 3);
}

Results BidirectionalLstm(const Node& n) {
  const Options& options = n.options();
  Values inputs;
  Append(n, inputs, 0, 48,
         {Activation(n), n.Float(options.cell_clip), n.Float(options.projection_clip),
          n.Bool(options.merge_outputs), n.Bool(options.time_major)});
  // TFLite has no layer normalization here.
  inputs.insert(inputs.end(), 2 * kGates, Omitted(n.g(), kTensorFloat32));
  return Step(n, kBidirectionalSequenceLstm, inputs, SequenceRanks(n), {35, 36, 37, 38});
}

Results Rnn(const Node& n) {
  Values inputs;
  Append(n, inputs, 0, 5, {Activation(n)});
  if (n.type() == kRnn) return Step(n, kRnn, inputs, {}, {4}, {2});
  inputs.push_back(n.Int(n.options().time_major ? 1 : 0));
  return Step(n, n.type(), inputs, {3}, {4});
}

Results BidirectionalRnn(const Node& n) {
  Values inputs;
  Append(n, inputs, 0, 12,
         {Activation(n), n.Bool(n.options().time_major), n.Bool(n.options().merge_outputs)});
  return Step(n, kBidirectionalSequenceRnn, inputs, SequenceRanks(n), {4, 8});
}

Results Svdf(const Node& n) {
  Values inputs;
  // LiteRT's integer kernel applies no activation.
  Append(n, inputs, 0, 5,
         {n.Int(n.options().rank), IsFloat(n.in(0).type()) ? Activation(n) : n.Int(0)});
  if (IsHybrid(n)) inputs[0] = LayerInput(n, 0, {-1}, n.options().asymmetric_inputs);
  return n.Requantized(Step(n, kSvdf, inputs, {}, {4}, {2})[0]);
}

constexpr Operator kRecurrentOperators[] = {
    {"LSTM", Lstm, kLstm},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", Lstm, kUnidirectionalSequenceLstm},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", BidirectionalLstm},
    {"RNN", Rnn, kRnn},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", Rnn, kUnidirectionalSequenceRnn},
    {"BIDIRECTIONAL_SEQUENCE_RNN", BidirectionalRnn},
    {"SVDF", Svdf},
};

}  // namespace

std::span<const Operator> RecurrentOperators() { return kRecurrentOperators; }

}  // namespace nnd::tflite
