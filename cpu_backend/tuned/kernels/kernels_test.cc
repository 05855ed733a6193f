// What random graphs do not reach: extended operations, special values, and sizes around those of
// vectors and tiles.
#include <array>
#include <cmath>
#include <numeric>

#include "core/ops/resample.h"
#include "core/ops/sequence_cell.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

const Operand kFloatResult{kTensorFloat32};

/// Appends the gates' weights, peepholes, biases and projection of one of NNAPI's LSTMs.
void AppendLstmWeights(Trial& t, std::vector<uint32_t>& inputs, int64_t depth, int64_t units) {
  for (const int64_t columns : {depth, units}) {
    for (int gate = 0; gate < 4; ++gate) inputs.push_back(t.RandomConstant({units, columns}));
  }
  inputs.insert(inputs.end(), 3, t.Omitted(kTensorFloat32));
  for (int gate = 0; gate < 4; ++gate) inputs.push_back(t.RandomConstant({units}));
  inputs.insert(inputs.end(), 2, t.Omitted(kTensorFloat32));
}

TEST(RecurrenceTest, NnapiLstmsMatch) {
  for (const int64_t units : {1, 7, 16, 35}) {
    for (const bool time_major : {false, true}) {
      const int64_t batches = time_major ? 5 : 3;
      const auto state = [&](Trial& t) { return t.RandomInput({batches, units}); };
      Trial t;
      std::vector<uint32_t> inputs{t.RandomInput({5, batches, 6})};
      if (!time_major) inputs = {t.RandomInput({batches, 4, 6})};
      AppendLstmWeights(t, inputs, 6, units);
      std::vector<uint32_t> both = inputs;
      const std::vector<uint32_t> tail{t.Int32(4), t.Float32(time_major ? 0 : 0.7F), t.Float32(0)};
      inputs.insert(inputs.end(), {state(t), state(t), tail[0], tail[1], tail[2]});
      std::vector<uint32_t> single = inputs;
      single[0] = t.RandomInput({batches, 6});
      t.Run(kLstm, single, std::vector(4, kFloatResult));

      inputs.push_back(t.Bool(time_major));
      inputs.insert(inputs.end(), 4, t.Omitted(kTensorFloat32));
      t.Run(kUnidirectionalSequenceLstm, inputs, std::vector(time_major ? 1 : 3, kFloatResult));

      AppendLstmWeights(t, both, 6, units);
      both.insert(both.end(), {state(t), state(t), state(t), state(t)});
      both.insert(both.end(), 9, t.Omitted(kTensorFloat32));
      both.insert(both.end(), {tail[0], tail[1], tail[2], t.Bool(time_major), t.Bool(time_major)});
      both.insert(both.end(), 8, t.Omitted(kTensorFloat32));
      t.Run(kBidirectionalSequenceLstm, both, std::vector(time_major ? 5 : 2, kFloatResult));
      EXPECT_TRUE(t.MatchesFast()) << units << " units";
    }
  }
}

Trial SequenceTrial(int64_t gates, int64_t units, SequenceDirection direction, bool given) {
  const int64_t directions = direction == SequenceDirection::kBoth ? 2 : 1;
  const int64_t batches = given ? 6 : 1;
  Trial t;
  const auto optional = [&](uint32_t operand) {
    return given ? operand : t.Omitted(kTensorFloat32);
  };
  std::vector<int32_t> functions;
  for (int64_t i = 0; i < directions * (gates - 1); ++i) functions.push_back(i % (gates - 1) != 0);
  std::vector<uint32_t> inputs{
      t.RandomInput({4, batches, 5}),
      t.RandomConstant({directions, gates * units, 5}),
      t.RandomConstant({directions, gates * units, units}, kTensorFloat32, {}, 0.2F),
      optional(t.RandomConstant({directions, 2 * gates * units})),
      t.Omitted(kTensorInt32),
      optional(t.RandomInput({directions, batches, units})),
      t.Int32(static_cast<int32_t>(direction)),
      t.Float32(0),
      t.Int32Vector(functions),
      t.RandomConstant({2 * std::ssize(functions)}),
      t.Bool(gates == 3)};
  if (gates == 4) {
    inputs.push_back(optional(t.RandomInput({directions, batches, units})));
    inputs.push_back(t.Omitted(kTensorFloat32));
  }
  t.Run(gates == 4 ? kSequenceLstm : kSequenceGru, inputs, std::vector(gates - 1, kFloatResult));
  return t;
}

