// A huge value, an infinity or a NaN moves only the outputs that are computed from it.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "core/ops/resample.h"
#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OpType;

constexpr OperandType kFloat = Trial::kFloat;
constexpr float kOutliers[] = {NAN, INFINITY, -INFINITY, -9999, 1e6, -3.4e38F};

/// A box in a tensor of `shape`: one element, one pixel, or a region of pixels.
std::vector<int64_t> RandomPlaces(const Shape& shape, int kind, std::mt19937& engine) {
  std::vector<int64_t> places{0};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const bool whole = kind > 0 && axis + 1 == shape.rank();
    const auto draw = [&] { return static_cast<int64_t>(engine() % shape[axis]); };
    const int64_t begin = whole ? 0 : draw();
    const int64_t size = whole ? shape[axis] : (kind == 2 ? 1 + draw() / 2 : 1);
    std::vector<int64_t> next;
    for (const int64_t outer : places) {
      for (int64_t at = begin; at < std::min(begin + size, shape[axis]); ++at) {
        next.push_back(outer * shape[axis] + at);
      }
    }
    places = next;
  }
  return places;
}

GraphCase WithOutlier(GraphCase graph_case, size_t input, std::span<const int64_t> places,
                      float outlier) {
  Bytes& bytes = graph_case.inputs[input].bytes;
  std::vector<float> values(bytes.as<float>().begin(), bytes.as<float>().end());
  for (const int64_t place : places) values[place] = outlier;
  bytes = Bytes::Of(values);
  return graph_case;
}

/// Whether `got` will do for `want`, which is computed from the outlier if `reached`.
bool Agrees(float want, float got, bool reached, float outlier) {
  // Sums of the largest floats overflow or not, depending on their order.
  if (reached && std::isfinite(outlier) && std::abs(outlier) > 1e38F) return true;
  if (!std::isfinite(want)) return got == want || (std::isnan(got) && std::isnan(want));
  const float slack = reached && std::isfinite(outlier) ? std::abs(outlier) : 0;
  return std::abs(got - want) <= 1e-4F * (1 + std::abs(want) + slack);
}

/// Puts each outlier in random places of an input. The trial must have one output.
testing::AssertionResult IsLocal(const Trial& trial, uint32_t seed, size_t input = 0) {
  const GraphCase clean = trial.Finish();
  std::mt19937 engine(seed);
  for (int kind = 0; kind < 3; ++kind) {
    const std::vector<int64_t> places = RandomPlaces(clean.inputs[input].shape, kind, engine);
    Bytes with_nan;
    for (const float outlier : kOutliers) {
      const GraphCase graph_case = WithOutlier(clean, input, places, outlier);
      const auto expected = Evaluate(graph_case, nullptr);
      if (!expected.ok()) return testing::AssertionFailure() << expected.status().message();
      if (std::isnan(outlier)) with_nan = expected->at(0).bytes;
      const std::span<const float> want = expected->at(0).bytes.as<float>();
      const float* const marks = with_nan.as<float>().data();
      for (const CompilerOptions& options : EachIsa()) {
        const Bytes actual = Evaluate(graph_case, CreateDevice(options).get())->at(0).bytes;
        const float* const got = actual.as<float>().data();
        for (size_t i = 0; i < want.size(); ++i) {
          if (Agrees(want[i], got[i], std::isnan(marks[i]), outlier)) continue;
          return testing::AssertionFailure()
                 << trial.Kernels() << " on " << Name(options.isa) << ", seed " << seed << ": with "
                 << outlier << " in " << places.size() << " places from " << places[0]
                 << ", output " << i << " is " << got[i] << ", expected " << want[i];
        }
      }
    }
  }
  return testing::AssertionSuccess();
}

struct Conv {
  OpType type = kConv2d;
  int64_t inputs = 1;
  int64_t outputs = 1;
  int32_t height = 3;
  int32_t width = 3;
  int32_t stride = 1;
  int32_t pad = 1;
  int32_t activation = 0;
};

