#include "cpu_backend/tuned/weights/recipe.h"

#include <cmath>

#include "core/memory/buffer.h"
#include "cpu_backend/tuned/gemm/layer.h"
#include "tests/support/expect.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

class RecipeTest : public testing::Test {
 protected:
  /// Each product is the number of those made before it.
  std::shared_ptr<const int> Get(const Bytes& source, int parameter = 0, uint32_t uid = 0) {
    return *Recipe({&source, 1}).Then("count", parameter).FindOrMake<int>({.uid = uid}, [&] {
      return std::make_shared<const int>(made_++);
    });
  }

  int made_ = 0;
};

TEST_F(RecipeTest, AProductIsFoundWhileItIsInUse) {
  const Bytes source = Bytes::Of<int>({1, 2});
  auto first = Get(source);
  EXPECT_EQ(Get(source), first);
  EXPECT_EQ(*Get(source, 1), 1);
  EXPECT_EQ(*Get(source, 0, 1000), 2);
  EXPECT_EQ(*Get({source.view().first(4), source.owner()}), 3);
  first.reset();
  EXPECT_EQ(*Get(source), 4);
}

TEST_F(RecipeTest, NewBytesAtAnOldAddressAreANewSource) {
  const std::array<std::byte, 8> memory{};
  const auto old = Get({memory, std::make_shared<int>()});
  const Bytes successor(memory, std::make_shared<int>());
  const auto fresh = Get(successor);
  EXPECT_NE(*fresh, *old);
  EXPECT_EQ(Get(successor), fresh);
}

/// With SAME padding.
uint32_t ConvolveWith(Trial& t, uint32_t x, uint32_t filter, uint32_t bias, int32_t stride = 1) {
  return t.Apply(kConv2d,
                 {x, filter, bias, t.Int32(1), t.Int32(stride), t.Int32(stride), t.Int32(0)});
}

uint32_t SpreadWith(Trial& t, uint32_t x, uint32_t filter, uint32_t bias, int32_t stride) {
  const auto none = [&] { return t.Int32(0); };
  return t.Apply(kTransposeConv2d, {x, filter, bias, none(), none(), none(), none(),
                                    t.Int32(stride), t.Int32(stride), none(), t.Bool(false)});
}

TEST(TiedWeightsTest, EachUseOfAFloatFilterGetsItsOwnPacking) {
  for (const int64_t channels : {2, 32}) {
    Trial t;
    const uint32_t filter = t.RandomConstant({channels, 3, 3, channels}, Trial::kFloat, {}, 0.1F);
    const uint32_t bias = t.RandomConstant({channels});
    for (const int64_t side : {1, 6, 17}) {
      const uint32_t x = t.RandomInput({1, 9, side, channels});
      for (const int32_t stride : {1, 2, 3}) {
        ConvolveWith(t, x, filter, bias, stride);
        SpreadWith(t, x, filter, bias, stride);
      }
      ConvolveWith(t, x, filter, t.RandomConstant({channels}));
      uint32_t scaled =
          ConvolveWith(t, x, filter, t.FloatTensor({channels}, std::vector<float>(channels)));
      for (int64_t i = 0; i < side; ++i) {
        scaled = t.Apply(
            kMul, {scaled, t.RandomConstant({channels}, Trial::kFloat, {}, 1.9F), t.Int32(0)});
      }
    }
    EXPECT_TRUE(t.MatchesFast()) << channels;
  }
}

TEST(TiedWeightsTest, AMatrixMayBeUsedBothWaysRound) {
  Trial t;
  const uint32_t x = t.RandomInput({5, 24});
  const uint32_t matrix = t.RandomConstant({24, 24});
  for (const bool transposed : {false, true}) {
    t.Apply(kBatchMatmul, {x, matrix, t.Bool(false), t.Bool(transposed)});
  }
  EXPECT_TRUE(t.MatchesFast());
}

