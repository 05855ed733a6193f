#include "tests/support/graphs.h"

#include <random>

#include "nnd/graph_builder.h"
#include "tools/random_graph/compare.h"
#include "tools/random_graph/random_graph.h"

namespace nnd {
namespace {

using enum OperandType;

uint32_t Sum(GraphBuilder& builder, uint32_t a, uint32_t b, const Shape& shape) {
  return builder.Apply(OpType::kAdd, {a, b, builder.Int32(0)}, shape);
}

Subgraph Less(GraphBuilder& builder, uint32_t a, uint32_t b) {
  const uint32_t verdict = builder.Temporary(kTensorBool8, {1});
  builder.AddOperation(OpType::kLess, {a, b}, {verdict});
  builder.MarkOutput(verdict);
  return builder.subgraph();
}

uint32_t InputLike(GraphBuilder& builder, const Operand& operand) {
  return builder.Input(operand.type, operand.shape, operand.quantization);
}

/// Adds an operation with outputs like those of `inner`, which become the subgraph's.
void AddCall(GraphBuilder& builder, OpType type, std::vector<uint32_t> inputs,
             const Subgraph& inner) {
  for (const uint32_t index : inner.outputs) {
    const Operand& output = inner.operands[index];
    builder.MarkOutput(builder.Temporary(output.type, output.shape, output.quantization));
  }
  builder.AddOperation(type, std::move(inputs), builder.subgraph().outputs);
}

/// Makes room for a new main subgraph. The old one becomes subgraph 1.
void Demote(Graph& graph) {
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operand& operand : subgraph.operands) operand.subgraph += operand.type == kSubgraph;
  }
  graph.subgraphs.emplace(graph.subgraphs.begin());
}

std::vector<TensorValue> ValuesOf(const std::vector<TestTensor>& tensors) {
  std::vector<TensorValue> values;
  for (const TestTensor& tensor : tensors) values.push_back({tensor.shape, tensor.value});
  return values;
}

}  // namespace

Graph Chain(const std::vector<OpType>& operations, const Shape& shape) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, shape);
  uint32_t value = x;
  for (const OpType type : operations) {
    std::vector<uint32_t> inputs{value, x};
    if (type != OpType::kMaximum) inputs.push_back(builder.Int32(0));
    value = builder.Apply(type, inputs, shape);
  }
  builder.MarkOutput(value);
  return builder.Build();
}

Graph CountingLoop() {
  GraphBuilder main;
  for (int i = 0; i < 3; ++i) main.Input(kTensorFloat32, {1});
  GraphBuilder condition = main;
  GraphBuilder body = main;
  body.MarkOutput(Sum(body, 0, 2, {1}));
  AddCall(main, OpType::kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), 0, 1, 2},
          body.subgraph());
  return {.subgraphs = {main.subgraph(), Less(condition, 0, 1), body.subgraph()}};
}

Graph TileThenAdd() {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, {2});
  const uint32_t count = builder.Input(kTensorInt32, {1});
  const uint32_t tiled = builder.Apply(OpType::kTile, {x, count}, {kUnknownDim});
  builder.MarkOutput(Sum(builder, tiled, tiled, {kUnknownDim}));
  return builder.Build();
}

GraphCase InsideIf(GraphCase inner, bool condition) {
  Demote(inner.graph);
  const Subgraph& branch = inner.graph.subgraphs[1];
  GraphBuilder main;
  std::vector<uint32_t> inputs{0, main.SubgraphReference(1), main.SubgraphReference(1)};
  for (const uint32_t index : branch.inputs) {
    inputs.push_back(InputLike(main, branch.operands[index]));
  }
  inputs[0] = main.Input(kTensorBool8, {1});
  inner.inputs.push_back({{1}, Bytes::Of<uint8_t>({static_cast<uint8_t>(condition)})});
  AddCall(main, OpType::kIf, inputs, branch);
  inner.graph.main() = main.subgraph();
  return inner;
}

