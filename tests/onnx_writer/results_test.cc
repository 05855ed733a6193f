// A written model must compute what nnapi-reference computes from the graph.
#include <algorithm>
#include <set>

#include "core/ops/op_context.h"
#include "tests/onnx_writer/readers.h"
#include "tests/support/examples.h"
#include "tests/support/expect.h"
#include "tests/support/graphs.h"
#include "tests/support/open_graphs.h"
#include "tests/support/trial.h"
#include "tools/random_graph/random_graph.h"

namespace nnd {
namespace {

using enum OpType;

/// The operations of which ONNX can say no form.
const std::set<OpType> kNeverWritten = {kAtan2,
                                        kAttention,
                                        kBlockFullyConnected,
                                        kRotaryEmbedding,
                                        kAxisAlignedBboxTransform,
                                        kBoxWithNmsLimit,
                                        kDetectionPostprocessing,
                                        kGenerateProposals,
                                        kHashtableLookup,
                                        kHeatmapMaxKeypoint,
                                        kIntegerSequenceLstm,
                                        kLshProjection,
                                        kQuantized16bitLstm,
                                        kQuantizedLstm,
                                        kRandomMultinomial,
                                        kRoiAlign,
                                        kRoiPooling,
                                        kShiftLeft,
                                        kShiftRight};

/// How an example's operands reach the model.
enum class Arrival : uint8_t { kFirstAtRunTime, kFirstOfOpenShape, kAllTensorsAtRunTime };

GraphCase CaseOf(const Example& example, Arrival arrival) {
  GraphCase result{SingleOperation(example.type, example.inputs, example.outputs)};
  Subgraph& main = result.graph.main();
  for (const uint32_t index : main.operations[0].inputs) {
    Operand& operand = main.operands[index];
    if (operand.lifetime != Lifetime::kConstant || IsScalar(operand.type)) continue;
    result.inputs.push_back({operand.shape, std::exchange(operand.value, {})});
    operand.lifetime = Lifetime::kInput;
    if (arrival == Arrival::kFirstOfOpenShape)
      operand.shape = Shape::UnknownDims(operand.shape.rank());
    main.inputs.push_back(index);
    if (arrival != Arrival::kAllTensorsAtRunTime) break;
  }
  return result;
}

std::vector<TensorValue> ValuesOf(const std::vector<TestTensor>& tensors) {
  std::vector<TensorValue> values;
  for (const TestTensor& tensor : tensors) values.push_back({tensor.shape, tensor.value});
  return values;
}

std::string Listing(const GraphCase& graph_case) {
  std::string text = ToString(graph_case);
  for (const Subgraph& subgraph : std::span(graph_case.graph.subgraphs).subspan(1)) {
    text += "\nsubgraph:";
    for (const Operation& operation : subgraph.operations) text += " " + Name(operation.type);
  }
  return text;
}

class WrittenModel : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    if (GetParam() == "Importer") {
      reader_ = std::make_shared<ImporterReader>();
      return;
    }
    static const Result<std::shared_ptr<OnnxReader>> kRuntime = RuntimeReader::Load();
    if (kRuntime.status().code() == Code::kUnavailableDevice) GTEST_SKIP() << kRuntime.status();
    ASSERT_OK(kRuntime);
    reader_ = *kRuntime;
  }

  /// Whether it could be written and read. If so, the results must match.
  bool Compare(const GraphCase& graph_case) {
    const Graph& graph = graph_case.graph;
    const bool writable = std::ranges::all_of(GetOnnxSupport(graph), &Support::supported);
    EXPECT_EQ(WriteOnnx(graph).ok(), writable);
    const Result<Operands> expected = RunGraph(graph, InputsOf(graph_case));
    if (!writable || !expected.ok()) return false;
    const Result<Operands> actual = reader_->Run(graph, InputsOf(graph_case));
    if (actual.status().code() == Code::kUnsupported) return false;
    // Convolutions, pools and recurrent layers may fail on an open shape that turns out empty.
    const auto is_empty = [](const TestTensor& tensor) { return tensor.shape.elements() == 0; };
    if (!actual.ok()) {
      const Result<Operands> all = RunGraph(ExposeResults(graph), InputsOf(graph_case));
      if (all.ok() && std::ranges::any_of(*all, is_empty)) return false;
    }
    size_t operations = 0;
    for (const Subgraph& subgraph : graph.subgraphs) operations += subgraph.operations.size();
    const auto count = static_cast<double>(operations);
    const Tolerance one;
    const Tolerance tolerance{one.float32 * count, one.float16 * count, one.quantized * count};
    EXPECT_OK(actual.ok() ? CompareOutputs(graph, ValuesOf(*expected), ValuesOf(*actual), tolerance)
                          : actual.status())
        << Listing(graph_case);
    return true;
  }

