#include "cpu_backend/shapes/specialize.h"

#include "core/graph/extract.h"
#include "cpu_backend/shapes/graph_memory.h"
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
    facts.push_back({.operand = {std::move(operand)}, .may_be_omitted = may_be_omitted});
  }
  return facts;
}

Result<Specialized> WalkGraph(const Graph& graph, Specializer::Facts inputs,
                              const SpecializeOptions& options) {
  NND_ASSIGN(const Reservation working, ReserveForGraph(graph, kWalkBytesPerItem, options.account));
  NND_ASSIGN(Outline walked, Specializer(graph, options).Run(std::move(inputs)));
  Graph nested{.extensions = graph.extensions, .relaxed = graph.relaxed};
  for (OpenSubgraph& subgraph : walked.nested) {
    nested.subgraphs.push_back(std::move(subgraph).Closed());
  }
  std::vector<uint32_t> origins;
  for (const OpenOperation& operation : walked.main.operations) origins.push_back(operation.origin);
  return Specialized{WithMain(nested, std::move(walked.main).Closed()), std::move(origins)};
}

}  // namespace

Result<Specialized> Specialize(const Graph& graph, std::span<const InputShape> inputs,
                               const SpecializeOptions& options) {
  return WalkGraph(graph, InputFacts(graph.main(), inputs, false), options);
}

Result<Specialized> FoldConstants(const Graph& graph, const SpecializeOptions& options) {
  return WalkGraph(graph, InputFacts(graph.main(), {}, true), options);
}

Graph WithInferredShapes(const Graph& graph, std::span<const InputShape> inputs) {
  Graph inferred = graph;
  const auto note = [&](uint32_t operand, const Shape& shape) {
    inferred.main().operands[operand].shape = shape;
  };
  for (size_t i = 0; i < inputs.size(); ++i) note(graph.main().inputs[i], inputs[i].shape);
  // After an error, the rest stay as they are declared.
  std::ignore = Specialize(graph, inputs, {.folds_weights = false, .on_shape = note});
  return inferred;
}

}  // namespace nnd
