// Each pass does its work on the patterns that models have, and keeps their results.
#include <cmath>

#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

/// How often `kernel` runs; or, if it is empty, how many kernels do.
size_t Count(const Trial& trial, std::string_view kernel = {}) {
  const std::string kernels = ", " + trial.Kernels();
  const std::string wanted = ", " + std::string(kernel);
  size_t count = 0;
  for (size_t at = kernels.find(wanted); at != std::string::npos;
       at = kernels.find(wanted, at + 1)) {
    ++count;
  }
  return count;
}

uint32_t Arithmetic(Trial& t, OpType type, uint32_t a, uint32_t b) {
  return t.Apply(type, {a, b, t.Int32(0)});
}
uint32_t Number(Trial& t, float value) { return t.FloatTensor({1}, {value}); }

/// With no padding, and strides of 1.
uint32_t Convolve(Trial& t, uint32_t x, uint32_t filter, uint32_t bias, bool nchw = false) {
  constexpr int32_t kValid = 2;
  return t.Apply(kConv2d, {x, filter, bias, t.Int32(kValid), t.Int32(1), t.Int32(1), t.Int32(0),
                           t.Bool(nchw)});
}
uint32_t Convolve(Trial& t, uint32_t x, const Shape& filter, bool nchw = false) {
  return Convolve(t, x, t.RandomConstant(filter), t.RandomConstant({filter[0]}), nchw);
}

uint32_t Quantize(Trial& t, uint32_t x, float scale) {
  return t.Run(kQuantize, {x}, {{kTensorQuant8Asymm, {}, {scale, 120}}})[0];
}
uint32_t Dequantize(Trial& t, uint32_t x) { return t.Run(kDequantize, {x}, {{kTensorFloat32}})[0]; }

TEST(HalvesTest, ARunOfOperationsIsConvertedAtItsEnds) {
  Trial t;
  const uint32_t x = Convolve(t, t.RandomInput({1, 6, 7, 4}, kTensorFloat16),
                              t.RandomConstant({5, 3, 3, 4}, kTensorFloat16),
                              t.RandomConstant({5}, kTensorFloat16));
  t.Apply(kTanh, {t.Apply(kRelu, {x})});
  EXPECT_EQ(Count(t, "cast"), 2) << t.Kernels();
  EXPECT_EQ(Count(t), 3) << t.Kernels();
  EXPECT_TRUE(t.MatchesFast());
}

TEST(HalvesTest, CastsStillRound) {
  Trial t;
  const uint32_t half = t.Run(kCast, {t.RandomInput({50})}, {{kTensorFloat16}})[0];
  t.Run(kCast, {half}, {{kTensorFloat32}});
  EXPECT_TRUE(t.MatchesFast({.float32 = 0}));
}

TEST(LayoutTest, ChannelsFirstCostsOneTranspositionAtEachEnd) {
  Trial t;
  uint32_t x = Convolve(t, t.RandomInput({1, 3, 9, 8}), {6, 3, 3, 3}, true);
  x = t.Apply(kPrelu, {x, t.RandomConstant({6, 1, 1})});
  const uint32_t mean = t.Apply(kMean, {x, t.Int32Vector({2, 3}), t.Int32(1)});
  x = Arithmetic(t, kMul, x, t.Apply(kLogistic, {mean}));
  Convolve(t, x, {5, 1, 1, 6}, true);
  EXPECT_EQ(Count(t, "copy"), 2) << t.Kernels();
  EXPECT_TRUE(t.MatchesFast());
}

TEST(MovementTest, MovementsThatCancelCostNothing) {
  Trial t;
  uint32_t x = t.Apply(kTanh, {t.RandomInput({2, 3, 4})});
  x = t.Apply(kTranspose, {x, t.Int32Vector({1, 0, 2})});
  const std::vector<uint32_t> halves =
      t.Run(kSplit, {x, t.Int32(2), t.Int32(2)}, {{kTensorFloat32}, {kTensorFloat32}});
  x = t.Apply(kConcatenation, {halves[0], halves[1], t.Int32(2)});
  t.Apply(kExp, {t.Apply(kTranspose, {x, t.Int32Vector({1, 0, 2})})});
  EXPECT_EQ(t.Kernels(), "elementwise");
  EXPECT_TRUE(t.MatchesFast());
}

TEST(MovementTest, BlocksAreViews) {
  Trial t;
  const uint32_t row =
      t.Apply(kSlice, {t.RandomInput({3, 20}), t.Int32Vector({1, 0}), t.Int32Vector({1, 20})});
  const uint32_t other = t.Apply(kReshape, {t.RandomInput({40}), t.Int32Vector({2, 20})});
  t.Apply(kConcatenation, {t.Apply(kTanh, {row}), t.Apply(kExp, {other}), t.Int32(0)});
  EXPECT_EQ(t.Kernels(), "elementwise, elementwise");
  EXPECT_TRUE(t.MatchesFast());
}

