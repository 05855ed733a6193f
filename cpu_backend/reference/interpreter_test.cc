#include "cpu_backend/reference/interpreter.h"

#include "cpu_backend/reference/reference_device.h"
#include "nnd/graph_builder.h"
#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

/// out = x + x if the first input is true, and otherwise -x.
Graph Branching() {
  GraphBuilder main;
  const uint32_t condition = main.Input(kTensorBool8, {1});
  const uint32_t x = main.Input(kTensorFloat32, {2});
  main.MarkOutput(main.Temporary(kTensorFloat32));
  main.AddOperation(kIf, {condition, main.SubgraphReference(1), main.SubgraphReference(2), x},
                    main.subgraph().outputs);
  Graph graph = main.Build();
  for (const bool taken : {true, false}) {
    GraphBuilder branch;
    const uint32_t in = branch.Input(kTensorFloat32, Shape::UnknownRank());
    branch.MarkOutput(taken ? branch.Apply(kAdd, {in, in, branch.Int32(0)})
                            : branch.Apply(kNeg, {in}));
    graph.subgraphs.push_back(branch.subgraph());
  }
  return graph;
}

/// Takes (list, i, step, limit). While i < limit, appends i to the list and adds step to i.
Graph Appending(const Shape& list_shape = {kUnknownDim}) {
  GraphBuilder main;
  GraphBuilder condition;
  GraphBuilder body;
  for (GraphBuilder* builder : {&main, &condition, &body}) {
    builder->Input(kTensorInt32, builder == &body ? list_shape : Shape{kUnknownDim});
    for (int i = 0; i < 3; ++i) builder->Input(kTensorInt32, {1});
  }
  main.MarkOutput(main.Temporary(kTensorInt32));
  main.AddOperation(kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), 0, 1, 2, 3},
                    main.subgraph().outputs);
  condition.MarkOutput(condition.Temporary(kTensorBool8, {1}));
  condition.AddOperation(kLess, {1, 3}, condition.subgraph().outputs);
  body.MarkOutput(body.Apply(kConcatenation, {0, 1, body.Int32(0)}));
  body.MarkOutput(body.Apply(kAdd, {1, 2, body.Int32(0)}));
  return {.subgraphs = {main.subgraph(), condition.subgraph(), body.subgraph()}};
}

Operands LoopInputs(int32_t step, int32_t limit) {
  return {IntList({-1}), IntList({0}), IntList({step}), IntList({limit})};
}

Status Interpret(const Graph& graph, const Operands& inputs, const Request& request) {
  std::vector<Value> values;
  for (const TestTensor& input : inputs) values.push_back({Tensor::Declared(input)});
  return Interpreter(graph, KernelTable::Standard(), request, nullptr)
      .RunSubgraph(0, values)
      .status();
}

TEST(Interpreter, RunsOneBranch) {
  const TestTensor x = Floats({2}, {1, 2});
  EXPECT_OK(CompareValues(RunGraph(Branching(), {Bools({1}, {1}), x}), {2}, {2, 4}));
  EXPECT_OK(CompareValues(RunGraph(Branching(), {Bools({1}, {0}), x}), {2}, {-1, -2}));
  EXPECT_ERROR(RunGraph(Branching(), {OmittedTensor(kTensorBool8), x}), Code::kBadData, "omitted");
}

TEST(Interpreter, LetsLoopStateGrow) {
  EXPECT_OK(CompareValues(RunGraph(Appending(), LoopInputs(2, 5)), {4}, {-1, 0, 2, 4}));
}

TEST(Interpreter, ReturnsTheInputsOfALoopThatNeverRuns) {
  EXPECT_OK(CompareValues(RunGraph(Appending(), LoopInputs(1, 0)), {1}, {-1}));
}

TEST(Interpreter, RefusesStateThatOutgrowsItsDeclaredShape) {
  EXPECT_ERROR(RunGraph(Appending({1}), LoopInputs(1, 2)), Code::kOpFailed,
               "input 0 has shape [2], but is declared as [1]");
}