uint32_t Convolve(Trial& t, uint32_t x, const Conv& c) {
  const bool depthwise = c.type == kDepthwiseConv2d;
  const Shape filter = depthwise ? Shape{1, c.height, c.width, c.outputs}
                                 : Shape{c.outputs, c.height, c.width, c.inputs};
  const int64_t window = filter.elements() / c.outputs;
  const float bound = 1 / std::sqrt(static_cast<float>(window));
  std::vector<uint32_t> inputs{x, t.RandomConstant(filter, kFloat, {}, bound),
                               t.RandomConstant({c.outputs})};
  for (const int32_t value : {c.pad, c.pad, c.pad, c.pad, c.stride, c.stride}) {
    inputs.push_back(t.Int32(value));
  }
  if (depthwise) inputs.push_back(t.Int32(static_cast<int32_t>(c.outputs / c.inputs)));
  inputs.insert(inputs.end(), {t.Int32(c.activation), t.Bool(false)});
  return t.Apply(c.type, inputs);
}

testing::AssertionResult RunsAs(const Trial& trial, std::string_view kernels) {
  if (gemm::KernelsFor(BestIsa()) == nullptr || trial.Kernels() == kernels) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "ran " << trial.Kernels();
}

TEST(LocalityTest, WinogradSquares) {
  uint32_t seed = 0;
  for (const Shape& shape : {Shape{1, 15, 18, 32}, Shape{2, 11, 12, 45}, Shape{1, 6, 6, 64}}) {
    Trial t;
    const uint32_t x =
        Convolve(t, t.RandomInput(shape), {.inputs = shape[3], .outputs = 45, .activation = 1});
    t.Apply(kAdd, {x, t.RandomInput({shape[0], shape[1], shape[2], 45}), t.Int32(0)});
    EXPECT_TRUE(RunsAs(t, "winograd convolution")) << ToString(shape);
    EXPECT_TRUE(IsLocal(t, ++seed));
  }
}

TEST(LocalityTest, WinogradSeesAnOutlierBesideAChannelOfLargerUnits) {
  constexpr int64_t kChannels = 32;
  const auto scaled = [](const Bytes& bytes, float factor) {
    std::vector<float> values(bytes.as<float>().begin(), bytes.as<float>().end());
    for (size_t i = 0; i < values.size(); i += kChannels) values[i] *= factor;
    return Bytes::Of(values);
  };
  Trial noise;
  noise.RandomInput({1, 16, 16, kChannels});
  const TensorValue image = noise.Finish().inputs[0];
  Trial t;
  Convolve(t, t.InputOf(kFloat, image.shape, scaled(image.bytes, 1e6F)),
           {.inputs = kChannels, .outputs = kChannels});
  Operand& filter = t.operand(t.subgraph().operations[0].inputs[1]);
  filter.value = scaled(filter.value, 1e-6F);
  EXPECT_TRUE(RunsAs(t, "winograd convolution"));
  EXPECT_TRUE(IsLocal(t, 1));
}

TEST(LocalityTest, ConvolutionsOfEveryKind) {
  std::mt19937 engine(3);
  const auto draw = [&](int32_t most) { return static_cast<int32_t>(engine() % most) + 1; };
  for (uint32_t seed = 0; seed < 36; ++seed) {
    // Few output channels fold pixels together.
    Conv c{std::array{kConv2d, kTransposeConv2d, kDepthwiseConv2d}[seed % 3],
           draw(5),
           draw(seed % 4 == 0 ? 20 : 4),
           draw(4),
           draw(5),
           draw(3)};
    c.pad = std::min(c.height, c.width) > 2 ? draw(2) - 1 : 0;
    c.activation = draw(2) - 1;
    if (c.type == kDepthwiseConv2d) c.inputs = c.outputs;
    Trial t;
    Convolve(t, t.RandomInput({draw(2), 3 + draw(4), 6 + draw(12), c.inputs}), c);
    EXPECT_TRUE(IsLocal(t, seed));
  }
}

TEST(LocalityTest, AZeroWeightStillCarriesANan) {
  Trial t;
  const uint32_t x = t.RandomInput({1, 1, 200, 1});
  Convolve(t, x, {.height = 1, .pad = 0});
  t.operand(t.subgraph().operations[0].inputs[1]).value = Bytes::Of<float>({1, 0, -1});
  EXPECT_TRUE(IsLocal(t, 1));
}

TEST(LocalityTest, JoinedConvolutions) {
  Trial t;
  uint32_t x = Convolve(t, t.RandomInput({1, 14, 25, 3}), {kConv2d, 3, 4});
  x = Convolve(t, x, {kDepthwiseConv2d, 4, 4});
  Convolve(t, x, {kConv2d, 4, 3});
  EXPECT_TRUE(RunsAs(t, "convolution block"));
  EXPECT_TRUE(IsLocal(t, 1));
}