TEST(RecurrenceTest, SequencesMatch) {
  using enum SequenceDirection;
  for (const int64_t gates : {3, 4}) {
    for (const int64_t units : {1, 4, 17, 32}) {
      for (const SequenceDirection direction : {kForward, kReverse, kBoth}) {
        EXPECT_TRUE(SequenceTrial(gates, units, direction, units != 4).MatchesFast())
            << gates << " gates, " << units << " units";
      }
    }
    EXPECT_TRUE(SequenceTrial(gates, 200, kForward, true).MatchesFast());
  }
}

Trial IntegerLstmTrial(int64_t depth, int64_t units, bool coupled, int cell_bits) {
  Trial t;
  const auto absent = [&](OperandType type) {
    return t.Add({type, {}, {type == kTensorInt32 ? 0.0F : 1.0F}, Lifetime::kOmitted});
  };
  const Operand hidden{kTensorQuant8AsymmSigned, {}, {1.0F / 128, -3}};
  const Operand cell{kTensorQuant16Symm, {}, {std::ldexp(1.0F, cell_bits - 15)}};
  std::vector<uint32_t> inputs{t.RandomInput({2, 3, depth}, hidden.type, {0.02F, 5})};
  for (int i = 0; i < 8; ++i) {
    inputs.push_back(coupled && i % 4 == 0
                         ? absent(kTensorQuant8Symm)
                         : t.RandomConstant({units, i < 4 ? depth : units}, kTensorQuant8Symm,
                                            {0.001F * (i + 1)}));
  }
  inputs.insert(inputs.end(), 3, absent(kTensorQuant16Symm));
  for (int i = 0; i < 4; ++i) {
    inputs.push_back(coupled && i == 0 ? absent(kTensorInt32)
                                       : t.RandomConstant({units}, kTensorInt32, {}, 9000));
  }
  inputs.insert(inputs.end(), {absent(kTensorQuant8Symm), absent(kTensorInt32),
                               t.RandomInput({2, units}, hidden.type, hidden.quantization),
                               t.RandomInput({2, units}, cell.type, cell.quantization)});
  inputs.insert(inputs.end(), 4, absent(kTensorQuant16Symm));
  inputs.insert(inputs.end(), {t.Float32(coupled ? 0 : 1.5F), t.Float32(0)});
  inputs.insert(inputs.end(), 4, t.Float32(0x1p-12F));
  inputs.insert(inputs.end(), {t.Int32(-3), t.Float32(1.0F / 128), t.Bool(false)});
  t.Run(kIntegerSequenceLstm, inputs, {hidden, cell, hidden});
  return t;
}

TEST(IntegerLstmTest, IsExact) {
  for (const int64_t units : {1, 15, 33}) {
    for (const bool coupled : {false, true}) {
      EXPECT_TRUE(IntegerLstmTrial(units + 2, units, coupled, coupled ? 1 : 4)
                      .MatchesFast({.quantized = 0}))
          << units << " units";
    }
  }
}

constexpr std::array<int64_t, 3> kProductSizes[] = {
    {1, 1, 1}, {1, 257, 65}, {3, 3, 64}, {5, 18, 7}, {70, 130, 129}};

TEST(DynamicQuantizationTest, HybridProductsMatch) {
  for (const auto [rows, depth, units] : kProductSizes) {
    Trial t;
    const uint32_t x = t.RandomInput({rows, depth});
    const uint32_t zeros = t.InputOf(kTensorFloat32, {depth}, Bytes::Of(std::vector<float>(depth)));
    std::vector<float> scales;
    for (int64_t unit = 0; unit < units; ++unit) scales.push_back(0.001F * (1 + unit % 5));
    for (const bool asymmetric : {false, true}) {
      const uint32_t weights =
          asymmetric ? t.RandomConstant({units, depth}, kTensorQuant8SymmPerChannel, {0, 0, scales})
                     : t.RandomConstant({units, depth}, kTensorQuant8AsymmSigned, {0.01F, 3});
      const uint32_t bias = asymmetric ? t.RandomConstant({units}) : t.Omitted(kTensorFloat32);
      for (const uint32_t input : {x, zeros}) {
        t.Apply(kHybridFullyConnected,
                {input, weights, bias, t.Int32(asymmetric), t.Bool(asymmetric)});
      }
    }
    EXPECT_TRUE(t.MatchesFast()) << rows << " x " << depth << " x " << units;
  }
}

