#include "client_lib/importers/onnx/lowering.h"

#include "client_lib/importers/onnx/extension.h"
#include "client_lib/importers/onnx/scope.h"
#include "core/ops/op_context.h"

namespace nnd::onnx {
namespace {

/// Counts the operators of `graph` and those within it, and lists the unknown and custom ones.
void Survey(const GraphDef& graph, Translation& translation, ImportedModel& imported) {
  for (const NodeDef& node : graph.nodes) {
    const std::string name = QualifiedName(node.domain, node.op_type);
    ++imported.operation_counts[name];
    if (FindOperator(name) == nullptr &&
        !translation.functions.contains(FunctionKey(node.domain, node.op_type, node.overload))) {
      if (HasCustomDomain(node)) {
        translation.custom_operations[name] = ExtensionName(node);
      } else {
        translation.unsupported.insert(name);
      }
    }
    for (const AttributeDef& attribute : node.attributes) {
      if (attribute.graph) Survey(*attribute.graph, translation, imported);
    }
  }
}

/// What the file says of one of the model's inputs or outputs. Empty if its type is unsupported.
Result<std::optional<Declaration>> Declare(const ValueDef& value, std::string_view side,
                                           Translation& translation) {
  const Result<OperandType> type = ToOperandType(value.type);
  if (!type.ok()) {
    translation.unsupported.insert(
        fmt::format("{} '{}' ({})", side, value.name, type.status().message()));
    return std::optional<Declaration>();
  }
  const Result<Shape> shape = value.dims ? Shape::Checked(*value.dims) : Shape::UnknownRank();
  if (!shape.ok()) return shape.status().Within(fmt::format("{} '{}'", side, value.name));
  return Declaration(*type, *shape);
}

/// Only the type of a declared output is held against the result. Exporters often leave the
/// dimensions of their example there.
Result<Value> CheckOutput(const ValueDef& output, Scope::MaybeValue result, Emitter& g,
                          Translation& translation) {
  const bool is_tensor = result && kUniformTensors.contains(result->type());
  if (is_tensor && output.type == DataType::kNotATensor) return Plain(*result);
  NND_ASSIGN(const auto declared, Declare(output, "output", translation));
  if (!result || !declared) {
    return g.Add(declared.value_or(Declaration(kTensorFloat32, kNoRank)), Lifetime::kTemporary);
  }
  if (declared->type == kTensorFloat16 && IsFloat(result->type())) return AsFloat16(*result);
  if (IsFloat(result->type()) && IsFloat(declared->type)) return Cast(*result, declared->type);
  if (result->type() != declared->type) {
    return BadData("output '{}' is {}, but is declared as {}", output.name, Name(result->type()),
                   Name(declared->type));
  }
  return Plain(*result);
}

Result<Subgraph> LowerMainGraph(const ModelDef& model, Translation& translation) {
  const GraphDef& graph = model.graph;
  if (graph.outputs.empty()) return BadData("the graph has no outputs");
  Emitter g;
  Scope scope(translation, g, model.opset);
  const std::vector<const ValueDef*> declared_inputs = TrueInputs(graph);
  std::vector<Value> inputs;
  for (const ValueDef* input : declared_inputs) {
    NND_ASSIGN(const auto declared, Declare(*input, "input", translation));
    inputs.push_back(
        g.Add(declared.value_or(Declaration(kTensorFloat32, kNoRank)), Lifetime::kInput));
    scope.Bind(input->name, declared ? WithoutFloat16(inputs.back()) : Scope::MaybeValue());
  }
  NND_ASSIGN(const auto results, scope.Run(graph));
  std::vector<Value> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    g.SetOrigin(fmt::format("output '{}'", graph.outputs[i].name));
    NND_ASSIGN(const Value output, CheckOutput(graph.outputs[i], results[i], g, translation));
    outputs.push_back(output);
  }
  Subgraph main = g.Finish(inputs, outputs);
  NND_TRY(g.TakeError());
  return main;
}

}  // namespace

Result<ImportedModel> LowerModel(const ModelDef& model) {
  ImportedModel imported;
  Translation translation;
  for (const FunctionDef& function : model.functions) {
    translation.functions[FunctionKey(function.domain, function.name, function.overload)] =
        &function;
  }
  Survey(model.graph, translation, imported);
  for (const FunctionDef& function : model.functions) Survey(function.body, translation, imported);
  NND_ASSIGN(translation.subgraphs.front(), LowerMainGraph(model, translation));
  for (const ValueDef* input : TrueInputs(model.graph)) {
    imported.input_details.push_back({std::string(input->name)});
  }
  for (const ValueDef& output : model.graph.outputs) {
    imported.output_details.push_back({std::string(output.name)});
  }
  imported.graph.subgraphs = std::move(translation.subgraphs);
  imported.graph.extensions = std::move(translation.extensions);
  imported.custom_operations = std::move(translation.custom_operations);
  imported.unsupported.assign(translation.unsupported.begin(), translation.unsupported.end());
  return imported;
}

}  // namespace nnd::onnx
