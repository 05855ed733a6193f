#include "tests/support/client_graphs.h"

#include "tests/support/expect.h"

namespace nnd {

using enum OperandType;

Graph SumGraph(const Shape& shape, const Shape& output_shape) {
  GraphBuilder graph;
  const uint32_t a = graph.Input(kTensorFloat32, shape);
  const uint32_t b = graph.Input(kTensorFloat32, shape);
  graph.MarkOutput(graph.Apply(OpType::kAdd, {a, b, graph.Int32(0)}, output_shape));
  return graph.Build();
}

Graph LoopGraph() {
  GraphBuilder condition;
  const uint32_t state = condition.Input(kTensorFloat32, {4});
  const uint32_t first = condition.Apply(
      OpType::kSlice, {state, condition.Int32Vector({0}), condition.Int32Vector({1})}, {1});
  const uint32_t zero = condition.Constant(kTensorFloat32, {1}, Bytes::Of<float>({0}));
  const uint32_t more = condition.Temporary(kTensorBool8, {1});
  condition.AddOperation(OpType::kLess, {zero, first}, {more});
  condition.MarkOutput(more);

  GraphBuilder body;
  body.MarkOutput(body.Apply(OpType::kAbs, {body.Input(kTensorFloat32, {4})}, {4}));

  GraphBuilder main;
  const uint32_t input = main.Input(kTensorFloat32, {4});
  const uint32_t output = main.Temporary(kTensorFloat32, {4});
  main.AddOperation(OpType::kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), input},
                    {output});
  main.MarkOutput(output);
  return {.subgraphs = {main.subgraph(), condition.subgraph(), body.subgraph()}};
}

Result<Compilation> CompileGraph(Graph graph, CompileOptions options) {
  NND_ASSIGN(const Model model, Model::Create(std::move(graph)));
  return Compilation::Create(model, std::move(options));
}

Bound::Bound(const Compilation& compilation, ExecutionOptions options)
    : execution(compilation, std::move(options)) {
  for (size_t i = 0; i < compilation.model().graph().main().inputs.size(); ++i) {
    EXPECT_OK(execution.SetInput(i, std::as_bytes(std::span(input)), {4}));
  }
  EXPECT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
}

}  // namespace nnd
