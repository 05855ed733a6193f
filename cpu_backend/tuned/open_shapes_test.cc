// One compiled model against the reference, through sequences of shapes.
#include <algorithm>
#include <map>
#include <random>

#include "core/memory/buffer.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "tests/support/expect.h"
#include "tests/support/open_graphs.h"
#include "tests/support/run_graph.h"
#include "tests/support/trial.h"
#include "tools/random_graph/random_graph.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

/// `value`, repeated or cut to `shape`.
TestTensor Resized(const Operand& operand, const Bytes& value, const Shape& shape) {
  std::vector<std::byte> bytes(SizeBytes(operand.type, shape));
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = value.data()[i % value.size()];
  return MakeTensor(operand.type, shape, bytes, operand.quantization);
}

class BothDevices {
 public:
  explicit BothDevices(const Graph& graph, const CompilerOptions& options = {.min_threaded_ns = 0})
      : graph_(std::make_shared<const Graph>(graph)) {
    EXPECT_OK(ValidateGraph(graph).status());
    reference_ = *reference_device_->Prepare(graph_, {});
    compiled_ = *CreateDevice(options)->Prepare(graph_, {});
  }

  /// Both fail, or both give the same.
  Status Compare(const std::vector<TestTensor>& inputs) {
    const auto expected = RunPrepared(*reference_, *graph_, inputs);
    const auto actual = RunPrepared(*compiled_, *graph_, inputs);
    if (!expected.ok()) {
      return actual.ok() ? expected.status().Within("only the reference fails") : Status();
    }
    NND_TRY(actual.status());
    ++valid_runs;
    for (size_t i = 0; i < expected->size(); ++i) {
      NND_TRY(CompareTensors(graph_->main().output(i), {(*expected)[i].shape, (*expected)[i].value},
                             {(*actual)[i].shape, (*actual)[i].value}, Tolerance::For(*graph_)));
    }
    return {};
  }

  int valid_runs = 0;

 private:
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<Device> reference_device_ = CreateReferenceDevice();
  std::shared_ptr<PreparedModel> reference_;
  std::shared_ptr<PreparedModel> compiled_;
};

std::string ListShapes(const std::vector<TestTensor>& inputs) {
  std::string text;
  for (const TestTensor& input : inputs) text += ToString(input.shape);
  return text;
}

/// Returns how many runs with new shapes were valid.
int RunAtOtherShapes(uint64_t seed, const RandomGraphOptions& options) {
  const std::optional<GraphCase> fixed = RandomGraph(seed, options);
  if (!fixed) return 0;
  Graph graph = fixed->graph;
  for (Operand& operand : graph.main().operands) {
    if (operand.lifetime <= Lifetime::kOutput) {
      operand.shape = Shape::UnknownDims(operand.shape.rank());
    }
  }
  BothDevices devices(graph);
  std::mt19937_64 random(seed);
  for (int run = 0; run < 12; ++run) {
    // Equal dimensions change together, or few graphs would stay valid.
    std::map<int64_t, int64_t> changes;
    std::vector<TestTensor> inputs;
    for (const TensorValue& value : fixed->inputs) {
      Shape shape = value.shape;
      for (size_t axis = 0; run > 0 && value.bytes.size() > 0 && axis < shape.rank(); ++axis) {
        const int64_t other = random() % 2 == 0 ? shape[axis] : random() % 11;
        shape[axis] = changes.try_emplace(shape[axis], other).first->second;
      }
      inputs.push_back(Resized(graph.main().input(inputs.size()), value.bytes, shape));
    }
    const Status status = devices.Compare(inputs);
    EXPECT_OK(status) << "seed " << seed << ", run " << run << ": " << ListShapes(inputs) << "\n"
                      << ToString(*fixed);
    if (!status.ok()) break;
  }
  return devices.valid_runs - 1;
}