TEST(LocalityTest, Pools) {
  uint32_t seed = 0;
  for (const OpType type : {kMaxPool2d, kAveragePool2d}) {
    for (const int32_t side : {1, 2, 3}) {
      Trial t;
      t.Apply(type, {t.RandomInput({1, 9, 11, side * 5}), t.Int32(1), t.Int32(1), t.Int32(2),
                     t.Int32(side), t.Int32(side), t.Int32(0)});
      EXPECT_TRUE(IsLocal(t, ++seed));
    }
  }
}

TEST(LocalityTest, Resizes) {
  using enum ResizeCoordinates;
  uint32_t seed = 0;
  // These put some samples right on a pixel, at positions that float32 misses.
  for (const int32_t side : {7, 13, 21, 43, 49}) {
    for (const ResizeCoordinates coordinates : {kHalfPixel, kAlignCorners, kAsymmetric}) {
      Trial nnapi;
      nnapi.Apply(
          kResizeBilinear,
          {nnapi.RandomInput({1, 3, 7, 2}), nnapi.Int32(side), nnapi.Int32(9), nnapi.Bool(false),
           nnapi.Bool(coordinates == kAlignCorners), nnapi.Bool(coordinates == kHalfPixel)});
      EXPECT_TRUE(IsLocal(nnapi, ++seed));
      Trial t;
      const uint32_t none = t.Omitted(kFloat);
      t.Apply(kResizeNd, {t.RandomInput({1, 1, 7, 7}), none, none,
                          t.Int32Vector({1, 1, side, side}), t.Omitted(OperandType::kTensorInt32),
                          t.Int32(1), t.Int32(static_cast<int32_t>(coordinates)), t.Int32(0),
                          t.Int32(0), t.Float32(0), t.Float32(0), t.Bool(false), t.Bool(false)});
      EXPECT_TRUE(IsLocal(t, seed));
    }
  }
}

TEST(LocalityTest, RowsAndProducts) {
  for (const int64_t columns : {3, 13, 37}) {
    const auto expect_local = [&](const auto& build) {
      Trial t;
      build(t, t.RandomInput({2, 19, columns}));
      for (size_t input = 0; input < t.Finish().inputs.size(); ++input) {
        EXPECT_TRUE(IsLocal(t, columns, input));
      }
    };
    expect_local([](Trial& t, uint32_t x) { t.Apply(kSoftmax, {x, t.Float32(1)}); });
    expect_local([&](Trial& t, uint32_t x) {
      t.Apply(kLayerNorm, {x, t.RandomConstant({columns}), t.RandomConstant({columns}), t.Int32(2),
                           t.Float32(1e-3F)});
    });
    for (const OpType type : {kReduceSum, kReduceMax, kReduceMin}) {
      for (const int32_t axis : {1, 2}) {
        expect_local(
            [&](Trial& t, uint32_t x) { t.Apply(type, {x, t.Int32Vector({axis}), t.Bool(true)}); });
      }
    }
    expect_local(
        [&](Trial& t, uint32_t x) { t.Apply(kMatMul, {x, t.RandomConstant({columns, 2})}); });
    expect_local(
        [&](Trial& t, uint32_t x) { t.Apply(kMatMul, {x, t.RandomInput({2, columns, 5})}); });
  }
}

TEST(LocalityTest, AttentionDoesNotSeeMaskedKeys) {
  constexpr int64_t kLength = 21;
  std::vector<uint8_t> visible(kLength * kLength);
  for (int64_t i = 0; i < kLength * kLength; ++i) visible[i] = i % kLength <= i / kLength ? 1 : 0;
  Trial t;
  const uint32_t queries = t.RandomInput({1, kLength, 6});
  const uint32_t keys = t.RandomInput({1, kLength, 6});
  const uint32_t scores = t.Apply(kBatchMatmul, {queries, keys, t.Bool(false), t.Bool(true)});
  const Shape shape{1, kLength, kLength};
  const uint32_t masked =
      t.Run(kSelect,
            {t.Constant(OperandType::kTensorBool8, shape, Bytes::Of(visible)), scores,
             t.FloatTensor(shape, std::vector<float>(visible.size(), -INFINITY))},
            {{kFloat}})[0];
  t.Apply(kMatMul, {t.Apply(kSoftmax, {masked, t.Float32(1)}), t.RandomInput({1, kLength, 5})});
  EXPECT_TRUE(RunsAs(t, "attention"));
  for (const size_t input : {0, 1}) EXPECT_TRUE(IsLocal(t, 1, input));
}

}  // namespace
}  // namespace nnd::tuned
