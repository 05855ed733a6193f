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
#include "tests/support/examples.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using enum OperandType;

struct LargeCase {
  std::string_view operations;
  std::string_view operands;  ///< As ParseExample takes them.
  OperandType main = kTensorFloat32;
};

// Most are one long row, which a kernel that stops only between rows does not get through.
constexpr LargeCase kLargeCases[] = {
    {"ABS ACOS ACOSH ASIN ASINH ATAN ATANH CEIL COS COSH ERF EXP FLOOR HARD_SWISH LOG LOGISTIC NEG "
     "RELU RELU1 RELU6 ROUND RSQRT SIGN SIN SINH SOFTPLUS SQRT TAN TANH L2_NORMALIZATION",
     "T[1,1000000]"},
    {"TANH L2_NORMALIZATION", "T[1,1000000]", kTensorFloat16},
    {"RELU", "T[1,2000000]", kTensorQuant8Asymm},
    {"LOGICAL_NOT", "T[8000000]", kTensorBool8},
    {"ELU SOFTMAX", "T[1,1000000] 0.5"},
    {"GELU", "T[1000000] true"},
    {"ADD DIV MUL SUB", "T[2000000] T[1] 0"},
    {"ADD", "T[2000000] T[1] 0", kTensorQuant8Asymm},
    {"ATAN2 MAXIMUM MINIMUM POW PRELU TRUNCATE_DIV", "T[1000000]*2"},
    {"BITWISE_AND BITWISE_OR BITWISE_XOR SHIFT_LEFT SHIFT_RIGHT", "T[1000000]*2", kTensorInt32},
    {"LOGICAL_AND LOGICAL_OR", "T[4000000]*2", kTensorBool8},
    {"MOD", "T[1000000] T[1] true"},
    {"EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", "T[2000000] T[1] > b"},
    {"SELECT", "b[2000000] T[2000000]*2"},
    {"DEQUANTIZE", "T[2000000] > f", kTensorQuant8Asymm},
    {"QUANTIZE", "f[2000000]", kTensorQuant8Asymm},
    {"CAST", "f[4000000]", kTensorFloat16},
    {"CAST NON_ZERO SHAPE", "T[1000000] > l"},
    {"RANK", "T[2000000] > 0"},
    {"QUANTIZE_LINEAR", "f[1000000,2] f[2] T[2] 1 0", kTensorQuant8Asymm},
    {"DEQUANTIZE_LINEAR", "T[1000000,2] f[2] T[2] 1 0 > f", kTensorQuant8Asymm},
    {"DYNAMIC_QUANTIZE", "f[2000000] > p f p"},

    {"RESHAPE RESHAPE_INHERIT", "T[2,1000000] i=4,-1"},
    {"SQUEEZE SQUEEZE_AXES UNSQUEEZE REVERSE", "T[2,1,1000000] i=1"},
    {"EXPAND_DIMS", "T[2,1000000] 1"},
    {"TRANSPOSE", "T[2,1000,1000] i=2,0,1"},
    {"TILE", "T[1,2] i=2,1000000"},
    {"BROADCAST_TO", "T[1,1] i=2,2000000"},
    {"CHANNEL_SHUFFLE", "T[1,3000000] 3 1"},
    {"SPACE_TO_DEPTH DEPTH_TO_SPACE", "T[1,1000,500,4] 2 false"},
    {"SPACE_TO_BATCH_ND", "T[1,999,998,2] i=2,2 i[2,2]=1,0,0,2 false"},
    {"BATCH_TO_SPACE_ND", "T[4,500,500,2] i=2,2 false"},
    {"SLICE", "T[3,1000000] i=1,0 i=2,-1"},
    {"STRIDED_SLICE", "T[3,1000000] i=0,999999 i=3,0 i=2,-1 0 0 0"},
    {"SLICE_AXES", "T[3,1000000] l=0,999999 l=3,0 l=0,1 l=2,-1"},
    {"CONCATENATION", "T[1,2000000] T[1,1] 1"},
    {"PACK", "1 T[1000000]*2"},
    {"SPLIT", "T[1,2000000] 1 2 > T T"},
    {"SPLIT_SIZES", "T[1,2000000] 1 l=1,-1 > T T"},
    {"PAD", "T[2,3] i[2,2]=0,0,2000000,1"},
    {"PAD_V2", "T[2,3] i[2,2]=0,0,2000000,1 T[1]"},
    {"MIRROR_PAD", "T[1,1000000] i[2,2]=0,0,900000,1 0"},
    {"PAD_MODE", "T[2,3] l[2,2]=0,0,500000,0 T[1] 1"},
    {"FILL", "i=2,2000000 T[1]"},
    {"RANGE", "T=1 T=4000000 T=1"},
    {"ONE_HOT", "l[1000000]=0,2 i=3 T[1]*2 -1 true"},
    {"TRIANGLE", "T[1000,2000] l=1 true"},
    {"CUMULATIVE_SUM", "T[1,2000000] l=1 true false"},
    {"MEAN", "T[2000000,2] i=0 1"},
    {"MEAN", "T[1,1000000] i=0 1", kTensorInt32},
    {"REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM", "T[1,2000000] i=1 false"},
    {"REDUCE_MAX", "T[8000000,2] i=0 false"},
    {"REDUCE_ALL REDUCE_ANY", "T[1,2000000] i=1 false", kTensorBool8},
    {"ARGMAX ARGMIN", "T[1,2000000] 1 > i"},
    {"TOPK_V2", "T[1,200000] 200000 > T i"},
    {"TOP_K_AXIS", "T[200000,1] l=200000 0 true > T l"},

    {"GATHER", "T[3,1] 0 i[2000000]=2,0"},
    {"GATHER", "T[1,2000000] 0 i=0,0"},
    {"TAKE", "T[1,3] l[1000000]=2,0,-1,1 1 0"},
    {"GATHER_ELEMENTS", "T[3,2] l[500000,2]=2,0 0"},
    {"GATHER_ND", "T[3,2] l[1000000,1]=2,0 0"},
    {"SCATTER_ELEMENTS", "T[3,2] l[500000,2]=2,0 T[500000,2] 0 1"},
    {"SCATTER_ND", "T[3,1000000] l[2,1]=2,0 T[2,1000000] 1"},
    {"REVERSE_SEQUENCE", "T[1,2000000] l=2000000 0 1"},
    {"EMBEDDING_LOOKUP", "i[1000000]=2,0 T[3,2]"},
    {"HASHTABLE_LOOKUP", "i[1000000]=2,7 i=1,2,3 T[3,2] > T p"},
    {"LSH_PROJECTION", "f[1,1] T[1000000,1] f[1000000] 3 > i"},
    {"RANDOM_MULTINOMIAL", "T[1,500000] 500000 i=1,2 > i"},

    {"CONV_2D", "T[1,66,66,64] T[64,3,3,64] B[64] 2 1 1 0"},
    {"DEPTHWISE_CONV_2D", "T[1,1000,1000,1] T[1,1000,1000,1] B[1] 2 1 1 1 0"},
    {"GROUPED_CONV_2D", "T[1,200,200,4] T[6,2,2,2] B[6] 1 1 2 2 0 false"},
    {"TRANSPOSE_CONV_2D", "T[1,200,200,2] T[5,2,2,2] B[5] 1 0 0 1 2 2 0 false"},
    {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", "T[1,1000,1000,1] 2 1 1 1000 1000 0"},
    {"MAX_POOL_2D", "T[1,1,8000,1] 2 1 1 2000 1 0"},
    {"CONV_ND", "T[1,64,500] T[64,64,500] T[64] l=1 l=1 l=0,0 0 1"},
    {"TRANSPOSE_CONV_ND", "T[1,4,100000] T[4,2,3] T[4] l=2 l=1 l=1,0 0 2 l=1 l=200000"},
    {"POOL_ND", "T[1,2,1000000] l=1000000 false l=2 l=1 l=0,0 0 0 > T l"},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "T[1,1,4,2] 400000 1 false false true"},
    {"RESIZE_ND", "T[500000,2] f- f=1,2 l- l- 2 0 0 0 -0.75f 0f true true"},
    {"GRID_SAMPLE", "T[1,500000,2,2] T[1,1,2,2] 1 2 false"},
    {"DFT", "T[1,4,2] l=131072 l=1 false false"},
    {"FULLY_CONNECTED", "T[64,8000] T[64,8000] B[64] 0"},
    {"HYBRID_FULLY_CONNECTED", "f[64,8000] w[64,8000] f[64] 0 true > f"},
    {"BLOCK_FULLY_CONNECTED", "f[64,8192] p[64,4096] f[64,256] f- f- 4 32 true > f"},
    {"ROTARY_EMBEDDING", "f[1,1000,32,64] i=1000 f[1000,32]*2 32 false > f"},
    {"ATTENTION", "f[1,400,2,32]*3 f-*2 i-*3 f-*2 0.5f 0.0f false 0 > f*3"},
    {"BATCH_MATMUL", "T[1,1,1000000]*2 false true"},
    {"MAT_MUL", "T[64,1000] T[1000,512]"},
    {"MAT_MUL", "T[1,2000000] T[2000000,1]", kTensorInt32},
    {"MAT_MUL_INTEGER", "T[64,1000] T[1000,512] T[1]*2 > i", kTensorQuant8Asymm},

    {"LOG_SOFTMAX", "T[1000000,1] 0.5 0"},
    {"LOCAL_RESPONSE_NORMALIZATION", "T[1,400000] 1 1.0 2.0 0.5 1"},
    {"INSTANCE_NORMALIZATION", "T[1,1000,1000,1] 1.0 0.0 0.01 false"},
    {"LAYER_NORM", "T[1,1000000] T[1000000]*2 1 0.01f"},
    {"RMS_NORM", "T[1,1000000] T[1000000] 1 0.01f"},

    {"RNN", "T[8,3] T[1500,3] T[1500,1500] T[1500] T[8,1500] 1 > T T"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "T[100000,1,3] T[4,3] T[4,4] T[4] T[1,4] 1 1 > T T"},
    {"BIDIRECTIONAL_SEQUENCE_RNN",
     "T[20000,2,3] T[4,3] T[4,4] T[4] T[2,4] T[6,3] T[6,6] T[6] T[2,6] T[20000,2,1] T[4,1] T[6,1] "
     "1 "
     "true true > T*3"},
    {"SVDF", "T[1,3] T[4,3] T[4,250000] T[2] T[1,1000000] 2 0 > T T"},
    {"LSTM",
     "T[1,3] T[50000,3]*4 T[50000,5]*4 T[50000]*7 T[5,50000] T[5] T[1,5] T[1,50000] 4 1.0 1.0 "
     "T[50000]*4 > T*4"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM",
     "T[2,15000,3] T- T[4,3]*3 T- T[4,4]*3 T-*4 T[4]*3 T-*2 T[2,4]*2 4 0.0 0.0 false T-*4 > T*3"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM",
     "T[8000,2,3] T[4,3]*4 T[4,4]*4 T[4]*7 T-*2 T[6,1]*4 T[6,6]*4 T[6]*7 T-*2 T[2,4]*2 T[2,6]*2 "
     "T[8000,2,1] T-*8 4 0.0 0.0 false true T-*8 > T*6"},
    {"QUANTIZED_16BIT_LSTM",
     "u[1,3] u[1500,3]*4 u[1500,1500]*4 B[1500]*4 h[1,1500] T[1,1500] > h u", kTensorQuant8Asymm},
    {"QUANTIZED_LSTM",
     "T[1,3] w[50000,3]*4 w[50000,5]*4 h[50000]*3 i[50000]*4 w[5,50000] i[5] T[1,5] h[1,50000] "
     "h[50000]*4 1f*2 0.001f*4 0 0.01f > T h T",
     kTensorQuant8AsymmSigned},
    {"INTEGER_SEQUENCE_LSTM",
     "T[5000,2,3] w[4,3]*4 w[4,4]*4 h-*3 i[4]*4 w- i- T[2,4] h[2,4] h-*4 0f*6 0 0.01f true > T h T",
     kTensorQuant8AsymmSigned},
    {"SEQUENCE_RNN",
     "T[1,1,3] T[1,2000,3] T[1,2000,2000] T[1,4000] i- T[1,1,2000] 1 0f i=1 f[2] false > T T"},
    {"SEQUENCE_GRU",
     "T[30000,2,3] T[1,12,3] T[1,12,4] T[1,24] i- T[1,2,4] 0 0f i=0,1 f[4] true > T T"},
    {"SEQUENCE_LSTM",
     "T[20000,1,3] T[2,16,3] T[2,16,4] T[2,32] i- T[2,1,4] 2 1f i=0,1,1,0,1,1 f[12] false T[2,1,4] "
     "T[2,12] > T*3"},

    {"ROI_ALIGN", "T[1,1000,1000,1] C[1,4]=0,0,1998,1998 i=0 1 1 2.0 2.0 0 0 false"},
    {"ROI_POOLING", "T[1,1000,1000,1] C[1,4]=0,0,1998,1998 i=0 1 1 2.0 2.0 false"},
    {"HEATMAP_MAX_KEYPOINT", "T[1,1500,1500,1] C[1,4] false > T C"},
    {"AXIS_ALIGNED_BBOX_TRANSFORM", "C[1,4] T[1,800000] i=1 C[3,2] > C"},
    {"BOX_WITH_NMS_LIMIT",
     "T[100000,2] C[100000,8]=0,1,6,7 i[100000]=0 -1.0 2 1 0.4 1.0 0.0 > T C i i"},
    {"GENERATE_PROPOSALS",
     "T[1,200,200,2] T[1,200,200,8] A[2,4]=0,1,6,7 C[1,2]=400 2.0*2 80000 4 0.5 0.0 false > T C i"},
    {"DETECTION_POSTPROCESSING",
     "T[1,100000,3] T[1,100000,4] T[100000,4] 9.0*4 true 3 1 2 0.0 0.5 true > T T i i"},
    {"NON_MAX_SUPPRESSION", "f[1,300000,4] f[1,1,300000] l=2 f=0.5 f=0 false > l"},
};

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

/// Makes the first input, or the first large one, an input of the model, so that nothing is folded.
Graph LargeGraphOf(const Example& example) {
  Graph graph = SingleOperation(example.type, example.inputs, example.outputs);
  Subgraph& main = graph.main();
  const auto large = std::ranges::find_if(
      example.inputs, [](const Operand& input) { return input.value.size() > 1000; });
  main.inputs = {main.operations[0]
                     .inputs[large == example.inputs.end() ? 0 : large - example.inputs.begin()]};
  return graph;
}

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
    bool found = false;
    for (const LargeCase& large : kLargeCases) {
      if (fmt::format(" {} ", large.operations).find(fmt::format(" {} ", Name(spec.type))) ==
          std::string::npos)
        continue;
      SCOPED_TRACE(large.operands);
      found = true;
      ExpectCheckpoints(LargeGraphOf(ParseExample(spec.type, large.operands, large.main)));
    }
    EXPECT_TRUE(found) << "it has no large case";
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
