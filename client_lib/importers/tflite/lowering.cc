#include "client_lib/importers/tflite/lowering.h"

#include <algorithm>

#include "client_lib/importers/tflite/node.h"
#include "client_lib/importers/tflite/tensors.h"
#include "core/base/errors.h"
#include "core/ops/op_table.h"

namespace nnd::tflite {
namespace {

/// How often, on average, a subgraph may be called, beyond what small models are always allowed.
constexpr uint64_t kMaxExpansion = 64;
constexpr uint64_t kFreeSteps = 100'000;

Status CheckTensors(const SubgraphDef& subgraph, const std::vector<int32_t>& indices, int32_t min) {
  for (const int32_t index : indices) {
    if (index < min || index >= std::ssize(subgraph.tensors)) {
      return BadData("it names tensor {} of {}", index, subgraph.tensors.size());
    }
  }
  return {};
}

Status CheckTensors(const SubgraphDef& subgraph) {
  NND_TRY(CheckTensors(subgraph, subgraph.inputs, 0));
  NND_TRY(CheckTensors(subgraph, subgraph.outputs, 0));
  for (const NodeDef& node : subgraph.nodes) {
    NND_TRY(CheckTensors(subgraph, node.inputs, kNoTensor));
    NND_TRY(CheckTensors(subgraph, node.outputs, 0));
    NND_TRY(CheckTensors(subgraph, node.intermediates, 0));
  }
  return {};
}

/// `entry` and all the subgraphs that it leads to, with their indices checked.
Result<std::vector<int32_t>> Reachable(const ModelDef& model, int32_t entry) {
  std::vector<int32_t> found{entry};
  std::set<int32_t> seen{entry};
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] < 0 || found[i] >= std::ssize(model.subgraphs)) {
      return BadData("the model names subgraph {} of {}", found[i], model.subgraphs.size());
    }
    const SubgraphDef& subgraph = model.subgraphs[found[i]];
    NND_TRY(CheckTensors(subgraph).Within(fmt::format("subgraph {}", found[i])));
    for (const NodeDef& node : subgraph.nodes) {
      for (const int32_t callee : Callees(node)) {
        if (seen.insert(callee).second) found.push_back(callee);
      }
    }
  }
  return found;
}

/// Builds the main subgraph: the model's inputs and outputs, each followed by its state.
class MainGraph {
 public:
  MainGraph(Translation& translation, const SignatureDef& signature)
      : translation_(translation),
        signature_(signature),
        subgraph_(translation.model.subgraphs[signature.subgraph]),
        scope_(translation, g_, subgraph_, variables_) {}

  Result<Subgraph> Lower() {
    if (subgraph_.outputs.empty()) return BadData("the model has no outputs");
    for (const int32_t index : subgraph_.inputs) {
      NND_ASSIGN(Operand operand, Port("input", index));
      operand.lifetime = Lifetime::kInput;
      inputs_.push_back(g_.Add(std::move(operand)));
    }
    const Values arguments = inputs_;
    NND_TRY(StartVariables());
    Values outputs = scope_.Run(arguments);
    NND_TRY(g_.TakeError());
    for (const size_t variable : state_) outputs.push_back(variables_.at(variable));
    Subgraph main = g_.Finish(inputs_, outputs);
    NND_TRY(g_.TakeError());
    DeclareState(main);
    ImportedModel& imported = translation_.imported;
    imported.input_details = DescribePorts(subgraph_.inputs, signature_.input_names);
    imported.output_details = DescribePorts(subgraph_.outputs, signature_.output_names);
    NND_TRY(ExpectShapes(main, imported.output_details));
    return main;
  }

 private:
  /// An input or output as the file declares it. One of an unsupported type is listed.
  Result<Operand> Port(std::string_view side, int32_t index) {
    const TensorDef& tensor = subgraph_.tensors[index];
    Result<Operand> operand = OperandOf(tensor);
    const std::string port = fmt::format("{} '{}'", side, tensor.name);
    if (operand.status().code() == Code::kUnsupported) {
      translation_.unsupported.insert(fmt::format("{} ({})", port, operand.status().message()));
      operand = Operand();
    }
    if (!operand.ok()) return operand.status().Within(port);
    operand->shape = tensor.declared_shape();
    return operand;
  }

  /// Adds an input that carries `variable` from one run to the next.
  Result<Value> AddState(size_t variable, Operand operand) {
    if (!operand.shape.known()) return BadData("its state has shape {}", ToString(operand.shape));
    NND_TRY(translation_.ChargeTensor(operand));
    const bool given = operand.lifetime == Lifetime::kConstant;
    translation_.imported.initial_state.push_back(given ? std::exchange(operand.value, {})
                                                        : ZeroValue(operand));
    operand.lifetime = Lifetime::kInput;
    state_.push_back(variable);
    return inputs_.emplace_back(g_.Add(std::move(operand)));
  }

  /// Whether this is a later run than the first. It is kept as one more variable.
  Result<Value> Started() {
    if (started_) return *started_;
    const size_t variable = translation_.variables.all().size();
    variables_.emplace(variable, Number(g_, OperandType::kTensorBool8, 1));
    NND_ASSIGN(started_, AddState(variable, {.type = OperandType::kTensorBool8}));
    return *started_;
  }