TEST(ConvolutionFusionTest, TakesPaddingBatchNormAndActivation) {
  Trial t;
  const uint32_t margins =
      t.Constant(kTensorInt32, {4, 2}, Bytes::Of<int32_t>({0, 0, 1, 1, 0, 2, 0, 0}));
  uint32_t x = Convolve(t, t.Apply(kPad, {t.RandomInput({1, 6, 7, 4}), margins}), {5, 3, 3, 4});
  x = Arithmetic(t, kAdd, Arithmetic(t, kMul, x, t.RandomConstant({5})), t.RandomConstant({5}));
  t.Apply(kRelu6, {x});
  EXPECT_EQ(Count(t), 1) << t.Kernels();
  EXPECT_TRUE(t.MatchesFast());
}

TEST(QuantizationFusionTest, ConvolutionsBetweenConversionsRunOnIntegers) {
  for (const bool per_channel : {false, true}) {
    Trial t;
    const uint32_t weights =
        per_channel ? t.RandomConstant({3, 2, 2, 4}, kTensorQuant8SymmPerChannel,
                                       {0, 0, {0.002F, 1e-14F, 0.001F}})
                    : t.RandomConstant({3, 2, 2, 4}, kTensorQuant8Asymm, {0.002F, 131});
    const uint32_t x = Dequantize(t, t.RandomInput({1, 5, 5, 4}, kTensorQuant8Asymm, {0.05F, 100}));
    Quantize(t, Convolve(t, x, Dequantize(t, weights), t.FloatTensor({3}, {0.3F, -0.6F, 0})),
             0.04F);
    EXPECT_EQ(Count(t), 1) << t.Kernels();
    EXPECT_TRUE(t.MatchesFast());
  }
}

TEST(QuantizationFusionTest, WeightsOffAnyGridStayFloats) {
  Trial t;
  const uint32_t x = Dequantize(t, t.RandomInput({1, 5, 5, 4}, kTensorQuant8Asymm, {0.05F, 100}));
  Quantize(t, Convolve(t, x, {3, 2, 2, 4}), 0.04F);
  EXPECT_EQ(Count(t), 3) << t.Kernels();
  EXPECT_TRUE(t.MatchesFast());
}

TEST(ChainFusionTest, AQuantizedActivationOfSeveralOperationsIsOneKernel) {
  Trial t;
  const uint32_t x = Dequantize(t, t.RandomInput({1000}, kTensorQuant8AsymmSigned, {0.05F, 10}));
  Quantize(t, Arithmetic(t, kMul, x, t.Apply(kLogistic, {x})), 0.03F);
  EXPECT_EQ(t.Kernels(), "elementwise");
  EXPECT_TRUE(t.MatchesFast());
}

TEST(ChainFusionTest, ASpelledOutLayerNormAndGeluAreOneKernel) {
  Trial t;
  const auto mean = [&](uint32_t x) {
    return t.Apply(kMean, {x, t.Int32Vector({-1}), t.Int32(1)});
  };
  uint32_t x = Arithmetic(t, kAdd, t.RandomInput({1, 70, 45}), t.RandomInput({1, 70, 45}));
  x = Arithmetic(t, kSub, x, mean(x));
  const uint32_t variance = mean(t.Apply(kPow, {x, Number(t, 2)}));
  x = Arithmetic(t, kDiv, x, t.Apply(kSqrt, {Arithmetic(t, kAdd, variance, Number(t, 1e-5F))}));
  x = Arithmetic(t, kAdd, Arithmetic(t, kMul, x, t.RandomConstant({45})), t.RandomConstant({45}));
  const uint32_t erf = t.Apply(kErf, {Arithmetic(t, kDiv, x, Number(t, std::sqrt(2.0F)))});
  Arithmetic(t, kMul, Arithmetic(t, kMul, x, Arithmetic(t, kAdd, erf, Number(t, 1))),
             Number(t, 0.5F));
  EXPECT_EQ(t.Kernels(), "rows");
  EXPECT_TRUE(t.MatchesFast());
}

TEST(ChainFusionTest, ExactQuotientsStayExact) {
  std::vector<float> multiples;
  for (int i = 0; i < 100; ++i) multiples.push_back(41.0F * static_cast<float>(i));
  Trial t;
  const uint32_t x = t.InputOf(kTensorFloat32, {100}, Bytes::Of(multiples));
  t.Apply(kFloor, {Arithmetic(t, kDiv, x, Number(t, 41))});
  EXPECT_TRUE(t.MatchesFast({.float32 = 0}));
}