TEST(DynamicQuantizationTest, IntegerProductsAreExact) {
  for (const auto [rows, depth, units] : kProductSizes) {
    Trial t;
    const std::vector<uint32_t> quantized =
        t.Run(kDynamicQuantize, {t.RandomInput({2, rows, depth})},
              {{kTensorQuant8Asymm, {}, {1}}, kFloatResult, {kTensorQuant8Asymm, {}, {1}}});
    const uint32_t signed_input = t.RandomInput({rows, depth}, kTensorQuant8AsymmSigned, {1});
    const uint32_t row_zeros = t.RandomInput({rows}, kTensorQuant8AsymmSigned, {1});
    for (const OperandType type : {kTensorQuant8Asymm, kTensorQuant8AsymmSigned}) {
      const uint32_t weights = t.RandomConstant({depth, units}, type, {1});
      const std::vector<Operand> result{{kTensorInt32}};
      t.Run(kMatMulInteger, {quantized[0], weights, quantized[2], t.RandomConstant({}, type, {1})},
            result);
      t.Run(kMatMulInteger,
            {signed_input, weights, row_zeros, t.RandomConstant({units}, type, {1})}, result);
      t.Run(kMatMulInteger, {signed_input, weights}, result);
    }
    EXPECT_TRUE(t.MatchesFast()) << rows << " x " << depth << " x " << units;
  }
}

TEST(DynamicQuantizationTest, TheLargestProductsDoNotSaturate) {
  // Weights of up to 64 have a kernel of their own, whose pairs of products just fit 16 bits.
  for (const int weight : {64, -64, 65, -65, 127, -128}) {
    Trial t;
    const uint32_t x =
        t.InputOf(kTensorQuant8Asymm, {7, 37}, Bytes::Of(std::vector<uint8_t>(7 * 37, 255)));
    t.operand(x).quantization = {1};
    std::vector<int8_t> weights(37 * 300, static_cast<int8_t>(weight));
    for (size_t i = 0; i < weights.size(); i += 7) weights[i] = static_cast<int8_t>(i % 50);
    t.Run(kMatMulInteger,
          {x, t.Constant(kTensorQuant8AsymmSigned, {37, 300}, Bytes::Of(weights), {1}),
           t.RandomInput({7}, kTensorQuant8Asymm, {1})},
          {{kTensorInt32}});
    EXPECT_TRUE(t.MatchesFast()) << weight;
  }
}

TEST(DynamicQuantizationTest, SpecialValuesGiveWhatTheReferenceDoes) {
  for (const float special : {NAN, INFINITY, -INFINITY}) {
    std::vector<float> values(3 * 20);
    std::iota(values.begin(), values.end(), -23);
    values[25] = special;
    Trial t;
    const uint32_t x = t.InputOf(kTensorFloat32, {3, 20}, Bytes::Of(values));
    const Operand bytes{kTensorQuant8Asymm, {}, {1}};
    t.Run(kDynamicQuantize, {x}, {bytes, kFloatResult, bytes});
    t.Run(
        kQuantizeLinear,
        {x, t.FloatTensor({}, {2}), t.RandomConstant({}, bytes.type, {1}), t.Int32(0), t.Int32(0)},
        {bytes});
    for (const bool asymmetric : {false, true}) {
      t.Apply(kHybridFullyConnected,
              {x, t.RandomConstant({5, 20}, kTensorQuant8AsymmSigned, {0.01F}),
               t.RandomConstant({5}), t.Int32(0), t.Bool(asymmetric)});
    }
    EXPECT_TRUE(t.MatchesFast({.quantized = 0})) << special;
  }
}

constexpr int64_t kLengths[] = {1, 2, 3, 4, 7, 8, 15, 16, 17, 63, 65, 130};

TEST(ElementwiseTest, SmoothRectifiersAndCastsMatch) {
  for (const int64_t length : kLengths) {
    Trial t;
    const uint32_t x = t.RandomInput({length}, kTensorFloat32, {}, 6);
    for (const bool by_tanh : {false, true}) t.Apply(kGelu, {x, t.Bool(by_tanh)});
    t.Apply(kSoftplus, {x});
    t.Run(kCast, {t.RandomInput({length}, kTensorInt32, {}, 2e9F)}, {{kTensorInt64}});
    t.Run(kCast, {t.RandomInput({length}, kTensorInt64, {}, 1e12F)}, {kFloatResult});
    EXPECT_TRUE(t.MatchesFast({.float32 = 1e-6})) << length;
  }
}

