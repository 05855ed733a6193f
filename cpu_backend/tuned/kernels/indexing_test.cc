// The kernels that work on indices, integers and positions.
#include <cmath>
#include <numeric>

#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

constexpr Tolerance kExact{.float32 = 0, .float16 = 0};

TEST(TopKTest, TiesAndSpecialValuesAreOrderedAsByTheReference) {
  constexpr float kSpecial[] = {0.0F, -0.0F, NAN, -NAN, INFINITY, -INFINITY, 1, -1};
  for (const auto& [size, k] : {std::pair(1, 1), {15, 15}, {100, 3}, {1000, 90}, {3000, 1}}) {
    std::vector<float> values(3 * size);
    for (int i = 0; i < size; ++i) {
      values[i] = kSpecial[i * 7 % 11 % 8];
      values[size + i] = static_cast<float>(i - i % 3);
      values[2 * size + i] = std::sin(static_cast<float>(i));
    }
    Trial t;
    const uint32_t x = t.InputOf(kTensorFloat32, {3, size}, Bytes::Of(values));
    t.Run(kTopkV2, {x, t.Int32(k)}, {{kTensorFloat32}, {kTensorInt32}});
    const uint32_t count = t.Constant(kTensorInt64, {1}, Bytes::Of(std::vector<int64_t>{k}));
    for (const bool largest : {false, true}) {
      t.Run(kTopKAxis, {x, count, t.Int32(-1), t.Bool(largest)},
            {{kTensorFloat32}, {kTensorInt64}});
    }
    EXPECT_TRUE(t.MatchesFast(kExact)) << size;
  }
}

TEST(GridSampleTest, MatchesInsideAndOutsideTheImage) {
  for (const int32_t padding : {0, 1}) {
    for (const bool align_corners : {false, true}) {
      Trial t;
      const auto sample = [&](uint32_t image, uint32_t grid) {
        t.Run(kGridSample, {image, grid, t.Int32(1), t.Int32(padding), t.Bool(align_corners)},
              {{kTensorFloat32}});
      };
      sample(t.RandomInput({2, 3, 5, 7}), t.RandomInput({2, 30, 11, 2}, kTensorFloat32, {}, 1.5F));
      sample(t.RandomInput({1, 2, 1, 1}), t.RandomInput({1, 3, 3, 2}));
      const std::vector<float> edges{-1, -1, -0.5F, -0.5F, 1, NAN, INFINITY, 0, -1e30F, 0.5F};
      sample(t.InputOf(kTensorFloat32, {1, 1, 2, 2},
                       Bytes::Of(std::vector{1.0F, 2.0F, 3.0F, INFINITY})),
             t.InputOf(kTensorFloat32, {1, 1, 5, 2}, Bytes::Of(edges)));
      EXPECT_TRUE(t.MatchesFast()) << padding << ", " << align_corners;
    }
  }
}

TEST(IntegersTest, ArithmeticWrapsAndBroadcasts) {
  const std::pair<Shape, Shape> shapes[] = {
      {{1}, {1}}, {{3, 50}, {3, 50}}, {{4, 1, 5}, {3, 1}}, {{1}, {2, 40'000}}, {{2, 3, 4}, {3, 4}}};
  for (const OperandType type : {kTensorInt32, kTensorInt64}) {
    for (const auto& [left, right] : shapes) {
      Trial t;
      const float bound = type == kTensorInt32 ? 2e9F : 9e18F;
      const uint32_t a = t.RandomInput(left, type, {}, bound);
      const uint32_t b = t.RandomInput(right, type, {}, bound);
      for (const OpType op : {kAdd, kSub, kMul}) t.Apply(op, {a, b, t.Int32(0)});
      const uint32_t larger = t.Apply(kMaximum, {a, b});
      const uint32_t smaller = t.Apply(kMinimum, {a, b});
      uint32_t holds = 0;
      for (const OpType op :
           {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kEqual}) {
        holds = t.Run(op, {a, larger}, {{kTensorBool8}})[0];
      }
      t.Run(kSelect, {holds, smaller, larger}, {{type}});
      EXPECT_TRUE(t.MatchesFast()) << ToString(left) << " with " << ToString(right);
    }
  }
}

TEST(CastTest, EachPairMatchesAtTheEdges) {
  const std::vector<float> edges{NAN,     INFINITY,       -INFINITY,      -0.0F,  0.5F,   -1.9F,
                                 0x1p31F, -3e9F,          0x1p63F,        65'519, 65'520, 6e-8F,
                                 2.9e-8F, 1.00048828125F, 1.00146484375F, 7,      8};
  for (const OperandType from : {kTensorBool8, kTensorInt32, kTensorInt64, kTensorFloat16}) {
    Trial t;
    const uint32_t floats = t.InputOf(kTensorFloat32, {std::ssize(edges)}, Bytes::Of(edges));
    const uint32_t x = t.Run(kCast, {floats}, {{from}})[0];
    for (const OperandType to : {kTensorBool8, kTensorInt32, kTensorInt64, kTensorFloat32}) {
      if (to != from) t.Run(kCast, {x}, {{to}});
    }
    EXPECT_TRUE(t.MatchesFast(kExact)) << Name(from);
  }
}

/// How often each of 5 classes is drawn in 50,000 samples.
std::vector<int> Draw(const std::vector<float>& logits) {
  Trial t;
  t.Run(kRandomMultinomial,
        {t.InputOf(kTensorFloat32, {1, 5}, Bytes::Of(logits)), t.Int32(50'000),
         t.Int32Vector({0, 0})},
        {{kTensorInt32}});
  EXPECT_EQ(t.Kernels(), "random classes");
  const auto outputs = Evaluate(t.Finish(), CreateDevice({}).get());
  std::vector<int> counts(5);
  for (const int32_t sample : outputs->at(0).bytes.as<int32_t>()) ++counts.at(sample);
  return counts;
}

TEST(RandomClassesTest, FollowTheirWeightsAndDifferEachTime) {
  // That is 9 standard deviations.
  for (const int count : Draw({3, 3, 3, 3, 3})) EXPECT_NEAR(count, 10'000, 800);
  EXPECT_NE(Draw({0, 0, 0, 0, 0}), Draw({0, 0, 0, 0, 0}));
  EXPECT_EQ(Draw({0, 0, 0, 0, 100}), (std::vector{0, 0, 0, 0, 50'000}));
}

}  // namespace
}  // namespace nnd::tuned
