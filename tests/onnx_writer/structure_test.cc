// What the ONNX writer promises about a model, apart from its results.
#include "client_lib/importers/importer.h"
#include "nnd/graph_builder.h"
#include "nnd/onnx_writer.h"
#include "tests/support/examples.h"
#include "tests/support/expect.h"
#include "tests/support/graphs.h"

namespace nnd {
namespace {

using enum OperandType;
using Counts = std::map<std::string, uint32_t>;

Counts NodesOf(const OnnxModel& model) {
  const Result<ImportedModel> imported = ImportModelBytes(std::as_bytes(std::span(model.proto)));
  EXPECT_OK(imported);
  return imported.ok() ? imported->operation_counts : Counts();
}

/// Two pointwise NHWC convolutions with RELU6, and the sum of their results.
Graph Residual(OperandType type, const Quantization& quantization) {
  GraphBuilder g;
  const Operand bias = type == kTensorFloat32
                           ? OutputOf(type)
                           : OutputOf(kTensorInt32, {quantization.scale * quantization.scale});
  const auto convolve = [&](uint32_t x, double weight) {
    return g.Apply(
        OpType::kConv2d,
        {x, g.Add(Repeating(OutputOf(type, quantization), {32, 1, 1, 32}, {weight})),
         g.Add(Repeating(bias, {32}, {0})), g.Int32(1), g.Int32(1), g.Int32(1), g.Int32(3)});
  };
  const uint32_t first = convolve(g.Input(type, {1, 4, 4, 32}, quantization), 1);
  g.MarkOutput(g.Apply(OpType::kAdd, {first, convolve(first, 2), g.Int32(0)}));
  return g.Build();
}

TEST(OnnxWriter, TransposesImagesOnlyAtTheEdges) {
  ASSERT_ASSIGN(const OnnxModel model, WriteOnnx(Residual(kTensorFloat32, {})));
  EXPECT_EQ(NodesOf(model), (Counts{{"Add", 1}, {"Clip", 2}, {"Conv", 2}, {"Transpose", 2}}));
}

TEST(OnnxWriter, MakesEachQuantizedNodeAGroupAndLeavesSaturationToIt) {
  ASSERT_ASSIGN(const OnnxModel model, WriteOnnx(Residual(kTensorQuant8Asymm, {6.0F / 255})));
  EXPECT_EQ(NodesOf(model), (Counts{{"Add", 1},
                                    {"Conv", 2},
                                    {"DequantizeLinear", 10},
                                    {"QuantizeLinear", 5},
                                    {"Transpose", 2}}));
}

TEST(OnnxWriter, SharesExternalWeightsWithTheGraph) {
  const Graph graph = Residual(kTensorFloat32, {});
  ASSERT_ASSIGN(const OnnxModel model, WriteOnnx(graph, {.external_bytes = 4096}));
  EXPECT_LT(model.proto.size(), 4096U);
  ASSERT_EQ(model.external_data.size(), 2U);
  const Subgraph& main = graph.main();
  EXPECT_EQ(model.external_data[0].contents.data(),
            main.operands[main.operations[0].inputs[1]].value.data());
}

TEST(OnnxWriter, WritesAPartWithItsOwnEdges) {
  const Graph graph = Chain({OpType::kAdd, OpType::kMul, OpType::kSub});
  ASSERT_ASSIGN(const OnnxModel model, WriteOnnx(graph, {.operations = {{0, 2}}}));
  EXPECT_EQ(NodesOf(model), (Counts{{"Add", 1}, {"Sub", 1}}));
  EXPECT_EQ(model.inputs.size(), 2U);
  EXPECT_EQ(model.outputs.size(), 2U);
  EXPECT_EQ(FindOnnxOrigin(model.proto.substr(model.proto.find("Add"))), 2U);
  EXPECT_EQ(FindOnnxOrigin("Transpose_token_7"), std::nullopt);
  EXPECT_ERROR(WriteOnnx(graph, {.operations = {{2, 0}}}), Code::kBadData, "out of order");
  EXPECT_ERROR(WriteOnnx(graph, {.operations = {{3}}}), Code::kBadData, "past the last");
}

TEST(OnnxWriter, LeavesOutAnInputThatNothingReads) {
  GraphBuilder g;
  g.Input(kTensorInt32, {2});
  g.MarkOutput(g.Apply(OpType::kRelu, {g.Input(kTensorFloat32, {2})}));
  ASSERT_ASSIGN(const OnnxModel model, WriteOnnx(g.Build()));
  EXPECT_EQ(model.inputs, (std::vector<std::string>{"", "input_1"}));
}

TEST(OnnxWriter, RefusesWhatIsWrongOrCouldTrap) {
  struct Case {
    OpType type;
    const char* operands;
    const char* words;
  };
  for (const Case& each :
       {Case{OpType::kDiv, "i[2] i=3,0 0 > i", "integer division"},
        Case{OpType::kMod, "l[2] l=-1 true > l", "integer division"},
        Case{OpType::kConv2d, "T[1,4,4,2] T[3,1,1,2] T[3] 1 0 1 0", "input 4 is 0"},
        Case{OpType::kTranspose, "T[2,3] i=0,7", "permutation"}}) {
    const Example example = ParseExample(each.type, each.operands, kTensorFloat32);
    const Graph graph = SingleOperation(each.type, example.inputs, example.outputs);
    const Support answer = GetOnnxSupport(graph).at(0);
    EXPECT_FALSE(answer.supported);
    EXPECT_NE(answer.reason.find(each.words), std::string::npos) << answer.reason;
    EXPECT_NE(WriteOnnx(graph).status().message().find(Name(each.type)), std::string::npos);
  }
}

}  // namespace
}  // namespace nnd
