// Convolutions and products against the reference, on every instruction set of the machine, at
// sizes around those of the vectors, tiles and bands.
#include <algorithm>
#include <cmath>
#include <random>

#include "core/memory/buffer.h"
#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

constexpr int32_t kFusedRelu = 1;

struct Numerics {
  const char* name;
  OperandType image;
  OperandType filter;
  int32_t image_zero = 0;
  int32_t filter_zero = 0;
};

constexpr Numerics kFloats{"float32", kTensorFloat32, kTensorFloat32};
constexpr Numerics kNumerics[] = {
    kFloats,
    {"uint8", kTensorQuant8Asymm, kTensorQuant8Asymm, 119, 131},
    {"int8", kTensorQuant8AsymmSigned, kTensorQuant8AsymmSigned, -9, 5},
    {"int8_per_channel", kTensorQuant8AsymmSigned, kTensorQuant8SymmPerChannel, 11},
    {"uint8_per_channel", kTensorQuant8Asymm, kTensorQuant8SymmPerChannel, 140},
};

struct Axis {
  int32_t size = 1;
  int32_t stride = 1;
  int32_t before = 0;
  int32_t after = 0;
  int32_t dilation = 1;
};
constexpr Axis kSame3{3, 1, 1, 1};

struct Conv {
  int64_t outputs = 1;
  Axis y;
  Axis x;
  OpType type = kConv2d;
  int32_t groups = 1;
  int32_t activation = 0;
};

/// Builds layers whose scales keep their results spread over the whole range.
class Layers : public Trial {
 public:
  struct Image {
    uint32_t id;
    int64_t channels;
  };

  explicit Layers(const Numerics& numerics) : n_(numerics) {}

  Image Picture(const Shape& shape) {
    return {RandomInput(shape, n_.image, Encoding(kScale)), shape[3]};
  }

  Image Convolve(Image input, const Conv& c) {
    const bool depthwise = c.type == kDepthwiseConv2d;
    const int64_t depth = depthwise ? 1 : input.channels / c.groups;
    const float root = std::sqrt(static_cast<float>(depth * c.y.size * c.x.size));
    Quantization weights;
    Quantization sums;
    if (n_.filter == kTensorQuant8SymmPerChannel) {
      for (int64_t i = 0; i < c.outputs; ++i) {
        weights.channel_scales.push_back((0.005F + 0.001F * static_cast<float>(i % 5)) / root);
      }
      weights.channel_dim = depthwise ? 3 : 0;
    } else if (quantized()) {
      weights = {0.007F / root, n_.filter_zero};
      sums.scale = weights.scale * operand(input.id).quantization.scale;
    }
    const Shape shape = depthwise ? Shape{1, c.y.size, c.x.size, c.outputs}
                                  : Shape{c.outputs, c.y.size, c.x.size, depth};
    std::vector<uint32_t> inputs{input.id, RandomConstant(shape, n_.filter, weights, 1 / root),
                                 quantized() ? RandomConstant({c.outputs}, kTensorInt32, sums, 2000)
                                             : RandomConstant({c.outputs})};
    for (const int32_t value :
         {c.x.before, c.x.after, c.y.before, c.y.after, c.x.stride, c.y.stride}) {
      inputs.push_back(Int32(value));
    }
    if (depthwise) inputs.push_back(Int32(c.outputs / input.channels));
    if (c.type == kGroupedConv2d) inputs.push_back(Int32(c.groups));
    inputs.insert(inputs.end(), {Int32(c.activation), Bool(false)});
    if (depthwise || c.type == kConv2d) {
      inputs.insert(inputs.end(), {Int32(c.x.dilation), Int32(c.y.dilation)});
    }
    return {Result(c.type, inputs, kScale), c.outputs};
  }

  /// `b` may have fewer channels; it is padded to match.
  Image Sum(Image a, Image b) {
    if (b.channels < a.channels) {
      const std::vector<int32_t> pads{0, 0, 0, 0,
                                      0, 0, 0, static_cast<int32_t>(a.channels - b.channels)};
      b.id = Result(kPad, {b.id, Constant(kTensorInt32, {4, 2}, Bytes::Of(pads))}, kScale);
    }
    return {Result(kAdd, {a.id, b.id, Int32(kFusedRelu)}, kScale * 1.37F), a.channels};
  }