GraphCase InsideWhile(GraphCase inner, int32_t iterations) {
  Demote(inner.graph);
  const Subgraph work = inner.graph.subgraphs[1];
  const auto condition_index = static_cast<uint32_t>(inner.graph.subgraphs.size());
  GraphBuilder main;
  GraphBuilder condition;
  GraphBuilder body;
  body.subgraph() = work;
  body.subgraph().inputs.clear();
  // The state is the results, then a counter; the inputs come after it.
  std::vector<uint32_t> arguments{main.SubgraphReference(condition_index),
                                  main.SubgraphReference(1)};
  for (const uint32_t index : work.outputs) {
    const Operand& result = work.operands[index];
    const Bytes zeros = Bytes::Of(std::vector<uint8_t>(SizeBytes(result.type, result.shape)));
    arguments.push_back(main.Constant(result.type, result.shape, zeros, result.quantization));
    InputLike(condition, result);
    InputLike(body, result);
  }
  arguments.push_back(main.Int32Vector({0}));
  const uint32_t count = condition.Input(kTensorInt32, {1});
  const uint32_t counter = body.Input(kTensorInt32, {1});
  body.MarkOutput(Sum(body, counter, body.Int32Vector({1}), {1}));
  for (const uint32_t index : work.inputs) {
    arguments.push_back(InputLike(main, work.operands[index]));
    InputLike(condition, work.operands[index]);
    body.subgraph().inputs.push_back(index);
  }
  AddCall(main, OpType::kWhile, arguments, work);
  inner.graph.main() = main.subgraph();
  inner.graph.subgraphs[1] = body.subgraph();
  inner.graph.subgraphs.push_back(Less(condition, count, condition.Int32Vector({iterations})));
  return inner;
}

GraphCase WithUnknownShapes(GraphCase known) {
  Subgraph& main = known.graph.main();
  for (uint32_t index = 0; index < main.operands.size(); ++index) {
    Operand& operand = main.operands[index];
    if (operand.lifetime == Lifetime::kConstant && operand.type == kTensorInt32 &&
        operand.shape.rank() == 1) {
      known.inputs.push_back({operand.shape, std::exchange(operand.value, {})});
      operand.lifetime = Lifetime::kInput;
      main.inputs.push_back(index);
    } else if (operand.lifetime <= Lifetime::kOutput && operand.shape.has_rank() &&
               operand.type != kTensorQuant8SymmPerChannel) {
      operand.shape = Shape::UnknownDims(operand.shape.rank());
    }
  }
  return known;
}

GraphCase RandomNestedGraph(uint64_t seed) {
  std::mt19937_64 random(seed);
  std::optional<GraphCase> made;
  while (!made) made = RandomGraph(random(), {.operations = 2 + random() % 10});
  for (uint64_t depth = random() % 3; depth > 0; --depth) {
    const uint64_t choice = random() % 5;
    made = choice < 2 ? InsideIf(*made, choice == 0)
                      : InsideWhile(*made, static_cast<int32_t>(choice - 1));
  }
  return random() % 3 == 0 ? WithUnknownShapes(*made) : *made;
}

std::vector<TestTensor> InputsOf(const GraphCase& graph_case) {
  std::vector<TestTensor> inputs;
  for (const TensorValue& value : graph_case.inputs) {
    TestTensor& input = inputs.emplace_back(graph_case.graph.main().input(inputs.size()));
    input.shape = value.shape;
    input.value = value.bytes;
  }
  return inputs;
}

Status MatchesReference(const GraphCase& graph_case, const Result<std::vector<TestTensor>>& run) {
  NND_ASSIGN(const auto expected, RunGraph(graph_case.graph, InputsOf(graph_case)));
  NND_TRY(run.status());
  return CompareOutputs(graph_case.graph, ValuesOf(expected), ValuesOf(*run), {0, 0, 0});
}

}  // namespace nnd
