#include "core/ops/validate.h"

#include <algorithm>
#include <cmath>

#include "core/ops/op_table.h"
#include "nnd/graph_builder.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using enum OperandType;

/// Operands: 0 the input, 1 an activation, 2 a temporary, 3 the output.
Graph AddThenRelu() {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, {2});
  const uint32_t sum = builder.Apply(OpType::kAdd, {x, x, builder.Int32(0)});
  builder.MarkOutput(builder.Apply(OpType::kRelu, {sum}));
  return builder.Build();
}

/// `depth` subgraphs, each but the last an IF with the next as both branches.
Graph Nested(uint32_t depth) {
  Graph graph;
  for (uint32_t next = 1; next < depth; ++next) {
    GraphBuilder builder;
    const uint32_t x = builder.Input(kTensorFloat32, {2});
    const uint32_t branch = builder.SubgraphReference(next);
    const uint32_t condition = builder.Constant(kTensorBool8, {1}, Bytes::Of<uint8_t>({1}));
    builder.MarkOutput(builder.Temporary(kTensorFloat32));
    builder.AddOperation(OpType::kIf, {condition, branch, builder.SubgraphReference(next), x},
                         builder.subgraph().outputs);
    graph.subgraphs.push_back(builder.subgraph());
  }
  graph.subgraphs.push_back(AddThenRelu().main());
  return graph;
}

TEST(Validate, NamesWhatIsWrongWithAGraph) {
  const std::pair<void (*)(Subgraph&), std::string_view> faults[] = {
      {[](Subgraph& s) { s.operations.clear(); }, "no operations"},
      {[](Subgraph& s) { s.operations.pop_back(); }, "operand 3 is never written"},
      {[](Subgraph& s) { s.operations[1].inputs = {9}; }, "operation 1 (RELU): it names operand 9"},
      {[](Subgraph& s) { s.operations[1].inputs = {3}; }, "reads operand 3 before"},
      {[](Subgraph& s) { s.operations[1].outputs = {2}; }, "operand 2, which already has"},
      {[](Subgraph& s) { s.operations[1].outputs = {0}; }, "operand 0, which already has"},
      {[](Subgraph& s) { s.operations[1].type = OpType{999}; }, "type is unknown"},
      {[](Subgraph& s) { s.operations[1].type = OpType{ExtensionType(1, 0)}; }, "no extension"},
      {[](Subgraph& s) { s.operations[0].inputs.pop_back(); }, "2 inputs, expected 3"},
      {[](Subgraph& s) { s.inputs = {0, 0}; }, "operand 0 is missing, repeated"},
      {[](Subgraph& s) { s.inputs = {}; }, "does not list"},
      {[](Subgraph& s) { s.outputs = {0}; }, "unfit to be an output"},
      {[](Subgraph& s) { s.operands[0].type = OperandType{99}; }, "is unknown"},
      {[](Subgraph& s) { s.operands[0].lifetime = Lifetime{9}; }, "lifetime 9"},
      {[](Subgraph& s) { s.operands[1].value = {}; }, "0 bytes, expected 4"},
      {[](Subgraph& s) { s.operands[1].shape = {1}; }, "is a scalar"},
      {[](Subgraph& s) { s.operands[2].type = kTensorOemByte; }, "OEM or extension operand"},
      {[](Subgraph& s) { s.operands[2].quantization.channel_scales = {1}; }, "per-channel"},
  };
  EXPECT_OK(ValidateGraph(AddThenRelu()));
  EXPECT_ERROR(ValidateGraph({}), Code::kBadData, "empty");
  for (const auto& [spoil, words] : faults) {
    Graph graph = AddThenRelu();
    spoil(graph.main());
    EXPECT_ERROR(ValidateGraph(graph), Code::kBadData, words);
  }
}

TEST(Validate, ChecksQuantizationAgainstItsType) {
  const auto check = [](OperandType type, float scale, int32_t zero_point) {
    return ValidateOperandType({.type = type, .shape = {1}, .quantization = {scale, zero_point}});
  };
  EXPECT_OK(check(kTensorQuant8Asymm, 1, 255));
  EXPECT_OK(check(kTensorInt32, 0.5, 0));
  EXPECT_ERROR(check(kTensorQuant8Asymm, 1, 256), Code::kBadData, "zero point 256");
  EXPECT_ERROR(check(kTensorQuant8AsymmSigned, 1, 128), Code::kBadData, "zero point 128");
  EXPECT_ERROR(check(kTensorQuant16Symm, 1, 1), Code::kBadData, "zero point 1");
  EXPECT_ERROR(check(kTensorFloat32, 1, 0), Code::kBadData, "scale 1");
  for (const float scale : {0.F, -1.F, NAN, INFINITY}) {
    EXPECT_ERROR(check(kTensorQuant8Asymm, scale, 0), Code::kBadData, "scale");
  }
}

TEST(Validate, BoundsNestingAndRefusesRecursion) {
  ASSERT_ASSIGN(const FeatureLevel level, ValidateGraph(Nested(kMaxNesting + 1)));
  EXPECT_EQ(level, FeatureLevel::k4);
  EXPECT_EQ(NestingDepth(Nested(kMaxNesting + 1)), kMaxNesting);
  EXPECT_ERROR(ValidateGraph(Nested(kMaxNesting + 2)), Code::kBadData, "limit of 64");
  Graph graph = Nested(3);
  graph.subgraphs[1].operands[1].subgraph = 1;
  EXPECT_ERROR(ValidateGraph(graph), Code::kBadData, "cycle");
  graph.subgraphs[1].operands[1].subgraph = 3;
  EXPECT_ERROR(ValidateGraph(graph), Code::kBadData, "subgraph 3 of 3");
}

TEST(Validate, MatchesABranchWithItsCaller) {
  Graph graph = Nested(2);
  graph.subgraphs[1].operands[0].shape = {3};
  EXPECT_ERROR(ValidateGraph(graph), Code::kBadData, "branch input 0");
}

TEST(SortOperations, PutsWritersFirstAndFindsCycles) {
  Graph graph = AddThenRelu();
  std::ranges::reverse(graph.main().operations);
  ASSERT_ASSIGN(const std::vector<uint32_t> order, SortOperations(graph.main()));
  EXPECT_EQ(order, (std::vector<uint32_t>{1, 0}));
  EXPECT_OK(ValidateGraph(graph));
  graph.main().operations[0].inputs[0] = 3;
  EXPECT_ERROR(SortOperations(graph.main()), Code::kBadData, "cycle");
}

TEST(OpTable, HasEachOperationOnceAndAllOfNnapi) {
  for (const OpSpec& spec : AllOps()) {
    EXPECT_EQ(FindOp(spec.type), &spec) << spec.name;
    EXPECT_EQ(ParseOpType(spec.name), spec.type) << spec.name;
    EXPECT_EQ(spec.level >= FeatureLevel::kExtended, spec.type > OpType::kReverse) << spec.name;
  }
  for (int32_t code = 0; code <= static_cast<int32_t>(OpType::kReverse); ++code) {
    EXPECT_NE(FindOp(OpType{code}), nullptr) << code;
  }
}

}  // namespace
}  // namespace nnd