TEST(FourierTest, TransformsMatch) {
  for (const int32_t length : {32, 62, 75, 256, 400}) {
    Trial t;
    const auto transform = [&](const Shape& shape, bool inverse, bool one_sided) {
      const auto scalar = [&](int64_t value) {
        return t.Constant(kTensorInt64, {}, Bytes::Of<int64_t>({value}));
      };
      t.Apply(kDft, {t.RandomInput(shape), scalar(length), scalar(-2), t.Bool(inverse),
                     t.Bool(one_sided)});
    };
    transform({19, length, 1}, false, true);
    transform({1, length - 5, 1}, false, false);
    transform({2, 3, length + 3, 2}, false, false);
    transform({5, length, 2}, true, false);
    transform({33, length / 2 + 1, 2}, true, true);
    EXPECT_TRUE(t.MatchesFast({.float32 = 1e-6})) << length;
  }
}

TEST(ElementwiseTest, TablesHaveEveryByte) {
  std::vector<uint8_t> bytes(300);
  std::iota(bytes.begin(), bytes.end(), 0);
  Trial t;
  const uint32_t x = t.InputOf(kTensorQuant8Asymm, {300}, Bytes::Of(bytes));
  t.operand(x).quantization = {0.03F, 100};
  t.Run(kTanh, {x}, {{kTensorQuant8Asymm, {}, {1.0F / 128, 128}}});
  EXPECT_TRUE(t.MatchesFast({.quantized = 0}));
}

TEST(ElementwiseTest, QuantizedResultsHaveTheEncodingThatIsDeclared) {
  for (const OperandType type : {kTensorQuant8Asymm, kTensorQuant8AsymmSigned}) {
    for (const Quantization& declared : {Quantization{0.003F, 17}, Quantization{0.02F, 100}}) {
      Trial t;
      const std::vector<Operand> result{{type, {}, declared}};
      for (const int64_t columns : {3, 40}) {
        const uint32_t x = t.RandomInput({9, columns}, type, {0.03F, 90});
        for (const OpType op : {kTanh, kLogistic, kL2Normalization}) t.Run(op, {x}, result);
        t.Run(kSoftmax, {x, t.Float32(1)}, result);
      }
      EXPECT_TRUE(t.Matches()) << Name(type) << " at " << declared.scale;
    }
  }
}

TEST(RowsTest, LongSumsOfBytesAreExact) {
  // The stored values add up to more than a float holds, and the real ones to 3.
  constexpr int64_t kCount = 1'000'001;
  std::vector<uint8_t> bytes(kCount, 201);
  bytes[5] += 3;
  Trial t;
  const uint32_t x = t.InputOf(kTensorQuant8Asymm, {kCount}, Bytes::Of(bytes));
  t.operand(x).quantization = {1, 201};
  t.Apply(kReduceSum, {x, t.Int32Vector({0}), t.Bool(true)});
  EXPECT_TRUE(t.MatchesFast({.quantized = 0}));
}

TEST(RowsTest, SoftmaxesNormsAndReductionsMatch) {
  for (const int64_t columns : kLengths) {
    Trial t;
    const uint32_t x = t.RandomInput({37, columns}, kTensorFloat32, {}, 20);
    t.Apply(kSoftmax, {x, t.Float32(3)});
    t.Apply(kLogSoftmax, {x, t.Float32(0.5F), t.Int32(-1)});
    const uint32_t scale = t.RandomConstant({columns});
    t.Apply(kLayerNorm, {x, scale, t.RandomInput({columns}), t.Int32(1), t.Float32(1e-3F)});
    t.Apply(kRmsNorm, {x, scale, t.Int32(1), t.Float32(1e-3F)});
    for (const OpType type : {kReduceSum, kReduceMax, kReduceMin}) {
      for (const int32_t axis : {0, 1}) t.Apply(type, {x, t.Int32Vector({axis}), t.Bool(true)});
    }
    EXPECT_TRUE(t.MatchesFast()) << columns;
  }
}

TEST(RowsTest, MaskedAndInvalidScoresGiveWhatTheReferenceDoes) {
  std::vector<float> scores(4 * 20, 1);
  std::fill_n(scores.begin() + 3, 37, -INFINITY);
  scores[59] = NAN;
  Trial t;
  const uint32_t x = t.InputOf(kTensorFloat32, {4, 20}, Bytes::Of(scores));
  t.Apply(kSoftmax, {x, t.Float32(1)});
  for (const OpType type : {kArgmax, kArgmin}) t.Run(type, {x, t.Int32(1)}, {{kTensorInt32}});
  EXPECT_TRUE(t.MatchesFast());
}

