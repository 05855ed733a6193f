// Every operation, at a size that takes a while, lets other work in and can be cancelled. Times are
// the thread's own on a core, so a busy machine does not change them.
#include <algorithm>
#include <ctime>
#include <string>
#include <utility>

#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "nnd/graph_builder.h"
#include "tests/support/expect.h"
#include "tests/support/large_cases.h"

namespace nnd {
namespace {

using enum OperandType;

uint64_t ThreadNs() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

/// Notes how the work is spread between checkpoints, and fails the one numbered `failing`.
class Stopwatch final : public ExecutionControl {
 public:
  explicit Stopwatch(uint64_t failing = UINT64_MAX) : failing_(failing) {}

  Status Checkpoint() override {
    Lap();
    return ++checkpoints == failing_ ? Status(Code::kCancelled, "cancelled") : Status();
  }
  void Lap() {
    const uint64_t now_ns = ThreadNs();
    longest_ns = std::max(longest_ns, now_ns - last_ns_);
    total_ns += now_ns - last_ns_;
    last_ns_ = now_ns;
  }

  uint64_t checkpoints = 0;
  uint64_t longest_ns = 0;
  uint64_t total_ns = 0;

 private:
  const uint64_t failing_;
  uint64_t last_ns_ = ThreadNs();
};

/// IF or WHILE, passing on a large tensor unchanged.
Graph LargeControlFlow(OpType type) {
  const Shape shape{4'000'000};
  GraphBuilder body;
  body.MarkOutput(body.Apply(OpType::kAbs, {body.Input(kTensorFloat32, shape)}, shape));
  GraphBuilder condition;
  condition.Input(kTensorFloat32, shape);
  const uint32_t never = condition.Temporary(kTensorBool8, {1});
  condition.AddOperation(OpType::kLogicalNot,
                         {condition.Constant(kTensorBool8, {1}, Bytes::Of<uint8_t>({1}))}, {never});
  condition.MarkOutput(never);
  GraphBuilder main;
  const uint32_t x = main.Input(kTensorFloat32, shape);
  const uint32_t y = main.Temporary(kTensorFloat32, shape);
  if (type == OpType::kIf) {
    main.AddOperation(type,
                      {main.Constant(kTensorBool8, {1}, Bytes::Of<uint8_t>({1})),
                       main.SubgraphReference(1), main.SubgraphReference(1), x},
                      {y});
  } else {
    main.AddOperation(type, {main.SubgraphReference(2), main.SubgraphReference(1), x}, {y});
  }
  main.MarkOutput(y);
  Graph graph{.subgraphs = {main.subgraph(), body.subgraph()}};
  if (type == OpType::kWhile) graph.subgraphs.push_back(condition.subgraph());
  graph.main().operands[x].value = Repeating(OutputOf(kTensorFloat32), shape, {1}).value;
  return graph;
}

class CheckpointsTest : public testing::TestWithParam<bool> {
 protected:
  static constexpr uint64_t kOutputBytes = 32 << 20;

  /// The graph's one input has yet to give up its value.
  void ExpectCheckpoints(Graph graph) {
    Operand& operand = graph.main().operands[graph.main().inputs[0]];
    const Bytes value = std::exchange(operand.value, {});
    operand.lifetime = Lifetime::kInput;
    const Argument input{const_cast<std::byte*>(value.data()), value.size(), operand.shape};
    ASSERT_OK(ValidateGraph(graph));
    ASSERT_ASSIGN(const auto model,
                  device_->Prepare(std::make_shared<Graph>(graph), {.threads = 1}));
    std::vector<Argument> outputs;
    for (size_t i = 0; i < graph.main().outputs.size(); ++i) {
      if (i == room_.size()) room_.push_back(*Buffer::Allocate(kOutputBytes, nullptr, "an output"));
      outputs.push_back({room_[i].data(), kOutputBytes, graph.main().output(i).shape});
    }
    const auto run = [&](Stopwatch watch, Code expected) {
      std::vector<OutputShape> shapes;
      for (const Argument& output : outputs) shapes.push_back({output.shape});
      Outcome outcome{.output_shapes = shapes};
      const Status status =
          model->Execute({.inputs = {&input, 1}, .outputs = outputs, .control = &watch}, outcome);
      watch.Lap();
      EXPECT_EQ(status.code(), expected) << status;
      return watch;
    };

    // nnd-cpu divides only loops that it estimates at over 4 ms, and its estimates assume a cache.
    const uint64_t short_ns = GetParam() ? 12'000'000 : 2'000'000;
    // What is missing shows in every run, and an interrupt or a first touch of memory does not.
    for (int attempt = 1;; ++attempt) {
      const Stopwatch whole = run(Stopwatch(), Code::kOk);
      if (whole.longest_ns > std::max(short_ns, whole.total_ns / 4) && attempt < 5) continue;
      EXPECT_LE(whole.longest_ns, std::max(short_ns, whole.total_ns / 4))
          << "of " << whole.total_ns << " ns with " << whole.checkpoints << " checkpoints";
      if (GetParam() || whole.checkpoints < 2) return;
      const uint64_t middle = whole.checkpoints / 2;
      EXPECT_EQ(run(Stopwatch(middle), Code::kCancelled).checkpoints, middle);
      return;
    }
  }