TEST(ActivationTest, EachSpellingIsComputedByItsConvolution) {
  using Spell = uint32_t (*)(Trial& t, uint32_t x);
  const Spell spellings[] = {
      [](Trial& t, uint32_t x) { return Arithmetic(t, kMul, t.Apply(kLogistic, {x}), x); },
      [](Trial& t, uint32_t x) {
        const uint32_t gate = t.Apply(kLogistic, {Arithmetic(t, kMul, x, Number(t, 1.702F))});
        return Arithmetic(t, kMul, x, gate);
      },
      [](Trial& t, uint32_t x) {
        const uint32_t gate = t.Apply(kRelu6, {Arithmetic(t, kAdd, x, Number(t, 3))});
        return Arithmetic(t, kDiv, Arithmetic(t, kMul, x, gate), Number(t, 6));
      },
      [](Trial& t, uint32_t x) {
        const uint32_t erf = t.Apply(kErf, {Arithmetic(t, kDiv, x, Number(t, std::sqrt(2.0F)))});
        const uint32_t half = Arithmetic(t, kMul, x, Number(t, 0.5F));
        return Arithmetic(t, kMul, half, Arithmetic(t, kAdd, erf, Number(t, 1)));
      },
      [](Trial& t, uint32_t x) { return t.Apply(kPrelu, {x, Number(t, 0.1F)}); }};
  for (const Spell spell : spellings) {
    // The second is one for Winograd's method.
    for (const Shape& filter : {Shape{21, 1, 1, 16}, Shape{32, 3, 3, 16}}) {
      Trial t;
      spell(t, Convolve(t, t.RandomInput({1, 14, 15, 16}), filter));
      EXPECT_EQ(Count(t), 1) << t.Kernels();
      EXPECT_TRUE(t.MatchesFast({.float32 = 3e-5}));
    }
  }
}

TEST(ActivationTest, WhatIsNearlyOneKeepsItsOwnValues) {
  Trial t;
  const uint32_t x = Convolve(t, t.RandomInput({1, 4, 5, 6}), {7, 1, 1, 6});
  const uint32_t gate = t.Apply(kRelu6, {Arithmetic(t, kAdd, x, Number(t, 3.001F))});
  Arithmetic(t, kDiv, Arithmetic(t, kMul, x, gate), Number(t, 6));
  Arithmetic(t, kMul, t.Apply(kLogistic, {x}), t.RandomInput({1, 4, 5, 7}));
  EXPECT_TRUE(t.MatchesFast());
}

TEST(AttentionFusionTest, TakesQuantizedProducts) {
  const Operand bytes{kTensorQuant8AsymmSigned, {}, {0.02F, -7}};
  Trial t;
  const auto input = [&] { return t.RandomInput({3, 45, 8}, bytes.type, bytes.quantization); };
  const auto product = [&](uint32_t a, bool flip, float scale) {
    return t.Run(kBatchMatmul, {a, input(), t.Bool(false), t.Bool(flip)},
                 {{bytes.type, {}, {scale, 3}}})[0];
  };
  const uint32_t weights = t.Run(kSoftmax, {product(input(), true, 0.2F), t.Float32(0.1F)},
                                 {{bytes.type, {}, {1.0F / 256, -128}}})[0];
  product(weights, false, 0.02F);
  EXPECT_EQ(t.Kernels(), "attention");
  EXPECT_TRUE(t.MatchesFast({.quantized = 2}));
}

TEST(AttentionFusionTest, ScoresAreNeverHeldWhole) {
  for (const auto& [queries, keys] : {std::pair(1, 9), std::pair(17, 33), std::pair(150, 700)}) {
    Trial t;
    const bool shared = queries == 17;
    const uint32_t key = shared ? t.RandomInput({2, 1, 5, keys}) : t.RandomInput({2, 3, keys, 5});
    uint32_t x = t.Apply(kBatchMatmul,
                         {t.RandomInput({2, 3, queries, 5}), key, t.Bool(false), t.Bool(!shared)});
    x = Arithmetic(t, kDiv, x, Number(t, 2.2F));
    x = Arithmetic(t, kAdd, x,
                   t.RandomInput(shared ? Shape{queries, keys} : Shape{2, 3, queries, 1}));
    x = t.Apply(kReshape,
                {t.Apply(kSoftmax, {x, t.Float32(1)}), t.Int32Vector({6, queries, keys})});
    t.Apply(kMatMul, {x, t.RandomInput({6, keys, 7})});
    EXPECT_EQ(t.Kernels(), "attention");
    EXPECT_TRUE(t.MatchesFast());
  }
}

}  // namespace
}  // namespace nnd::tuned
