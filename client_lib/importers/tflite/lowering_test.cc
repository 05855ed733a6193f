// The lowering alone, as a delegate uses it. tests/python and tests/peers run whole files.
#include "client_lib/importers/tflite/lowering.h"

#include "core/ops/validate.h"
#include "nnd/op_type.h"
#include "tests/support/expect.h"

namespace nnd::tflite {
namespace {

constexpr int32_t kConv2dCode = 3;

TEST(LoweringTest, ACustomOperatorIsAnExtensionOperationThatEndsWithItsOptions) {
  const NodeDef node{.code = kCustomCode,
                     .custom_name = "My-Op",
                     .custom_options = Bytes::Of<uint8_t>({7, 8, 9}),
                     .inputs = {0, kNoTensor},
                     .outputs = {1}};
  const SubgraphDef subgraph{{{.shape = {2}}, {.shape = {5, 6}}}, {node}, {0}, {1}};
  ASSERT_ASSIGN(const ImportedModel imported, LowerModel({{subgraph}}));
  ASSERT_OK(ValidateGraph(imported.graph));
  const Subgraph& main = imported.graph.main();
  ASSERT_EQ(main.operations.size(), 1);
  const Operation& operation = main.operations[0];
  EXPECT_EQ(imported.graph.ExtensionOf(operation.type), "tflite.custom.my_op");
  EXPECT_EQ(ExtensionCode(operation.type), 0);
  ASSERT_EQ(operation.inputs.size(), 3);
  EXPECT_EQ(main.operands[operation.inputs[1]].lifetime, Lifetime::kOmitted);
  EXPECT_OK(CompareValues(main.operands[operation.inputs[2]], {3}, {7, 8, 9}));
  EXPECT_EQ(main.output(0).shape, (Shape{5, 6}));
}

TEST(LoweringTest, ACustomOperatorsWorkingMemoryIsOmittedButKeepsItsShape) {
  const NodeDef node{
      .code = kCustomCode, .custom_name = "ethos-u", .inputs = {2, 0}, .outputs = {1}};
  const TensorDef scratch{.type = TensorType::kUint8, .shape = {4096}};
  const SubgraphDef subgraph{{{.shape = {2}}, {.shape = {2}}, scratch}, {node}, {0}, {1}};
  ASSERT_ASSIGN(const ImportedModel imported, LowerModel({{subgraph}}));
  ASSERT_OK(ValidateGraph(imported.graph));
  EXPECT_TRUE(imported.unsupported.empty());
  const Subgraph& main = imported.graph.main();
  const Operand& operand = main.operands[main.operations[0].inputs[0]];
  EXPECT_EQ(operand.lifetime, Lifetime::kOmitted);
  EXPECT_EQ(operand.shape, (Shape{4096}));
}

TEST(LoweringTest, AQuantizedConvolutionSuitsTheOldestDriversAndCopiesNoWeights) {
  const auto bytes = [](const Shape& shape, float scale, const Bytes& data = {}) {
    return TensorDef{.type = TensorType::kUint8, .shape = shape, .scales = {scale}, .data = data};
  };
  const Bytes weights = Bytes::Of(std::vector<uint8_t>(4096));
  const NodeDef node{.code = kConv2dCode,
                     .options = {.stride_h = 2, .stride_w = 1},
                     .inputs = {0, 1},
                     .outputs = {2}};
  const SubgraphDef subgraph{
      {bytes({1, 4, 4, 64}, 0.5), bytes({64, 1, 1, 64}, 0.25, weights), bytes({}, 1)},
      {node},
      {0},
      {2}};
  ASSERT_ASSIGN(const ImportedModel imported, LowerModel({{subgraph}}));
  ASSERT_ASSIGN(const FeatureLevel level, ValidateGraph(imported.graph));
  EXPECT_EQ(level, FeatureLevel::k1);
  const Subgraph& main = imported.graph.main();
  EXPECT_EQ(main.output(0).shape, (Shape{1, 2, 4, 64}));
  EXPECT_EQ(main.operands[main.operations[0].inputs[1]].value.data(), weights.data());
}

}  // namespace
}  // namespace nnd::tflite