TEST(OpenShapesTest, EachOperationMatchesAtOtherShapes) {
  int valid = 0;
  for (const OpForm& form : AllOpForms()) {
    for (uint64_t seed = 0; seed < Seeds(2); ++seed) valid += RunAtOtherShapes(seed, {{form}});
  }
  EXPECT_GT(valid, 5 * std::ssize(AllOpForms()));
}

TEST(OpenShapesTest, AnyOperationsMatchAtOtherShapes) {
  int valid = 0;
  for (uint64_t seed = 0; seed < Seeds(150); ++seed) {
    valid += RunAtOtherShapes(seed, {.operations = 5});
  }
  EXPECT_GT(valid, 200);
}

TEST(OpenShapesTest, GraphsThatComputeTheirShapesMatch) {
  const std::vector<CompilerOptions> passes = EachPass();
  const std::vector<CompilerOptions> isas = EachIsa();
  constexpr int64_t kSizes[] = {0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17};
  int valid = 0;
  for (uint64_t seed = 0; seed < Seeds(300); ++seed) {
    const GraphCase open = RandomOpenGraph(seed);
    BothDevices devices(
        open.graph, seed % 4 == 0 ? passes[seed / 4 % passes.size()] : isas[seed % isas.size()]);
    std::mt19937_64 random(seed);
    const auto size = [&] { return kSizes[random() % std::size(kSizes)]; };
    for (int run = 0; run < 16; ++run) {
      const Operand& image = open.graph.main().input(0);
      const Shape shape{size() % 4, size(), size(), image.shape.back()};
      ASSERT_OK(devices.Compare({Resized(image, open.inputs[0].bytes, shape)}))
          << "seed " << seed << ", run " << run << ": " << shape << "\n"
          << ToString(open);
    }
    valid += devices.valid_runs;
  }
  EXPECT_GT(valid, 2000);
}

class CheckpointCounter final : public ExecutionControl {
 public:
  Status Checkpoint() override {
    ++count;
    return {};
  }
  int count = 0;
};

/// Each pass has a checkpoint for each node, and binding one for each kernel that it makes.
int CheckpointsOfRun(const PreparedModel& model, const Shape& shape) {
  const Buffer input = *Buffer::Allocate(SizeBytes(kTensorFloat32, shape), nullptr, "an input");
  const Buffer output = *Buffer::Allocate(1 << 20, nullptr, "an output");
  const Argument in{input.data(), input.size(), shape};
  const Argument out{output.data(), output.size(), Shape::UnknownRank()};
  OutputShape result;
  Outcome outcome{{&result, 1}};
  CheckpointCounter counter;
  EXPECT_OK(
      model.Execute({.inputs = {&in, 1}, .outputs = {&out, 1}, .control = &counter}, outcome));
  return counter.count;
}

