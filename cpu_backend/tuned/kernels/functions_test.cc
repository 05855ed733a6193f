// The relative error of each fast function over all of float32, against double precision.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OpType;

/// A result may be off by `relative` of itself, plus `absolute`.
struct Bound {
  double relative = 1e-6;
  double absolute = 2 * FLT_TRUE_MIN;
};

/// Floats of every exponent and sign, more where functions bend, and those at the edges.
const std::vector<float>& WholeRange() {
  static const std::vector<float> kValues = [] {
    std::vector<float> values;
    for (const float edge : {0.0F, FLT_TRUE_MIN, FLT_MIN, 1.0F, 3.0F, 0x1p23F, FLT_MAX, INFINITY}) {
      for (const float value : {std::nextafter(edge, 0.0F), edge, std::nextafter(edge, INFINITY)}) {
        values.insert(values.end(), {value, -value});
      }
    }
    std::mt19937 engine(1);
    for (int i = 0; i < 20'000; ++i) {
      values.push_back(std::bit_cast<float>(static_cast<uint32_t>(engine())));
      const float unit = static_cast<float>(static_cast<int32_t>(engine())) * 0x1p-31F;
      values.push_back(unit * (i % 2 == 0 ? 110.0F : 15.0F));
    }
    for (int i = -20; i < 20; ++i) values.push_back(static_cast<float>(i) + 0.5F);
    values.push_back(NAN);
    return values;
  }();
  return kValues;
}

/// Adds operations on a tensor.
using Build = std::function<void(Trial&, uint32_t)>;

