#include "cpu_backend/shapes/specialize.h"

#include "core/ops/validate.h"
#include "nnd/graph_builder.h"
#include "tests/support/expect.h"
#include "tests/support/graphs.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

std::vector<OpType> TypesOf(const Subgraph& subgraph) {
  std::vector<OpType> types;
  for (const Operation& operation : subgraph.operations) types.push_back(operation.type);
  return types;
}

Result<Specialized> SpecializeFor(const Graph& graph, const std::vector<InputShape>& inputs = {},
                                  const SpecializeOptions& options = {}) {
  NND_TRY(ValidateGraph(graph).status());
  NND_ASSIGN(Specialized result, Specialize(graph, inputs, options));
  NND_TRY(ValidateGraph(result.graph).status());
  return result;
}

TEST(SpecializeTest, RandomGraphsKeepTheirResults) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const GraphCase original = RandomNestedGraph(seed);
    std::vector<InputShape> shapes;
    for (const TensorValue& input : original.inputs) shapes.push_back({input.shape});
    ASSERT_ASSIGN(const Specialized folded, FoldConstants(original.graph));
    ASSERT_ASSIGN(const Specialized result, SpecializeFor(folded.graph, shapes));
    ASSERT_OK(MatchesReference(original, RunGraph(result.graph, InputsOf(original))));
  }
}

TEST(SpecializeTest, ShapeArithmeticFoldsIntoAPlainReshape) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, Shape::UnknownDims(2));
  const uint32_t dims = builder.Temporary(kTensorInt32);
  builder.AddOperation(kShape, {x}, {dims});
  const uint32_t swapped =
      builder.Apply(kGather, {dims, builder.Int32(0), builder.Int32Vector({1, 0})});
  builder.MarkOutput(builder.Apply(kReshapeInherit, {x, swapped}));
  ASSERT_ASSIGN(const Specialized result, SpecializeFor(builder.Build(), {{{2, 3}}}));
  EXPECT_EQ(TypesOf(result.graph.main()), std::vector{kReshape});
  EXPECT_EQ(result.origins, std::vector<uint32_t>{2});
  EXPECT_EQ(result.graph.main().output(0).shape, Shape({3, 2}));
  EXPECT_EQ(*ValidateGraph(result.graph), FeatureLevel::k1);
}

TEST(SpecializeTest, ShapesThatDependOnDataStayUnknown) {
  ASSERT_ASSIGN(const Specialized result, SpecializeFor(TileThenAdd()));
  EXPECT_EQ(result.graph.main().output(0).shape, Shape({kUnknownDim}));
}

TEST(SpecializeTest, AContradictionNamesItsOperation) {
  Graph graph = Chain({kAdd, kMul}, {kUnknownDim});
  graph.main().operands.back().shape = {4};
  EXPECT_ERROR(SpecializeFor(graph, {{{5}}}), Code::kOpFailed, "operation 1 (MUL)");
}

TEST(SpecializeTest, AnOmittedInputThatIsRequiredIsAnError) {
  EXPECT_ERROR(SpecializeFor(Chain({kAdd}), {{.omitted = true}}), Code::kBadData, "omitted");
}

TEST(SpecializeTest, IfOnAConstantBecomesItsBranch) {
  GraphCase nested = InsideIf({Chain({kAdd, kMul})}, true);
  Subgraph& main = nested.graph.main();
  main.operands[main.inputs.back()] = MakeTensor<uint8_t>(kTensorBool8, {1}, {1});
  main.inputs.pop_back();
  ASSERT_ASSIGN(const Specialized result, SpecializeFor(nested.graph));
  EXPECT_EQ(result.graph.subgraphs.size(), 1);
  EXPECT_EQ(TypesOf(result.graph.main()), (std::vector{kAdd, kMul}));
}

TEST(SpecializeTest, LoopStateGetsItsShapeFromTheCaller) {
  Graph graph = CountingLoop();
  for (Operand& operand : graph.subgraphs[2].operands) {
    if (operand.type == kTensorFloat32) operand.shape = {kUnknownDim};
  }
  graph.main().operands.back().shape = Shape::UnknownRank();
  ASSERT_ASSIGN(const Specialized result, SpecializeFor(graph));
  for (const Subgraph& subgraph : result.graph.subgraphs) {
    EXPECT_EQ(subgraph.output(0).shape, Shape({1}));
  }
}

TEST(SpecializeTest, QuantizedWeightsStayOnlyOnRequest) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, {1, 2});
  const uint32_t stored =
      builder.Add(MakeTensor<uint8_t>(kTensorQuant8Asymm, {1, 2}, {1, 2}, {.scale = 0.5}));
  const uint32_t weights = builder.Temporary(kTensorFloat32);
  builder.AddOperation(kDequantize, {stored}, {weights});
  builder.MarkOutput(builder.Apply(kFullyConnected,
                                   {x, weights, builder.Add(Floats({1}, {0})), builder.Int32(0)}));
  const Graph graph = builder.Build();
  ASSERT_ASSIGN(const Specialized folded, SpecializeFor(graph));
  EXPECT_EQ(TypesOf(folded.graph.main()), std::vector{kFullyConnected});
  ASSERT_ASSIGN(const Specialized kept, SpecializeFor(graph, {}, {.keep_quantized_weights = true}));
  EXPECT_EQ(TypesOf(kept.graph.main()), (std::vector{kDequantize, kFullyConnected}));
}

TEST(SpecializeTest, AHugeConstantIsNotMade) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, {1});
  const uint32_t huge =
      builder.Apply(kTile, {builder.Add(Floats({1}, {1})), builder.Int32Vector({1 << 30})});
  builder.MarkOutput(builder.Apply(kMaximum, {x, huge}));
  ASSERT_ASSIGN(const Specialized result, SpecializeFor(builder.Build()));
  EXPECT_EQ(TypesOf(result.graph.main()), (std::vector{kTile, kMaximum}));
}

TEST(SpecializeTest, NestedBranchesDoNotMultiplyWithoutBound) {
  GraphCase nested{Chain({kAdd})};
  for (int depth = 0; depth < 40; ++depth) nested = InsideIf(nested, true);
  EXPECT_OK(SpecializeFor(nested.graph));
}

}  // namespace
}  // namespace nnd
