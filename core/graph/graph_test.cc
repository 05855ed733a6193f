// Shapes, the graph builder, and graphs made of parts of others.
#include "core/graph/extract.h"
#include "core/ops/validate.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using enum OperandType;
using Indices = std::vector<uint32_t>;

TEST(Shape, TellsUnknownRankUnknownSizeAndEmptyApart) {
  EXPECT_FALSE(Shape::UnknownRank().known());
  EXPECT_FALSE(Shape::UnknownDims(1).known());
  EXPECT_TRUE(Shape{0}.known());
  EXPECT_NE(Shape::UnknownRank(), Shape());
  EXPECT_EQ(Shape().elements(), 1);
  EXPECT_EQ(Shape({2, 3, 0}).elements(), 0);
  EXPECT_EQ(Shape({2, 3, 0}).elements(0, 2), 6);
  EXPECT_EQ(ToString({0, kUnknownDim, 3}), "[0, ?, 3]");
  EXPECT_EQ(ToString(Shape::UnknownRank()), "[...]");
}

TEST(Shape, FillsInWhatIsUnknown) {
  const Shape partial{2, kUnknownDim};
  EXPECT_TRUE(partial.CompatibleWith({kUnknownDim, 0}));
  EXPECT_TRUE(partial.CompatibleWith(Shape::UnknownRank()));
  EXPECT_FALSE(partial.CompatibleWith({3, 1}));
  EXPECT_FALSE(partial.CompatibleWith({2}));
  EXPECT_EQ(partial.FilledFrom({kUnknownDim, 0}), Shape({2, 0}));
  EXPECT_EQ(partial.FilledFrom(Shape::UnknownRank()), partial);
  EXPECT_EQ(Shape::UnknownRank().FilledFrom(partial), partial);
}

TEST(Shape, ChecksItsLimits) {
  const auto check = [](const std::vector<int64_t>& dims) { return Shape::Checked(dims); };
  EXPECT_OK(check({1 << 23, 1 << 23, kUnknownDim}));
  EXPECT_OK(check(std::vector<int64_t>(kMaxRank, 1)));
  EXPECT_ERROR(check(std::vector<int64_t>(kMaxRank + 1, 1)), Code::kBadData, "rank 11");
  EXPECT_ERROR(check({-2}), Code::kBadData, "dimension -2");
  EXPECT_ERROR(check({kMaxDim + 1}), Code::kBadData, "dimension 2147483648");
  EXPECT_ERROR(check({0, kMaxDim, kMaxDim, kMaxDim}), Code::kBadData, "elements");
}

TEST(GraphBuilder, BuildsAValidGraphAndStartsOver) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorQuant8Asymm, {2, 2}, {0.5, 3});
  const uint32_t flat = builder.Apply(OpType::kReshape, {x, builder.Int32Vector({4})}, {4});
  builder.MarkOutput(flat);
  const Graph graph = builder.Build();
  EXPECT_OK(ValidateGraph(graph));
  EXPECT_EQ(graph.main().inputs, Indices{x});
  EXPECT_EQ(graph.main().outputs, Indices{flat});
  EXPECT_EQ(graph.main().output(0).quantization, (Quantization{0.5, 3}));
  EXPECT_EQ(graph.main().output(0).shape, Shape{4});
  EXPECT_TRUE(builder.subgraph().operands.empty());
}

TEST(Extract, MakesAGraphOfSomeOperations) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(kTensorFloat32, {2});
  const uint32_t negated = builder.Apply(OpType::kNeg, {x});
  const uint32_t doubled = builder.Apply(OpType::kAdd, {negated, negated, builder.Int32(0)});
  builder.MarkOutput(builder.Apply(OpType::kAbs, {doubled}));
  const Graph whole = builder.Build();
  Subgraph part;
  AppendOperations(whole.main(), Indices{1}, Indices{negated}, Indices{doubled}, part);
  EXPECT_EQ(part.operands.size(), 3U);
  EXPECT_OK(CompareValues(RunGraph(WithMain(whole, part), {Floats({2}, {-1, 3})}), {2}, {-2, 6}));
}

TEST(Extract, KeepsOnlyTheSubgraphsThatAreReferredTo) {
  const auto referring = [](const Indices& targets) {
    GraphBuilder builder;
    for (const uint32_t target : targets) builder.SubgraphReference(target);
    return builder.subgraph();
  };
  const Graph source{.subgraphs = {referring({1}), {}, {}, referring({2})}};
  const Graph graph = WithMain(source, referring({3, 3}));
  ASSERT_EQ(graph.subgraphs.size(), 3U);
  EXPECT_EQ(graph.main().operands[1].subgraph, 1U);
  EXPECT_EQ(graph.subgraphs[1].operands.at(0).subgraph, 2U);
}

}  // namespace
}  // namespace nnd