TEST(TiedWeightsTest, EachUseOfAQuantizedFilterKeepsItsOwnScalesAndZeroPoints) {
  Trial t;
  const uint32_t filter = t.RandomConstant({8, 40}, kTensorQuant8Asymm, {0.01F, 120});
  const uint32_t bias = t.RandomConstant({8}, kTensorInt32, {0.001F}, 100);
  for (const int32_t zero_point : {100, 140}) {
    const uint32_t x = t.RandomInput({3, 40}, kTensorQuant8Asymm, {0.1F, zero_point});
    for (const float scale : {0.5F, 0.9F}) {
      t.Run(kFullyConnected, {x, filter, bias, t.Int32(0)},
            {{kTensorQuant8Asymm, {}, {scale, 128}}});
    }
  }
  EXPECT_TRUE(t.MatchesFast());
}

/// Runs `graph`, whose one input is open along axis 1, at several sizes with room for half a copy
/// of its weights.
void ExpectPackedOnce(const Graph& graph, Shape shape, uint64_t weight_bytes) {
  const auto account = std::make_shared<MemoryAccount>("the test's limit", 100 * weight_bytes);
  ASSERT_ASSIGN(const auto model, CreateDevice({})->Prepare(std::make_shared<const Graph>(graph),
                                                            {.threads = 1, .account = account}));
  const int64_t largest = shape[1];
  for (; shape[1] > largest - 3; --shape[1]) {
    std::vector<float> values(shape.elements());
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i));
    const TestTensor input = Floats(shape, values);
    ASSERT_ASSIGN(const auto expected, RunGraph(*CreateDevice({}), graph, {input}, {.uid = 1}));
    EXPECT_OK(CompareValues(RunPrepared(*model, graph, {input}), expected[0].shape,
                            Numbers(expected[0])));
    if (shape[1] == largest) account->set_limit_bytes(account->used_bytes() + weight_bytes / 2);
  }
}

TEST(NewShapeTest, ProductsAreNotPackedAgain) {
  if (gemm::KernelsFor(BestIsa()) == nullptr) GTEST_SKIP() << "XNNPACK packs for each shape";
  constexpr int64_t kSide = 512;
  Trial t;
  t.Apply(kMatMul,
          {t.Input(kTensorFloat32, {1, kUnknownDim, kSide}), t.RandomConstant({kSide, kSide})});
  ExpectPackedOnce(t.Finish().graph, {1, 6, kSide}, kSide * kSide * sizeof(float));
}

TEST(NewShapeTest, ConvolutionsAreNotPackedAgain) {
  if (gemm::KernelsFor(BestIsa()) == nullptr) GTEST_SKIP() << "XNNPACK packs for each shape";
  constexpr int64_t kChannels = 256;
  for (const auto convolve : {ConvolveWith, SpreadWith}) {
    for (const int32_t stride : {1, 2}) {
      Trial t;
      const uint32_t y = convolve(t, t.Input(kTensorFloat32, {1, kUnknownDim, 8, kChannels}),
                                  t.RandomConstant({kChannels, 3, 3, kChannels}),
                                  t.RandomConstant({kChannels}), stride);
      t.Apply(kMul, {y, t.RandomConstant({kChannels}), t.Int32(0)});
      ExpectPackedOnce(t.Finish().graph, {1, 16, 8, kChannels},
                       9 * kChannels * kChannels * sizeof(float));
    }
  }
}

TEST(NewShapeTest, IntegerWeightsAreNotPackedAgain) {
  constexpr int64_t kSide = 512;
  Trial t;
  const std::vector<uint32_t> quantized =
      t.Run(kDynamicQuantize, {t.Input(kTensorFloat32, {1, kUnknownDim, kSide})},
            {{kTensorQuant8Asymm, {}, {1}}, {kTensorFloat32}, {kTensorQuant8Asymm, {}, {1}}});
  const uint32_t weights = t.RandomConstant({kSide, kSide}, kTensorQuant8AsymmSigned, {1});
  t.MarkOutput(t.Run(kMatMulInteger, {quantized[0], weights, quantized[2]}, {{kTensorInt32}})[0]);
  ExpectPackedOnce(t.Finish().graph, {1, 6, kSide}, kSide * kSide);
}

}  // namespace
}  // namespace nnd::tuned
