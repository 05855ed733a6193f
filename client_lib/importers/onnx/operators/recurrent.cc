// LSTM, GRU and RNN.
#include <algorithm>
#include <cctype>

#include "client_lib/importers/onnx/node.h"
#include "core/ops/sequence_cell.h"

namespace nnd::onnx {
namespace {

struct NamedFunction {
  std::string_view name;
  size_t parameters;  ///< How many of alpha and beta it takes from the node's lists.
  float alpha;
  float beta;
};

/// In the order of CellFunction, with the defaults of the operators of the same names.
constexpr NamedFunction kFunctions[] = {
    {"sigmoid", 0},
    {"tanh", 0},
    {"relu", 0},
    {"affine", 2, 1, 0},
    {"leakyrelu", 1, 0.01F},
    {"thresholdedrelu", 1, 1},
    {"scaledtanh", 2, 1, 1},
    {"hardsigmoid", 2, 0.2F, 0.5F},
    {"elu", 1, 1},
    {"softsign", 0},
    {"softplus", 0},
};

std::vector<std::string_view> FunctionNames(const Node& n, int64_t directions) {
  std::vector<std::string_view> usual{"sigmoid", "tanh", "tanh"};
  if (n.type() == kSequenceGru) usual.pop_back();
  if (n.type() == kSequenceRnn) usual = {"tanh"};
  const AttributeDef* given = n.Find("activations");
  const auto& cycle = given && !given->strings.empty() ? given->strings : usual;
  std::vector<std::string_view> names(usual.size() * directions);
  for (size_t i = 0; i < names.size(); ++i) names[i] = cycle[i % cycle.size()];
  return names;
}

/// The inputs kActivations and kCoefficients.
Status AppendActivations(const Node& n, int64_t directions, std::vector<Value>& inputs) {
  std::vector<int64_t> codes;
  std::vector<float> coefficients;
  size_t used[2] = {};
  for (const std::string_view name : FunctionNames(n, directions)) {
    const auto* function = std::ranges::find_if(kFunctions, [&](const NamedFunction& candidate) {
      return std::ranges::equal(name, candidate.name,
                                [](unsigned char a, char b) { return std::tolower(a) == b; });
    });
    if (function == std::end(kFunctions)) return Unsupported("activation '{}'", name);
    codes.push_back(function - kFunctions);
    for (const size_t which : {0, 1}) {
      const AttributeDef* list = n.Find(which == 0 ? "activation_alpha" : "activation_beta");
      const bool listed = which < function->parameters && list && used[which] < list->floats.size();
      const float otherwise = which == 0 ? function->alpha : function->beta;
      coefficients.push_back(listed ? list->floats[used[which]++] : otherwise);
    }
  }
  inputs.insert(inputs.end(), {Int32s(n.g(), codes), Float32s(n.g(), coefficients)});
  return {};
}

/// Input 1 or 2, as [directions, gates, depth]. DynamicQuantizeLSTM has them transposed, with
/// scales and zero points by direction, or by direction and gate.
Value Weights(const Node& n, size_t index, int64_t directions) {
  if (!IsNarrow(n.In(index).type())) return n.In(index);
  const auto real = [&](size_t input) { return Cast(n.In(input), kTensorFloat32); };
  const auto by_gate = [&](size_t input) { return Reshape(real(input), {directions, 1, -1}); };
  return Transpose((real(index) - by_gate(7 + 2 * index)) * by_gate(6 + 2 * index), {0, 2, 1});
}

Status LowerRecurrent(Node& n) {
  Emitter& g = n.g();
  const OperandType type = n.In(0).type();
  const bool batch_first = n.Flag("layout");
  const auto swapped = [&](Value x) {
    return batch_first && !x.omitted() ? Transpose(x, {1, 0, 2}) : x;
  };
  const int64_t direction = n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == 2 ? 2 : 1;
  const Value x = swapped(n.In(0));
  std::vector<Value> inputs{x,
                            Weights(n, 1, directions),
                            Weights(n, 2, directions),
                            n.Optional(3, type),
                            n.Optional(4, kTensorInt32),
                            swapped(n.Optional(5, type)),
                            IntParameter(g, direction),
                            FloatParameter(g, n.Float("clip", 0))};
  NND_TRY(AppendActivations(n, directions, inputs));
  inputs.push_back(BoolParameter(g, n.Flag("linear_before_reset") || n.Flag("input_forget")));
  const int64_t hidden = inputs[2].dim(2);
  const Declaration state = x.Like(Shape{directions, kUnknownDim, hidden});
  std::vector<Declaration> declared{x.Like(Shape{kUnknownDim, directions, kUnknownDim, hidden}),
                                    state};
  if (n.type() == kSequenceLstm) {
    inputs.insert(inputs.end(), {swapped(n.Optional(6, type)), n.Optional(7, type)});
    declared.push_back(state);
  }
  std::vector<Value> outputs = g.Emit(n.type(), inputs, declared);
  if (batch_first) outputs[0] = Transpose(outputs[0], {2, 0, 1, 3});
  std::transform(outputs.begin() + 1, outputs.end(), outputs.begin() + 1, swapped);
  return n.ReturnAll(outputs);
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", LowerRecurrent,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     kSequenceGru},
    {"LSTM", LowerRecurrent,
     "activation_alpha activation_beta activations clip direction hidden_size layout input_forget",
     kSequenceLstm},
    {"RNN", LowerRecurrent,
     "activation_alpha activation_beta activations clip direction hidden_size layout",
     kSequenceRnn},
    {"com.microsoft.DynamicQuantizeLSTM", LowerRecurrent,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     kSequenceLstm},
};

}  // namespace

std::span<const Operator> RecurrentOperators() { return kRecurrentOperators; }

}  // namespace nnd::onnx
