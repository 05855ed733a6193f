// IF and WHILE. A subgraph's inputs become the values of the graph around it.

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Writes the subgraph that input `index` refers to into the current body, and returns its outputs.
Result<std::vector<Port>> WriteSubgraph(const OpWriter& op, size_t index,
                                        std::span<const Value> arguments) {
  if (!op.has_input(index)) return BadData("input {} is omitted, but is required", index);
  const Graph& graph = op.scope().graph();
  const Subgraph& subgraph = graph.subgraphs[op.input(index).operand->subgraph];
  Scope scope(op.scope().draft(), graph, subgraph);
  for (size_t at = 0; at < arguments.size(); ++at) scope.Set(subgraph.inputs[at], arguments[at]);
  for (const Operation& operation : subgraph.operations) {
    NND_TRY(scope.Write(operation).Within(Name(operation.type)));
  }
  std::vector<Port> results;
  for (const uint32_t output : subgraph.outputs)
    results.push_back({scope.Stored(output), scope.shape(output)});
  return results;
}

Result<std::vector<Value>> ArgumentsFrom(const OpWriter& op, size_t first) {
  std::vector<Value> arguments;
  for (size_t index = first; index < op.inputs().size(); ++index) {
    if (!op.has_input(index) || ElementOf(op.input(index).type()) == Element::kNone) {
      return Unsupported("input {} is omitted, or of a type that ONNX lacks", index);
    }
    arguments.push_back(op.Stored(index));
  }
  return arguments;
}

Status SetResults(const OpWriter& op, const std::vector<Value>& results) {
  for (size_t index = 0; index < op.outputs().size(); ++index)
    NND_TRY(op.SetStored(results[index], index));
  return {};
}

Status WriteIf(const OpWriter& op, Draft& draft) {
  if (!op.has_input(0)) return BadData("input 0 is omitted, but is required");
  NND_ASSIGN(const std::vector<Value> arguments, ArgumentsFrom(op, 3));
  Attributes attributes;
  for (const size_t branch : {1, 2}) {
    Draft::Inner inner(draft);
    NND_ASSIGN(const std::vector<Port> results, WriteSubgraph(op, branch, arguments));
    for (const Port& result : results) inner.AddOutput(result.value, result.shape);
    attributes.emplace_back(branch == 1 ? "then_branch" : "else_branch", inner.body);
  }
  std::vector<Element> types;
  for (const Tensor& output : op.outputs()) types.push_back(ElementOf(output.type()));
  return SetResults(op, draft.EmitAll(types, "If", {op.Stored(0)}, attributes));
}

Result<Value> WriteCondition(const OpWriter& op, Draft& draft, std::span<const Value> state) {
  NND_ASSIGN(const std::vector<Port> results, WriteSubgraph(op, 0, state));
  return draft.Reshape(results[0].value, {});
}

/// Loop takes its first condition from outside, and each later one from its body.
Status WriteWhile(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(std::vector<Value> state, ArgumentsFrom(op, 2));
  NND_ASSIGN(const Value first, WriteCondition(op, draft, state));
  const Subgraph& declared = op.scope().graph().subgraphs[op.input(1).operand->subgraph];
  const size_t carried = declared.outputs.size();
  std::vector<Value> inputs{{}, first};
  inputs.insert(inputs.end(), state.begin(), state.begin() + carried);
  std::vector<Element> types;
  std::shared_ptr<Body> body;
  {
    Draft::Inner inner(draft);
    inner.AddInput(Element::kInt64, {});
    inner.AddInput(Element::kBool, {});
    for (size_t at = 0; at < carried; ++at) {
      types.push_back(state[at].type);
      state[at] = inner.AddInput(state[at].type, declared.input(at).shape);
    }
    NND_ASSIGN(const std::vector<Port> results, WriteSubgraph(op, 1, state));
    for (size_t at = 0; at < carried; ++at) state[at] = results[at].value;
    NND_ASSIGN(const Value again, WriteCondition(op, draft, state));
    inner.AddOutput(again, {});
    for (const Port& result : results) inner.AddOutput(result.value, result.shape);
    body = inner.body;
  }
  return SetResults(op, draft.EmitAll(types, "Loop", inputs, {{"body", body}}));
}

constexpr Writer kControlFlowWriters[] = {
    {kIf, WriteIf},
    {kWhile, WriteWhile},
};

}  // namespace

std::span<const Writer> ControlFlowWriters() { return kControlFlowWriters; }

}  // namespace nnd::onnx_writer