testing::AssertionResult IsAccurate(const Build& build, const Shape& shape,
                                    const std::vector<float>& values,
                                    const std::vector<double>& expected, Bound bound) {
  Trial t;
  build(t, t.InputOf(Trial::kFloat, shape, Bytes::Of(values)));
  if (const std::string kernels = t.Kernels(); kernels != "elementwise" && kernels != "rows") {
    return testing::AssertionFailure() << "ran " << kernels;
  }
  for (const CompilerOptions& options : EachIsa()) {
    const Bytes bytes = Evaluate(t.Finish(), CreateDevice(options).get())->at(0).bytes;
    const float* const actual = bytes.as<float>().data();
    for (size_t i = 0; i < values.size(); ++i) {
      const double want = expected[i];
      const double got = actual[i];
      // An infinity stands for the number after the largest float, and for all beyond.
      const auto bounded = [](double x) { return std::clamp(x, -0x1p128, 0x1p128); };
      if (std::isnan(want)   ? std::isnan(got)
          : std::isinf(want) ? got == want
                             : std::abs(bounded(got) - bounded(want)) <=
                                   bound.relative * std::abs(bounded(want)) + bound.absolute) {
        continue;
      }
      return testing::AssertionFailure() << "on " << Name(options.isa) << ", " << values[i]
                                         << " gives " << got << ", expected " << want;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult IsAccurate(const Build& build, const std::function<double(double)>& exact,
                                    Bound bound = {}) {
  const std::vector<float>& values = WholeRange();
  std::vector<double> expected(values.size());
  std::ranges::transform(values, expected.begin(), exact);
  return IsAccurate(build, {std::ssize(values)}, values, expected, bound);
}

Build Unary(OpType type) {
  return [type](Trial& t, uint32_t x) { t.Apply(type, {x}); };
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

TEST(FunctionsTest, RoundingIsExact) {
  EXPECT_TRUE(IsAccurate(Unary(kFloor), floor, {0, 0}));
  EXPECT_TRUE(IsAccurate(Unary(kCeil), ceil, {0, 0}));
  EXPECT_TRUE(IsAccurate(Unary(kRound), nearbyint, {0, 0}));
  EXPECT_TRUE(IsAccurate(Unary(kAbs), fabs, {0, 0}));
  EXPECT_TRUE(IsAccurate(Unary(kNeg), std::negate(), {0, 0}));
  EXPECT_TRUE(IsAccurate(Unary(kRelu), [](double x) { return std::max(x, 0.0); }, {0, 0}));
}

TEST(FunctionsTest, ElementaryOnesAreAccurate) {
  EXPECT_TRUE(IsAccurate(Unary(kExp), exp));
  EXPECT_TRUE(IsAccurate(Unary(kLog), log));
  EXPECT_TRUE(IsAccurate(Unary(kTanh), tanh));
  EXPECT_TRUE(IsAccurate(Unary(kErf), erf));
  EXPECT_TRUE(IsAccurate(Unary(kSqrt), sqrt));
  EXPECT_TRUE(IsAccurate(Unary(kRsqrt), [](double x) { return 1 / std::sqrt(x); }));
}

TEST(FunctionsTest, TrigonometricOnesAreAccurate) {
  EXPECT_TRUE(IsAccurate(Unary(kSin), sin));
  EXPECT_TRUE(IsAccurate(Unary(kCos), cos));
  EXPECT_TRUE(IsAccurate(Unary(kAtan), atan));
}

TEST(FunctionsTest, PowersAreAccurate) {
  for (const float power :
       {2.0F, 3.0F, -1.0F, 0.5F, -0.5F, 0.23F, -0.75F, 0.999F, -0.999F, 1e-5F}) {
    EXPECT_TRUE(
        IsAccurate([&](Trial& t, uint32_t x) { t.Apply(kPow, {x, t.FloatTensor({1}, {power})}); },
                   [&](double x) { return std::pow(x, double{power}); }))
        << power;
  }
}

TEST(FunctionsTest, ActivationsAreAccurate) {
  EXPECT_TRUE(IsAccurate(Unary(kLogistic), Logistic, {.absolute = 3e-39}));
  EXPECT_TRUE(IsAccurate(Unary(kSoftplus), Softplus));
  EXPECT_TRUE(
      IsAccurate(Unary(kHardSwish), [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }));
  EXPECT_TRUE(IsAccurate([](Trial& t, uint32_t x) { t.Apply(kElu, {x, t.Float32(1.5F)}); },
                         [](double x) { return x < 0 ? 1.5 * std::expm1(x) : x; }));
}

TEST(FunctionsTest, GelusKeepTheirTails) {
  EXPECT_TRUE(IsAccurate([](Trial& t, uint32_t x) { t.Apply(kGelu, {x, t.Bool(false)}); },
                         [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); },
                         {6e-6, FLT_MIN}));
  EXPECT_TRUE(IsAccurate([](Trial& t, uint32_t x) { t.Apply(kGelu, {x, t.Bool(true)}); },
                         [](double x) {
                           return x * Logistic(std::sqrt(8 / std::numbers::pi) * x *
                                               (1 + 0.044715 * x * x));
                         },
                         {2e-5, 4e-38}));
}

TEST(FunctionsTest, FusedChainsAreAccurate) {
  const auto times = [](Trial& t, uint32_t a, uint32_t b) { t.Apply(kMul, {a, b, t.Int32(0)}); };
  EXPECT_TRUE(IsAccurate([&](Trial& t, uint32_t x) { times(t, x, t.Apply(kLogistic, {x})); },
                         [](double x) { return x * Logistic(x); }, {.absolute = 3e-37}));
  EXPECT_TRUE(IsAccurate(
      [&](Trial& t, uint32_t x) { times(t, x, t.Apply(kTanh, {t.Apply(kSoftplus, {x})})); },
      [](double x) { return x * std::tanh(Softplus(x)); }, {.absolute = 3e-43}));
}

std::vector<double> LogSoftmax(const std::vector<float>& scores, size_t columns) {
  std::vector<double> results;
  for (size_t first = 0; first < scores.size(); first += columns) {
    const std::span<const float> row(&scores[first], columns);
    const float& largest = *std::ranges::max_element(row);
    double others = 0;
    for (const float& score : row) {
      if (&score != &largest) others += std::exp(double{score} - largest);
    }
    for (const double score : row) results.push_back(score - largest - std::log1p(others));
  }
  return results;
}

TEST(FunctionsTest, SoftmaxesKeepSmallResults) {
  std::vector<float> scores;
  std::ranges::copy_if(WholeRange(), std::back_inserter(scores),
                       [](float score) { return std::abs(score) < 1e38F; });
  for (const int64_t columns : {2, 5, 8, 37}) {
    const Shape shape{4000 / columns, columns};
    scores.resize(shape.elements());
    std::vector<double> expected = LogSoftmax(scores, columns);
    // A difference of scores is rounded before its exponential is taken.
    EXPECT_TRUE(IsAccurate(
        [](Trial& t, uint32_t x) { t.Apply(kLogSoftmax, {x, t.Float32(1), t.Int32(-1)}); }, shape,
        scores, expected, {.relative = 6e-6}))
        << columns;
    for (double& value : expected) value = std::exp(value);
    EXPECT_TRUE(IsAccurate([](Trial& t, uint32_t x) { t.Apply(kSoftmax, {x, t.Float32(1)}); },
                           shape, scores, expected, {6e-6, 3e-38}))
        << columns;
  }
}

}  // namespace
}  // namespace nnd::tuned