  Result<Value> StartVariable(size_t index, const TensorDef& tensor) {
    NND_ASSIGN(Operand operand, OperandOf(tensor));
    const auto initial = variables_.find(index);
    if (initial == variables_.end()) return AddState(index, std::move(operand));
    const Value first = initial->second;
    if (first.constant()) return AddState(index, first.operand());
    // The first value is computed, which only the daemon can do.
    if (first.shape().known()) operand.shape = first.shape();
    NND_ASSIGN(const Value kept, AddState(index, std::move(operand)));
    NND_ASSIGN(const Value started, Started());
    return Select(started, kept, first);
  }

  /// Runs the initializers, then turns the variables that change into state.
  Status StartVariables() {
    const Variables& variables = translation_.variables;
    for (const int32_t subgraph : variables.initializers()) {
      scope_.Call(subgraph, {}, g_, variables_);
    }
    NND_TRY(g_.TakeError());
    for (size_t i = 0; i < variables.all().size(); ++i) {
      const Variable& variable = variables.all()[i];
      if (!variable.changes || variable.tensor == nullptr) continue;
      const Result<Value> value = StartVariable(i, *variable.tensor);
      // An unsupported variable is listed with the operators that use it.
      if (value.status().code() == Code::kUnsupported) continue;
      if (!value.ok()) return value.status().Within("variable '" + variable.tensor->name + "'");
      variables_.insert_or_assign(i, *value);
    }
    return g_.TakeError();
  }

  /// Notes the file's shapes of the outputs, unless they are likely to be stale. As in LiteRT, they
  /// do not bind the model.
  Status ExpectShapes(const Subgraph& main, std::vector<PortDetails>& details) {
    const bool fixed =
        std::ranges::all_of(inputs_, [](Value input) { return input.shape().known(); }) &&
        std::ranges::none_of(main.operations, [](const Operation& operation) {
          const OpSpec* const spec = FindOp(operation.type);
          return spec != nullptr && spec->shapes_depend_on_data;
        });
    for (size_t i = 0; i < details.size(); ++i) {
      const TensorDef& tensor = subgraph_.tensors[subgraph_.outputs[i]];
      NND_ASSIGN(const Operand declared, Port("output", subgraph_.outputs[i]));
      if (tensor.signature || (fixed && tensor.shape.rank() > 0)) {
        details[i].expected_shape = declared.shape;
      }
    }
    return {};
  }

  /// Each variable leaves a run with the shape that it came in with.
  void DeclareState(Subgraph& main) {
    const size_t count = subgraph_.outputs.size();
    for (size_t i = 0; i < state_.size(); ++i) {
      const Operand& before = main.input(subgraph_.inputs.size() + i);
      Operand& after = main.operands[main.outputs[count + i]];
      if (after.type != before.type || !after.shape.CompatibleWith(before.shape)) {
        translation_.unsupported.insert("ASSIGN_VARIABLE (a change of type or shape)");
      }
      after.shape = before.shape;
    }
  }

  /// Ports are named after their signature, or else their tensors.
  std::vector<PortDetails> DescribePorts(const std::vector<int32_t>& tensors,
                                         const std::map<int32_t, std::string>& names) const {
    std::vector<PortDetails> details;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const TensorDef& tensor = subgraph_.tensors[tensors[i]];
      details.push_back({.alias = tensor.name});
      if (tensor.scales.size() == 1 && tensor.scales[0] > 0 &&
          (tensor.type == TensorType::kInt32 || HasForeignQuantization(tensor))) {
        details.back().quantization = UniformQuantization(tensor);
      }
      const auto name = names.find(tensors[i]);
      details.back().name = name == names.end() ? tensor.name : name->second;
    }
    return details;
  }

  Translation& translation_;
  const SignatureDef& signature_;
  const SubgraphDef& subgraph_;
  Emitter g_;
  VariableValues variables_;
  Scope scope_;
  Values inputs_;
  std::vector<size_t> state_;  // The variable of each input past the model's own.
  std::optional<Value> started_;
};

}  // namespace

Result<ImportedModel> LowerModel(const ModelDef& model, const SignatureDef& signature,
                                 uint64_t max_tensor_bytes) {
  NND_ASSIGN(const auto subgraphs, Reachable(model, static_cast<int32_t>(signature.subgraph)));
  ImportedModel imported;
  uint64_t steps = 0;
  for (const int32_t index : subgraphs) {
    for (const TensorDef& tensor : model.subgraphs[index].tensors) steps += tensor.scales.size();
    for (const NodeDef& node : model.subgraphs[index].nodes) {
      ++imported.operation_counts[OperatorName(node)];
      steps += Steps(node);
    }
  }
  const Variables variables(model, subgraphs);
  Translation translation{model, variables, imported, max_tensor_bytes,
                          kFreeSteps + kMaxExpansion * steps};
  imported.graph.subgraphs.emplace_back();
  NND_ASSIGN(imported.graph.subgraphs.front(), MainGraph(translation, signature).Lower());
  imported.unsupported.assign(translation.unsupported.begin(), translation.unsupported.end());
  return imported;
}

}  // namespace nnd::tflite