  Image Swish(Image x) {
    const int32_t lowest = n_.image == kTensorQuant8AsymmSigned ? -128 : 0;
    const Quantization unit = quantized() ? Quantization{1.0F / 256, lowest} : Quantization{};
    const uint32_t gate = Run(kLogistic, {x.id}, {{.type = n_.image, .quantization = unit}})[0];
    return {Result(kMul, {x.id, gate, Int32(0)}, kScale), x.channels};
  }

 private:
  static constexpr float kScale = 0.03F;

  bool quantized() const { return n_.image != kTensorFloat32; }
  Quantization Encoding(float scale) const {
    return quantized() ? Quantization{scale, n_.image_zero} : Quantization{};
  }
  uint32_t Result(OpType type, const std::vector<uint32_t>& inputs, float scale) {
    return Run(type, inputs, {{.type = n_.image, .quantization = Encoding(scale)}})[0];
  }

  const Numerics n_;
};

/// Whether `kernels` are what runs, on a machine that has ours.
testing::AssertionResult RunsAs(const Trial& trial, std::string_view kernels) {
  if (gemm::KernelsFor(BestIsa()) == nullptr || trial.Kernels() == kernels) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "ran " << trial.Kernels();
}

class ConvolutionTest : public testing::TestWithParam<Numerics> {
 protected:
  static testing::AssertionResult Matches(const Shape& input, const Conv& conv) {
    Layers t(GetParam());
    t.Convolve(t.Picture(input), conv);
    return t.Matches() << " for " << ToString(input) << " to " << conv.outputs << " channels";
  }
};

INSTANTIATE_TEST_SUITE_P(Each, ConvolutionTest, testing::ValuesIn(kNumerics),
                         [](const auto& test) { return test.param.name; });

TEST_P(ConvolutionTest, ProductsMatchAroundTileEdges) {
  int64_t rows = 0;
  for (const int64_t columns : {1, 7, 9, 16, 17, 31, 33, 48, 50, 64, 65, 130}) {
    for (const int64_t depth : {1, 6, 67}) {
      rows = rows % 23 + 1;
      EXPECT_TRUE(Matches({1, 1, rows, depth}, {columns}));
    }
    EXPECT_TRUE(Matches({1, 5, 9, 3}, {columns}));
  }
}

TEST_P(ConvolutionTest, RandomWindowsMatch) {
  std::mt19937 engine(7);
  const auto draw = [&](int32_t most) { return static_cast<int32_t>(engine() % most) + 1; };
  for (int round = 0; round < 80; ++round) {
    const OpType type =
        std::array{kConv2d, kDepthwiseConv2d, kGroupedConv2d, kTransposeConv2d}[round % 4];
    const auto axis = [&]() -> Axis {
      if (draw(4) == 1) return {};
      const int32_t size = draw(5);
      if (type == kTransposeConv2d) return {size, draw(3), draw(size) / 2, (draw(size) - 1) / 2};
      return {size, draw(3), draw(4) - 1, draw(4) - 1, type == kGroupedConv2d ? 1 : draw(2)};
    };
    Conv conv{draw(round % 8 < 4 ? 4 : 40), axis(), axis(), type, 1, draw(4) - 1};
    int64_t inputs = draw(round % 16 < 8 ? 4 : 20);
    if (type == kDepthwiseConv2d) {
      inputs = conv.outputs;
      conv.outputs *= draw(4) == 1 ? 2 : 1;
    } else if (type == kGroupedConv2d) {
      conv.groups = draw(3) + 1;
      inputs *= conv.groups;
      conv.outputs *= conv.groups;
    }
    const auto size = [&](const Axis& a) {
      return (a.size - 1) * a.dilation + (draw(3) == 1 ? 1 : draw(20));
    };
    EXPECT_TRUE(Matches({draw(2), size(conv.y), size(conv.x), inputs}, conv))
        << ", round " << round;
  }
}

TEST_P(ConvolutionTest, DepthwiseSquaresMatch) {
  int64_t height = 0;
  for (const int64_t channels : {9, 32, 70}) {
    for (const Axis axis : {kSame3, Axis{3, 2, 1, 1}, Axis{3, 1, 2, 2, 2}, Axis{3, 1, 3, 4, 3},
                            Axis{5, 1, 2, 2}, Axis{5, 2, 2, 2}, Axis{7, 1, 3, 3}}) {
      for (const int64_t width : {3, 8, 13}) {
        height = height % 11 + 1;
        EXPECT_TRUE(
            Matches({2, height, width, channels}, {channels, axis, axis, kDepthwiseConv2d}));
      }
    }
  }
}