  /// The operations with an example that was compared.
  std::set<OpType> CompareExamples(Arrival arrival) {
    std::set<OpType> compared;
    for (const OpType type : OperationsWithKernels()) {
      for (const Example& example : ExamplesOf(type)) {
        if (Compare(CaseOf(example, arrival))) compared.insert(type);
      }
    }
    return compared;
  }

  /// Expects that at least `share` of the graphs are compared.
  void CompareSeeds(uint64_t usual, double share, const std::function<GraphCase(uint64_t)>& make) {
    const uint64_t seeds = tuned::Seeds(usual);
    double compared = 0;
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      SCOPED_TRACE(seed);
      compared += Compare(make(seed)) ? 1 : 0;
    }
    EXPECT_GE(compared / static_cast<double>(seeds), share);
  }

 private:
  std::shared_ptr<OnnxReader> reader_;
};

TEST_P(WrittenModel, MatchesOnEveryOperationsExamples) {
  const std::set<OpType> compared = CompareExamples(Arrival::kFirstAtRunTime);
  for (const OpType type : OperationsWithKernels()) {
    EXPECT_NE(compared.contains(type), kNeverWritten.contains(type)) << Name(type);
  }
}

TEST_P(WrittenModel, MatchesWhenShapesAreOpen) {
  EXPECT_GE(CompareExamples(Arrival::kFirstOfOpenShape).size(), 130U);
}

TEST_P(WrittenModel, MatchesWhenWeightsAndParametersArriveAtRunTime) {
  EXPECT_GE(CompareExamples(Arrival::kAllTensorsAtRunTime).size(), 120U);
}

TEST_P(WrittenModel, MatchesOnSequencesTooLongToUnroll) {
  for (const auto& [type, operands] : std::initializer_list<std::pair<OpType, const char*>>{
           {kUnidirectionalSequenceLstm,
            "T[2,40,3] T- T[4,3]*3 T- T[4,4]*3 T-*4 T[4]*3 T-*2 T[2,4]*2 4 0.5 0.0 false T-*4 > "
            "T*3"},
           {kBidirectionalSequenceRnn,
            "T[40,2,3] T[4,3]=0.1,-0.2 T[4,4]=-0.3,0.1,0.2 T[4]=0.1 T[2,4] T[6,3]=0.1,-0.1 "
            "T[6,6]=0.1,-0.2 "
            "T[6]=0 T[2,6] T[40,2,1] T[4,1]=0.1 T[6,1]=0.2 4 true true > T*3"}}) {
    const Example example = ParseExample(type, operands, OperandType::kTensorFloat32);
    EXPECT_TRUE(Compare(CaseOf(example, Arrival::kFirstAtRunTime))) << Name(type);
  }
}

TEST_P(WrittenModel, MatchesOnRandomGraphs) {
  CompareSeeds(600, 0.9, [](uint64_t seed) {
    return *RandomGraph(seed, {.operations = 1 + seed % 8, .max_level = kLatestFeatureLevel});
  });
}

TEST_P(WrittenModel, MatchesInsideBranchesAndLoops) { CompareSeeds(200, 0.85, RandomNestedGraph); }

TEST_P(WrittenModel, MatchesOnGraphsThatComputeTheirShapes) {
  CompareSeeds(100, 0.8, [](uint64_t seed) {
    GraphCase open = RandomOpenGraph(seed);
    const Operand& input = open.graph.main().input(0);
    const Shape shape{1 + static_cast<int64_t>(seed % 2), 6, 4 + static_cast<int64_t>(seed % 5),
                      input.shape[3]};
    const std::span<const float> values = open.inputs[0].bytes.as<float>();
    open.inputs[0] = {shape, Repeating(input, shape, {values.begin(), values.end()}).value};
    return open;
  });
}

INSTANTIATE_TEST_SUITE_P(ReadBy, WrittenModel, testing::Values("Importer", "OnnxRuntime"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace nnd
