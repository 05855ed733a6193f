#include "cpu_backend/shapes/specialize.h"

#include "cpu_backend/shapes/specializer.h"

namespace nnd {
namespace {

Specializer::Facts InputFacts(const Subgraph& main, std::span<const InputShape> shapes,
                              bool may_be_omitted) {
  Specializer::Facts facts;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    Operand operand = main.input(i);
    if (!shapes.empty() && shapes[i].omitted) {
      operand.lifetime = Lifetime::kOmitted;
    } else if (!shapes.empty()) {
      operand.shape = shapes[i].shape;
    }
    facts.push_back({.operand = std::move(operand), .may_be_omitted = may_be_omitted});
  }
  return facts;
}

}  // namespace

Result<Specialized> Specialize(const Graph& graph, std::span<const InputShape> inputs,
                               const SpecializeOptions& options) {
  return Specializer(graph, options).Run(InputFacts(graph.main(), inputs, false));
}

Result<Specialized> FoldConstants(const Graph& graph, const SpecializeOptions& options) {
  return Specializer(graph, options).Run(InputFacts(graph.main(), {}, true));
}

Graph WithInferredShapes(Graph graph) {
  Subgraph& main = graph.main();
  for (const Operation& operation : main.operations) {
    const OpSpec* const spec = FindOp(operation.type);
    DeclaredOperation declared(main.operands, operation);
    const OpContext op = declared.context();
    if (spec == nullptr || !InferShapes(*spec, op).ok()) continue;
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      main.operands[operation.outputs[i]].shape = op.output(i).shape;
    }
  }
  return graph;
}

}  // namespace nnd