TEST_P(ConvolutionTest, LongSignalsOfFewChannelsMatch) {
  EXPECT_TRUE(Matches({1, 1, 20'011, 1}, {1, {}, {31, 2, 15, 15}}));
  EXPECT_TRUE(Matches({2, 9001, 1, 2}, {3, {9, 1, 0, 8}}));
  EXPECT_TRUE(Matches({1, 1, 5003, 3}, {3, {}, kSame3, kDepthwiseConv2d}));
  EXPECT_TRUE(Matches({1, 61, 103, 4}, {5, kSame3, {7, 1, 3, 3}}));
}

TEST_P(ConvolutionTest, WideDilationsMatchAcrossBands) {
  constexpr Axis kWide{3, 1, 6, 6, 6};
  EXPECT_TRUE(Matches({1, 41, 33, 70}, {70, kWide, kWide, kDepthwiseConv2d}));
  EXPECT_TRUE(Matches({1, 1, 4000, 9}, {5, {}, {2, 1, 700, 0, 700}}));
}

TEST_P(ConvolutionTest, WindowsThatLieMostlyOnPaddingMatch) {
  for (const int32_t dilation : {5, 12, 20}) {
    const Axis axis{3, 1, dilation, dilation, dilation};
    EXPECT_TRUE(Matches({1, 16, 17, 40}, {33, axis, axis}));
  }
}

TEST_P(ConvolutionTest, ActivationsOfSeveralOperationsAreAppliedByTheKernel) {
  Layers t(GetParam());
  auto image = t.Swish(t.Convolve(t.Picture({1, 20, 21, 5}), {24}));
  image = t.Swish(t.Convolve(image, {24, kSame3, kSame3, kDepthwiseConv2d}));
  t.Convolve(image, {5});
  EXPECT_TRUE(t.Matches({.quantized = 4}));
  EXPECT_EQ(t.Kernels().find("elementwise"), std::string::npos) << t.Kernels();
}

TEST_P(ConvolutionTest, ResidualsAreAddedByTheKernel) {
  for (const auto& [channels, added] : {std::pair{3, 3}, {24, 24}, {70, 70}, {28, 24}, {90, 5}}) {
    Layers t(GetParam());
    const auto sum = t.Convolve(t.Picture({2, 5, 7, 5}), {channels, kSame3, kSame3});
    t.Sum(sum, t.Picture({2, 5, 7, added}));
    EXPECT_TRUE(t.Matches({.quantized = 2})) << channels;
    EXPECT_TRUE(RunsAs(t, "convolution")) << channels;
  }
}

TEST_P(ConvolutionTest, InvertedResidualsRunAsBlocks) {
  // The larger images take several bands.
  for (const auto& [side, stride, dilation] :
       {std::tuple{2, 1, 1}, {47, 1, 1}, {64, 2, 1}, {64, 1, 2}}) {
    Layers t(GetParam());
    const Axis axis{3, stride, dilation - stride + 1, dilation, dilation};
    const auto input = t.Picture({side < 50 ? 2 : 1, side, side + 1, 7});
    auto image = t.Convolve(input, {.outputs = 42, .activation = kFusedRelu});
    image = t.Convolve(image, {42, axis, axis, kDepthwiseConv2d, 1, kFusedRelu});
    image = t.Convolve(image, {7});
    if (stride == 1) t.Sum(image, input);
    EXPECT_TRUE(t.Matches({.quantized = 3})) << side;
    EXPECT_TRUE(RunsAs(t, "convolution block")) << side;
  }
}

TEST_P(ConvolutionTest, BlocksOfAnyWindowsMatch) {
  Layers t(GetParam());
  auto image = t.Convolve(t.Picture({1, 150, 61, 3}), {8, {3, 2, 0, 1}, {3, 2, 0, 1}});
  image = t.Convolve(image, {8, kSame3, kSame3, kDepthwiseConv2d});
  image = t.Convolve(image, {10, {2, 1, 5, 0}, {1, 1, 0, 2}, kGroupedConv2d, 2});
  image = t.Convolve(image, {2, {1, 3, 0, 4}, kSame3});
  EXPECT_TRUE(t.Matches({.quantized = 3}));
}

TEST(IntegerProductTest, ExtremeValuesDoNotSaturate) {
  // Two of these products overflow the int16 in which some instructions add them.
  constexpr int64_t kDepth = 1000;
  for (const int8_t weight : {-128, 127}) {
    Trial t;
    const uint32_t input = t.InputOf(kTensorQuant8Asymm, {1, 1, 9, kDepth},
                                     Bytes::Of(std::vector<uint8_t>(9 * kDepth, 255)));
    t.operand(input).quantization = {1, 0};
    const uint32_t filter =
        t.Constant(kTensorQuant8SymmPerChannel, {2, 1, 1, kDepth},
                   Bytes::Of(std::vector<int8_t>(2 * kDepth, weight)), {.channel_scales = {1, 1}});
    // What the bias leaves of the sum shows its last bit.
    const int32_t sum = 255 * weight * kDepth;
    const uint32_t bias =
        t.Constant(kTensorInt32, {2}, Bytes::Of(std::vector{77 - sum, 200 - sum}));
    t.Run(kConv2d, {input, filter, bias, t.Int32(1), t.Int32(1), t.Int32(1), t.Int32(0)},
          {{.type = kTensorQuant8Asymm, .quantization = {1, 0}}});
    EXPECT_TRUE(t.MatchesFast({.quantized = 0}));
  }
}

TEST(IntegerProductTest, LargeDepthwiseWindowsAreExact) {
  // The sum passes 2^24 on its way to 77.
  constexpr int64_t kTaps = 31 * 31;
  Trial t;
  const uint32_t input = t.InputOf(kTensorQuant8Asymm, {1, 31, 31, 2},
                                   Bytes::Of(std::vector<uint8_t>(2 * kTaps, 255)));
  t.operand(input).quantization = {1, 0};
  const uint32_t filter = t.Constant(kTensorQuant8Asymm, {1, 31, 31, 2},
                                     Bytes::Of(std::vector<uint8_t>(2 * kTaps, 255)), {1, 0});
  const uint32_t bias = t.Constant(
      kTensorInt32, {2}, Bytes::Of(std::vector<int32_t>(2, 77 - 255 * 255 * kTaps)), {1, 0});
  t.Apply(kDepthwiseConv2d,
          {input, filter, bias, t.Int32(2), t.Int32(1), t.Int32(1), t.Int32(1), t.Int32(0)});
  EXPECT_TRUE(t.MatchesFast({.quantized = 0}));
}

TEST(FloatProductTest, LongSumsStayAccurate) {
  // Summed in one run, these would be off by 1 part in 7000.
  constexpr int64_t kDepth = 1 << 14;
  Trial t;
  const std::vector<float> tenths(9 * kDepth, 0.1F);
  t.Apply(kFullyConnected, {t.InputOf(kTensorFloat32, {9, kDepth}, Bytes::Of(tenths)),
                            t.FloatTensor({1, kDepth}, std::vector<float>(kDepth, 1)),
                            t.FloatTensor({1}, {1}), t.Int32(0)});
  const GraphCase graph_case = t.Finish();
  for (const CompilerOptions& options : EachIsa()) {
    if (gemm::KernelsFor(options.isa) == nullptr) continue;
    const auto outputs = Evaluate(graph_case, CreateDevice(options).get());
    ASSERT_TRUE(outputs.ok());
    for (const float sum : (*outputs)[0].bytes.as<float>()) EXPECT_NEAR(sum, 1639.4F, 0.01F);
  }
}

TEST(WinogradTest, MatchesAtRaggedEdges) {
  const std::tuple<Shape, int64_t, Axis> cases[] = {{{1, 23, 26, 48}, 48, kSame3},
                                                    {{2, 14, 13, 67}, 83, {3, 1, 0, 2}},
                                                    {{1, 7, 7, 128}, 130, kSame3}};
  for (const auto& [shape, outputs, axis] : cases) {
    Layers t(kFloats);
    const auto input = t.Picture(shape);
    t.Sum(t.Convolve(input, {.outputs = outputs, .y = axis, .x = kSame3, .activation = kFusedRelu}),
          input);
    EXPECT_TRUE(t.Matches()) << ToString(shape);
    EXPECT_TRUE(RunsAs(t, "winograd convolution")) << ToString(shape);
  }
}

TEST(MatMulTest, MatchesInEveryLayout) {
  const std::array<int64_t, 3> sizes[] = {{1, 1, 1}, {5, 33, 70}, {17, 4, 16}, {530, 9, 3}};
  for (const auto& [rows, depth, columns] : sizes) {
    for (const int flips : {0, 1, 2, 3}) {
      const bool flip_a = flips % 2 != 0;
      const bool flip_b = flips / 2 != 0;
      Trial t;
      const uint32_t a =
          t.RandomInput(flip_a ? Shape{2, 1, depth, rows} : Shape{2, 1, rows, depth});
      const uint32_t b =
          t.RandomInput(flip_b ? Shape{1, 3, columns, depth} : Shape{1, 3, depth, columns});
      t.Run(kBatchMatmul, {a, b, t.Bool(flip_a), t.Bool(flip_b)}, {{kTensorFloat32}});
      EXPECT_TRUE(t.Matches()) << rows << ", " << flips;
      EXPECT_TRUE(RunsAs(t, "matrix product"));
    }
  }
}

TEST(MatMulTest, BytesMatchInEveryLayout) {
  const std::array<int64_t, 3> sizes[] = {{1, 1, 1}, {5, 33, 70}, {17, 4, 16}, {130, 9, 3}};
  for (const auto& [rows, depth, columns] : sizes) {
    for (const int flips : {0, 1, 2, 3}) {
      const bool flip_a = flips % 2 != 0;
      const bool flip_b = flips / 2 != 0;
      Trial t;
      const uint32_t a = t.RandomInput(flip_a ? Shape{2, depth, rows} : Shape{2, rows, depth},
                                       kTensorQuant8AsymmSigned, {0.01F, 100});
      const uint32_t b = t.RandomInput(flip_b ? Shape{2, columns, depth} : Shape{2, depth, columns},
                                       kTensorQuant8AsymmSigned, {0.02F, -9});
      t.Run(kBatchMatmul, {a, b, t.Bool(flip_a), t.Bool(flip_b)},
            {{kTensorQuant8AsymmSigned, {}, {0.05F * std::sqrt(static_cast<float>(depth)), 4}}});
      EXPECT_TRUE(flip_a ? t.Matches() : t.MatchesFast()) << rows << ", " << flips;
    }
  }
}

TEST(ThinProductTest, FewRowsMatchAroundTheEdgesOfVectorsAndBlocks) {
  for (const int64_t rows : {1, 2, 3, 4}) {
    for (const auto& [depth, columns] :
         {std::pair<int64_t, int64_t>{1, 70}, {33, 1}, {259, 17}, {7, 530}}) {
      Trial t;
      const uint32_t a = t.RandomInput({2, rows, depth});
      t.Apply(kMatMul, {a, t.RandomInput({2, depth, columns})});
      const uint32_t keys = t.RandomInput({2, columns, depth});
      const uint32_t scaled = t.Apply(kMul, {keys, t.FloatTensor({1}, {0.35F}), t.Int32(0)});
      t.Apply(kMatMul, {a, t.Apply(kTranspose, {scaled, t.Int32Vector({0, 2, 1})})});
      t.Apply(kMatMul, {t.RandomInput({1, 5 * depth}), t.RandomConstant({5 * depth, columns})});
      EXPECT_TRUE(t.Matches()) << rows << " x " << depth << " x " << columns;
      EXPECT_EQ(t.Kernels().find("copy"), std::string::npos) << t.Kernels();
    }
  }
}

TEST(SharedWeightsTest, AUserHasOneCopyOfEqualWeights) {
  if (gemm::KernelsFor(BestIsa()) == nullptr) GTEST_SKIP() << "XNNPACK keeps its own weights";
  constexpr int64_t kSide = 256;
  constexpr uint64_t kWeightBytes = kSide * kSide * sizeof(float);
  const auto account = std::make_shared<MemoryAccount>("the test's limit", uint64_t{1} << 30);
  const std::shared_ptr<Device> device = CreateDevice({});
  std::vector<std::shared_ptr<PreparedModel>> models;
  // Compiles a fresh graph, and returns how many copies of such weights there then are.
  const auto add = [&](uint32_t uid, float one_weight) {
    std::vector<float> weights(kSide * kSide, 1);
    weights[12'345] = one_weight;
    Trial t;
    t.Run(kFullyConnected,
          {t.RandomInput({1, kSide}), t.FloatTensor({kSide, kSide}, weights),
           t.RandomConstant({kSide}), t.Int32(0)},
          {{kTensorFloat32}});
    models.push_back(*device->Prepare(std::make_shared<const Graph>(t.Finish().graph),
                                      {.uid = uid, .account = account}));
    return account->used_bytes() / kWeightBytes;
  };
  for (int client = 0; client < 10; ++client) EXPECT_EQ(add(1000, 1), 1);
  EXPECT_EQ(add(1001, 1), 2);
  EXPECT_EQ(add(1000, 2), 3);
  models.erase(models.begin());
  EXPECT_EQ(add(1000, 1), 3);
  models.clear();
  EXPECT_EQ(account->used_bytes(), 0);
}

}  // namespace
}  // namespace nnd::tuned