 private:
  std::shared_ptr<Device> device_ = GetParam() ? CreateTunedDevice() : CreateReferenceDevice();
  std::vector<Buffer> room_;
};

TEST_P(CheckpointsTest, NoOperationHoldsOnToItsCore) {
#ifndef __OPTIMIZE__
  GTEST_SKIP() << "the kernels' estimates are those of optimized code";
#endif
  for (const OpSpec& spec : AllOps()) {
    SCOPED_TRACE(Name(spec.type));
    if (IsControlFlow(spec.type)) {
      ExpectCheckpoints(LargeControlFlow(spec.type));
      continue;
    }
    EXPECT_FALSE(LargeCasesOf(spec.type).empty());
    for (const LargeCase& large : LargeCasesOf(spec.type)) {
      SCOPED_TRACE(large.operands);
      ExpectCheckpoints(LargeGraphOf(ParseExample(spec.type, large.operands, large.main)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CheckpointsTest, testing::Bool(),
                         [](const auto& tuned) { return tuned.param ? "Tuned" : "Reference"; });

// nnd-cpu has other ways for these sizes.
TEST(LongKernelsTest, MatchTheReference) {
  constexpr LargeCase kDivided[] = {
      {"REDUCE_MAX", "T[700000,3]=1,-2,3,9,4,1,6,2,8,5,-7 i=0 false"},
      {"REDUCE_SUM", "T[2,40000,130] i=1 false"},
      {"MEAN", "T[600000,3] i=0 1"},
      {"MEAN", "T[600000,3] i=0 1", kTensorQuant8Asymm},
      {"AVERAGE_POOL_2D", "T[1,800,800,2] 2 1 1 799 799 3"},
      {"MAX_POOL_2D", "T[1,800,800,2]=-9,-4,-7,-100,-3,-8 2 1 1 799 799 0",
       kTensorQuant8AsymmSigned},
      {"MAX_POOL_2D", "T[1,2,1500,2] 1 1 1 600 2 0"},
      {"RESIZE_BILINEAR", "T[1,2,7,2] 100000 3 false false true"},
      {"RESIZE_BILINEAR", "T[1,2,7,2]=0,200,90 100000 3 false false true", kTensorQuant8Asymm},
      {"RESIZE_NEAREST_NEIGHBOR", "T[1,2,7,2] 100000 3 false false true"},
      {"GATHER", "T[50000,3] 1 i=2,0"},
      {"GATHER", "T[2,2,150000] 1 i=1,0"},
      {"DYNAMIC_QUANTIZE", "f[600000] > p f p"},
  };
  for (const LargeCase& large : kDivided) {
    SCOPED_TRACE(fmt::format("{} {}", large.operations, large.operands));
    const auto named = [&](const OpSpec& spec) { return Name(spec.type) == large.operations; };
    const Example example =
        ParseExample(std::ranges::find_if(AllOps(), named)->type, large.operands, large.main);
    Graph graph = LargeGraphOf(example);
    Operand& operand = graph.main().operands[graph.main().inputs[0]];
    operand.value = {};
    operand.lifetime = Lifetime::kInput;
    ASSERT_ASSIGN(const Operands expected, RunGraph(graph, {example.inputs[0]}));
    EXPECT_OK(CompareValues(RunGraph(*CreateTunedDevice(), graph, {example.inputs[0]}),
                            expected[0].shape, Numbers(expected[0]),
                            expected[0].type == kTensorFloat32 ? 1e-4 : 1));
  }
}

}  // namespace
}  // namespace nnd