TEST(RowsTest, FirstExtremesAreFound) {
  for (const int64_t columns : kLengths) {
    Trial t;
    for (const OperandType type : {kTensorFloat32, kTensorQuant8Asymm, kTensorQuant8AsymmSigned}) {
      const uint32_t x =
          t.RandomInput({275, columns}, type, {type == kTensorFloat32 ? 0.0F : 1.0F});
      t.Run(kArgmax, {x, t.Int32(1)}, {{kTensorInt32}});
      t.Run(kArgmin, {x, t.Int32(-1)}, {{kTensorInt64}});
    }
    EXPECT_TRUE(t.MatchesFast()) << columns;
  }
}

TEST(MovementTest, TranspositionsOfEverySizeMatch) {
  for (const OperandType type :
       {kTensorQuant8Asymm, kTensorFloat16, kTensorFloat32, kTensorInt64}) {
    Trial t;
    const Quantization quantization{type == kTensorQuant8Asymm ? 1.0F : 0.0F};
    for (const int64_t rows : kLengths) {
      for (const int64_t columns : {2, 3, 4, 5, 16, 33}) {
        for (const Shape& shape : {Shape{2, rows, columns}, Shape{2, columns, rows}}) {
          t.Apply(kTranspose,
                  {t.RandomInput(shape, type, quantization, 1000), t.Int32Vector({0, 2, 1})});
        }
      }
    }
    // Large enough for threads to share.
    for (const Shape& shape : {Shape{3, 100'003}, Shape{100'003, 3}, Shape{555, 333}}) {
      t.Apply(kTranspose, {t.RandomInput(shape, type, quantization, 1000), t.Int32Vector({1, 0})});
    }
    EXPECT_TRUE(t.MatchesFast({0, 0, 0})) << Name(type);
  }
}

TEST(MovementTest, LookupsCheckTheirIndices) {
  const auto trial = [](int64_t last) {
    Trial t;
    const uint32_t table = t.RandomInput({3, 5, 7});
    const uint32_t indices = t.InputOf(kTensorInt64, {2, 2}, Bytes::Of<int64_t>({0, -1, 4, last}));
    t.Apply(kTake, {table, indices, t.Int32(1), t.Int32(0)});
    t.Apply(kGather, {table, t.Int32(2), t.InputOf(kTensorInt32, {2}, Bytes::Of<int32_t>({6, 0}))});
    return t;
  };
  EXPECT_TRUE(trial(-5).MatchesFast({0}));
  EXPECT_EQ(trial(5).Kernels(), "operation 0 (TAKE): input 1 has index 5, expected -5 to 4");
  EXPECT_EQ(trial(-6).Kernels(), "operation 0 (TAKE): input 1 has index -6, expected -5 to 4");
}

TEST(ImagesTest, LinearResizingOfPlanesMatches) {
  using enum ResizeCoordinates;
  Trial t;
  const uint32_t x = t.RandomInput({2, 3, 6, 9});
  for (const ResizeCoordinates coordinates :
       {kHalfPixel, kPytorchHalfPixel, kAlignCorners, kAsymmetric}) {
    const uint32_t none = t.Omitted(kTensorFloat32);
    t.Apply(kResizeNd, {x, none, none, t.Int32Vector({2, 3, 14, 5}), t.Omitted(kTensorInt32),
                        t.Int32(1), t.Int32(static_cast<int32_t>(coordinates)), t.Int32(0),
                        t.Int32(0), t.Float32(0), t.Float32(0), t.Bool(false), t.Bool(false)});
  }
  EXPECT_TRUE(t.MatchesFast());
}

TEST(ImagesTest, PoolsAndResizesMatchOnSeveralThreads) {
  for (const OperandType type : {kTensorFloat32, kTensorQuant8Asymm, kTensorQuant8AsymmSigned}) {
    for (const int64_t channels : {3, 49, 200}) {
      Trial t;
      const uint32_t x =
          t.RandomInput({2, 13, 11, channels}, type, {type == kTensorFloat32 ? 0.0F : 0.1F});
      for (const OpType pool : {kMaxPool2d, kAveragePool2d}) {
        t.Apply(pool, {x, t.Int32(1), t.Int32(1), t.Int32(2), t.Int32(3), t.Int32(3), t.Int32(0)});
      }
      for (const OpType resize : {kResizeBilinear, kResizeNearestNeighbor}) {
        t.Apply(resize, {x, t.Int32(23), t.Int32(20), t.Bool(false), t.Bool(false), t.Bool(true)});
      }
      EXPECT_TRUE(t.MatchesFast()) << Name(type) << " " << channels;
    }
  }
}

}  // namespace
}  // namespace nnd::tuned