TEST(Interpreter, EndsAnEndlessLoop) {
  const Operands endless = LoopInputs(0, 1);
  EXPECT_ERROR(Interpret(Appending(), endless, {.loop_timeout_ns = 5'000'000}),
               Code::kMissedDeadlineTransient, "timeout of 5 ms");
  EXPECT_ERROR(Interpret(Appending(), endless,
                         {.deadline = Deadline::After(5'000'000), .loop_timeout_ns = UINT64_MAX}),
               Code::kMissedDeadlineTransient, "deadline");

  class Canceller final : public ExecutionControl {
    Status Checkpoint() override { return ++calls_ < 20 ? Status() : Fail(Code::kCancelled, "no"); }
    int calls_ = 0;
  } canceller;
  EXPECT_ERROR(
      Interpret(Appending(), endless, {.loop_timeout_ns = UINT64_MAX, .control = &canceller}),
      Code::kCancelled, "WHILE");
}

TEST(Interpreter, FreesEachTemporaryAfterItsLastReader) {
  constexpr uint64_t kTensorBytes = 4000;
  GraphBuilder builder;
  uint32_t last = builder.Add(Counting({1000}));
  for (int i = 0; i < 20; ++i) {
    builder.Apply(kAbs, {last});  // Never read.
    last = builder.Apply(kNeg, {last});
  }
  builder.MarkOutput(last);
  const Graph graph = builder.Build();
  const auto device = CreateReferenceDevice();
  const auto account = std::make_shared<MemoryAccount>("the test's limit", 2 * kTensorBytes);
  EXPECT_OK(CompareValues(RunGraph(*device, graph, {}, {.account = account}), {1000},
                          Numbers(Counting({1000}))));
  EXPECT_EQ(account->used_bytes(), 0U);
  account->set_limit_bytes(2 * kTensorBytes - 1);
  EXPECT_ERROR(RunGraph(*device, graph, {}, {.account = account}),
               Code::kResourceExhaustedTransient, "the test's limit");
}

TEST(Interpreter, RefusesAShapeThatContradictsTheGraph) {
  const TestTensor output{.shape = {3}};
  EXPECT_ERROR(RunOperation(kAbs, {Counting({2})}, {output}), Code::kOpFailed,
               "operation 0 (ABS): output 0 has shape [2], but is declared as [3]");
}

TEST(Interpreter, GivesKernelsACopyThatTheClientCannotRewrite) {
  GraphBuilder builder;
  const uint32_t indices = builder.Input(kTensorInt32, {1});
  builder.MarkOutput(
      builder.Apply(kGather, {builder.Add(Counting({3})), builder.Int32(0), indices}));
  ASSERT_ASSIGN(const auto model, CreateReferenceDevice()->Prepare(
                                      std::make_shared<const Graph>(builder.Build()), {}));

  struct Rewriter final : ExecutionControl {
    Status Checkpoint() override {
      index = INT32_MAX;
      return {};
    }
    int32_t index = 2;
  } rewriter;
  float result = 0;
  const Argument input{reinterpret_cast<std::byte*>(&rewriter.index), sizeof(int32_t), {1}};
  const Argument output{reinterpret_cast<std::byte*>(&result), sizeof(float), {1}};
  OutputShape shape;
  Outcome outcome{.output_shapes = {&shape, 1}};
  EXPECT_OK(model->Execute({.inputs = {&input, 1}, .outputs = {&output, 1}, .control = &rewriter},
                           outcome));
  EXPECT_EQ(rewriter.index, INT32_MAX);
  EXPECT_EQ(result, 2);
}

TEST(KernelTable, HasEveryStandardOperation) {
  for (const OpSpec& spec : AllOps()) {
    EXPECT_EQ(KernelTable::Standard().Find({}, spec.type) == nullptr, IsControlFlow(spec.type))
        << spec.name;
  }
}

TEST(KernelTable, TakesTheKernelsOfAnExtension) {
  Graph graph =
      SingleOperation(OpType{ExtensionType(1, 7)}, {Counting({5})}, {OutputOf(kTensorInt32)});
  graph.extensions = {"com.example.count"};
  EXPECT_ERROR(RunGraph(graph, {}), Code::kUnsupported, "no kernel");

  const auto count = [](const KernelContext& op) -> Status {
    NND_TRY(op.AllocateOutput(0, {1}));
    *op.output(0).as<int32_t>() = static_cast<int32_t>(op.input(0).elements());
    return {};
  };
  KernelTable kernels = KernelTable::Standard();
  kernels.Add({OpType{7}, count}, "com.example.count");
  EXPECT_OK(CompareValues(RunGraph(*CreateReferenceDevice(kernels), graph, {}), {1}, {5}));
}

}  // namespace
}  // namespace nnd
