#include "nnd/operation_view.h"

#include "nnd/graph_builder.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using namespace std::string_view_literals;
using enum OperandType;
using enum OpType;
using Indices = std::vector<size_t>;

class OperationViewTest : public testing::Test, protected GraphBuilder {
 protected:
  uint32_t Floats(const Shape& shape) { return Input(kTensorFloat32, shape); }
  uint32_t Text(std::string_view text) {
    return Constant(kTensorQuant8Asymm, {std::ssize(text)},
                    Bytes::Copy(std::as_bytes(std::span(text))), {1});
  }
  /// It lasts until the next operand is added.
  Result<OperationView> View(OpType type, std::vector<uint32_t> inputs,
                             const Shape& shape = Shape::UnknownRank()) {
    Apply(type, std::move(inputs), shape);
    return OperationView::Of(subgraph(), subgraph().operations.back());
  }
};

TEST_F(OperationViewTest, MakesImplicitPaddingExplicit) {
  ASSERT_ASSIGN(const OperationView op,
                View(kConv2d, {Floats({1, 7, 8, 2}), Floats({5, 3, 3, 2}), Floats({5}), Int32(1),
                               Int32(2), Int32(1), Int32(3)}));
  ASSERT_ASSIGN(const ConvolutionParams conv, op.Convolution());
  EXPECT_EQ(op.output_shape(0), (Shape{1, 7, 4, 5}));
  EXPECT_EQ(conv.window.x.stride, 2);
  EXPECT_EQ(std::pair(conv.window.x.pad_before, conv.window.x.pad_after), std::pair(0L, 1L));
  EXPECT_EQ(std::pair(conv.window.y.pad_before, conv.window.y.pad_after), std::pair(1L, 1L));
  EXPECT_EQ(FloatRange(conv.activation).max, 6);
  EXPECT_ERROR(op.Pooling(), Code::kBadData, "CONV_2D has no parameters of a pool");
}

TEST_F(OperationViewTest, RefusesWhatBreaksTheRulesOrIsNotKnown) {
  EXPECT_ERROR(View(kAdd, {Floats({2}), Floats({2}), Int32(0)}, {3}), Code::kOpFailed,
               "declared as [3]");
  EXPECT_ERROR(View(kRelu, {Floats({kUnknownDim})}), Code::kIncomplete, "not known");
  EXPECT_ERROR(View(kTranspose, {Floats({2, 3}), Int32Vector({0, 0})}), Code::kBadData,
               "no permutation");
}

TEST_F(OperationViewTest, CountsAxesFromZero) {
  ASSERT_ASSIGN(const OperationView mean,
                View(kMean, {Floats({2, 3, 4}), Int32Vector({-1, 0, 2}), Int32(0)}));
  EXPECT_EQ(*mean.ReducedAxes(), (Indices{0, 2}));
  ASSERT_ASSIGN(const OperationView given,
                View(kTranspose, {Floats({2, 3, 4}), Int32Vector({1, 2, 0})}));
  EXPECT_EQ(*given.Permutation(), (Indices{1, 2, 0}));
  ASSERT_ASSIGN(const OperationView implied,
                View(kTranspose, {Floats({2, 3, 4}), Omitted(kTensorInt32)}));
  EXPECT_EQ(*implied.Permutation(), (Indices{2, 1, 0}));
  ASSERT_ASSIGN(const OperationView join,
                View(kConcatenation, {Floats({2, 3}), Floats({2, 4}), Int32(-1)}));
  EXPECT_EQ(*join.ConcatenationAxis(), 1);
}

TEST_F(OperationViewTest, ReadsTheOtherFamilies) {
  ASSERT_ASSIGN(const OperationView product,
                View(kBatchMatmul, {Floats({2, 3}), Floats({5, 3}), Bool(false), Bool(true)}));
  EXPECT_EQ(product.MatMul()->columns, 5);
  ASSERT_ASSIGN(const OperationView slice,
                View(kSlice, {Floats({9}), Int32Vector({2}), Int32Vector({-1})}));
  EXPECT_EQ(slice.Slice()->at(0).count, 7);
  ASSERT_ASSIGN(const OperationView resize,
                View(kResizeBilinear, {Floats({1, 2, 2, 1}), Int32(6), Int32(4)}));
  EXPECT_EQ(resize.Resize()->output.width, 6);
  ASSERT_ASSIGN(const OperationView instance,
                View(kInstanceNormalization,
                     {Floats({1, 2, 3, 4}), Float32(2), Float32(1), Float32(0.5F), Bool(false)}));
  EXPECT_EQ(instance.Standardize()->lanes.size, 6);
  ASSERT_ASSIGN(const OperationView local,
                View(kLocalResponseNormalization,
                     {Floats({1, 1, 1, 8}), Int32(2), Float32(1), Float32(1), Float32(1)}));
  EXPECT_EQ(local.LocalResponse()->radius, 2);
}

TEST_F(OperationViewTest, TrustsNothingOfAnExtension) {
  const OpType custom{ExtensionType(1, 0)};
  ASSERT_ASSIGN(const OperationView op, View(custom, {Floats({2}), Int32Vector({7, 8}), Float32(3),
                                                      Text("axes\0gain\0"sv)}));
  ASSERT_ASSIGN(const OnnxNodeParams node, op.OnnxNode());
  EXPECT_EQ(node.input_count, 1);
  EXPECT_EQ(*op.Ints(node.attributes.at("axes")), (std::vector<int64_t>{7, 8}));
  EXPECT_EQ(*op.Float(node.attributes.at("gain")), 3);
  EXPECT_ERROR(op.Int(2), Code::kBadData, "FLOAT32");
  EXPECT_ERROR(op.Int(9), Code::kBadData, "no input 9");
  for (const std::string_view names : {"a\0b\0c\0"sv, "a"sv, "a\0b\0"sv}) {
    ASSERT_ASSIGN(const OperationView bad, View(custom, {Floats({2}), Int32(1), Text(names)}));
    EXPECT_ERROR(bad.OnnxNode(), Code::kBadData, "does not list");
  }
}

}  // namespace
}  // namespace nnd