/// [1, ?, 32] to the same, as exporters spell it: with a reshape to sizes that are computed.
Graph SelfAttention() {
  Trial t;
  const uint32_t x = t.Input(kTensorFloat32, {1, kUnknownDim, 32});
  const uint32_t dims = t.Run(kShape, {x}, {{kTensorInt32}})[0];
  const uint32_t rows = t.Apply(kSlice, {dims, t.Int32Vector({0}), t.Int32Vector({2})});
  const uint32_t split = t.Apply(kConcatenation, {rows, t.Int32Vector({4, 8}), t.Int32(0)});
  const auto heads = [&](const std::vector<int32_t>& order) {
    const uint32_t y = t.Apply(kMatMul, {x, t.RandomConstant({32, 32})});
    return t.Apply(kTranspose, {t.Apply(kReshape, {y, split}), t.Int32Vector(order)});
  };
  const uint32_t scores = t.Apply(kMatMul, {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  const uint32_t mixed =
      t.Apply(kMatMul, {t.Apply(kSoftmax, {scores, t.Float32(1)}), heads({0, 2, 1, 3})});
  t.Apply(kReshape, {t.Apply(kTranspose, {mixed, t.Int32Vector({0, 2, 1, 3})}), dims});
  return t.Finish().graph;
}

TEST(OpenShapesTest, FromTheThirdShapeOnNoPassRunsAndNoWeightsAreAdded) {
  const auto account = std::make_shared<MemoryAccount>("the test's limit", 1 << 30);
  ASSERT_ASSIGN(const auto model,
                CreateDevice({})->Prepare(std::make_shared<Graph>(SelfAttention()),
                                          {.threads = 1, .account = account}));
  CheckpointsOfRun(*model, {1, 5, 32});
  // The sizes of heads are not mistaken for this one.
  const int compiling = CheckpointsOfRun(*model, {1, 8, 32});
  const int repeating = CheckpointsOfRun(*model, {1, 8, 32});
  EXPECT_GT(compiling, 10 * repeating);
  uint64_t early_bytes = 0;
  for (int64_t tokens = 60; tokens >= 2; --tokens) {
    EXPECT_LE(CheckpointsOfRun(*model, {1, tokens, 32}), 2 * repeating) << tokens;
    if (tokens == 50) early_bytes = account->used_bytes();
  }
  EXPECT_LE(account->used_bytes(), early_bytes * 5 / 4);
}

TEST(OpenShapesTest, WeightsArePackedBeforeTheFirstRunAndAShortOutputRunsNoKernel) {
  constexpr int64_t kSide = 256;
  Trial t;
  t.Apply(kMatMul,
          {t.Input(kTensorFloat32, {kUnknownDim, kSide}), t.RandomConstant({kSide, kSide})});
  const auto account = std::make_shared<MemoryAccount>("the test's limit", 1 << 30);
  ASSERT_ASSIGN(
      const auto model,
      CreateDevice({})->Prepare(std::make_shared<Graph>(t.Finish().graph), {.account = account}));
  EXPECT_GE(account->used_bytes(), kSide * kSide * sizeof(float));

  struct NoKernel final : ExecutionObserver {
    void OnOperation(uint32_t /*index*/, std::string_view kernel, uint64_t /*start_ns*/,
                     uint64_t /*end_ns*/) override {
      ADD_FAILURE() << kernel;
    }
  } nothing_runs;
  ASSERT_ASSIGN(const Buffer memory, Buffer::Allocate(1 << 16, nullptr, "arguments"));
  const Argument in{memory.data(), 3 * kSide * sizeof(float), {3, kSide}};
  const Argument out{memory.data() + in.size_bytes, 16, Shape::UnknownRank()};
  OutputShape shape;
  Outcome outcome{{&shape, 1}};
  EXPECT_ERROR(model->Execute({.inputs = {&in, 1}, .outputs = {&out, 1}, .observer = &nothing_runs},
                              outcome),
               Code::kOutputInsufficientSize, "needs 3072 bytes");
  EXPECT_EQ(shape.shape, in.shape);
}

TEST(OpenShapesTest, AShapeGivesTheSameBitsWhateverRanBetween) {
  const Graph graph = SelfAttention();
  ASSERT_ASSIGN(const auto model, CreateDevice({})->Prepare(std::make_shared<Graph>(graph), {}));
  const Bytes values = Bytes::Of<float>({0.3F, -1.7F, 0.9F, 1.1F, -0.2F, 0.05F, 2});
  std::map<int64_t, std::vector<double>> first;
  for (int round = 0; round < 2; ++round) {
    for (int64_t tokens = 9; tokens >= 1; --tokens) {
      ASSERT_ASSIGN(
          const auto outputs,
          RunPrepared(*model, graph, {Resized(graph.main().input(0), values, {1, tokens, 32})}));
      EXPECT_EQ(first.try_emplace(tokens, Numbers(outputs[0])).first->second, Numbers(outputs[0]));
    }
  }
}

TEST(OpenShapesTest, ABranchAndAParameterFollowTheirInputs) {
  const auto branch = [](OpType type) {
    GraphBuilder builder;
    builder.MarkOutput(builder.Apply(type, {builder.Input(kTensorFloat32, {kUnknownDim})}));
    return builder.subgraph();
  };
  Trial t;
  const uint32_t x = t.Input(kTensorFloat32, {kUnknownDim});
  const uint32_t part = t.Apply(kSlice, {x, t.Int32Vector({0}), t.Input(kTensorInt32, {1})});
  t.Run(kIf, {t.Input(kTensorBool8, {1}), t.SubgraphReference(1), t.SubgraphReference(2), part},
        {{kTensorFloat32}});
  Graph graph = t.Finish().graph;
  graph.subgraphs.insert(graph.subgraphs.end(), {branch(kExp), branch(kNeg)});
  BothDevices devices(graph);
  std::mt19937_64 random(1);
  for (int run = 0; run < 100; ++run) {
    const int64_t size = 1 + random() % 8;
    ASSERT_OK(devices.Compare(
        {Resized(graph.main().input(0), Bytes::Of<float>({1, 2, -3}), {size}),
         Ints({1}, {static_cast<int32_t>(random() % 7) - 1}),
         MakeTensor<uint8_t>(kTensorBool8, {1}, {static_cast<uint8_t>(random() % 2)})}));
  }
  EXPECT_GT(devices.valid_runs, 50);
}

/// While the count is below its limit, a loop appends a function of `piece`, or of all so far.
Graph AppendingLoop(bool reads_all) {
  const auto inputs = [](GraphBuilder& b) {
    return std::array{b.Input(kTensorInt32, {1}), b.Input(kTensorFloat32, {kUnknownDim, 3}),
                      b.Input(kTensorFloat32, {kUnknownDim, 3}), b.Input(kTensorInt32, {1})};
  };
  GraphBuilder condition;
  const auto seen = inputs(condition);
  const uint32_t more = condition.Temporary(kTensorBool8, {1});
  condition.AddOperation(kLess, {seen[0], seen[3]}, {more});
  condition.MarkOutput(more);

  GraphBuilder body;
  const auto [count, all, piece, limit] = inputs(body);
  body.MarkOutput(body.Apply(kAdd, {count, body.Int32Vector({1}), body.Int32(0)}, {1}));
  const uint32_t added =
      reads_all ? body.Apply(kReduceMax, {all, body.Int32Vector({0}), body.Bool(true)}) : piece;
  body.MarkOutput(body.Apply(kConcatenation, {all, added, body.Int32(0)}, {kUnknownDim, 3}));
  body.MarkOutput(body.Apply(kTanh, {piece}, {kUnknownDim, 3}));

  Trial t;
  const uint32_t x = t.Input(kTensorFloat32, {kUnknownDim, 3});
  t.Run(kWhile,
        {t.SubgraphReference(1), t.SubgraphReference(2), t.Int32Vector({0}), x, x,
         t.Input(kTensorInt32, {1})},
        {{kTensorInt32}, {kTensorFloat32}});
  Graph graph = t.Finish().graph;
  graph.subgraphs.insert(graph.subgraphs.end(), {condition.subgraph(), body.subgraph()});
  return graph;
}

TEST(OpenShapesTest, ALoopWhoseStateGrowsMatches) {
  for (const bool reads_all : {false, true}) {
    const Graph graph = AppendingLoop(reads_all);
    BothDevices devices(graph);
    for (const int64_t rows : {2, 1, 5}) {
      for (const int32_t turns : {3, 0, 1, 40}) {
        ASSERT_OK(devices.Compare(
            {Resized(graph.main().input(0), Bytes::Of<float>({1, 2, -3, 0.5F}), {rows, 3}),
             Ints({1}, {turns})}));
      }
    }
    EXPECT_EQ(devices.valid_runs, 12);
  }
}

}  // namespace
}  // namespace nnd::tuned
