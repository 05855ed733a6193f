// The arithmetic, comparison, conversion and unary families.
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

TestTensor Unsigned(const std::vector<double>& values, float scale = 1, int32_t zero_point = 0) {
  return Stored(kTensorQuant8Asymm, {std::ssize(values)}, values, {scale, zero_point});
}
TestTensor Signed(const std::vector<double>& values, float scale = 1, int32_t zero_point = 0) {
  return Stored(kTensorQuant8AsymmSigned, {std::ssize(values)}, values, {scale, zero_point});
}
TestTensor Reals(const std::vector<float>& values) { return Floats({std::ssize(values)}, values); }

TEST(Arithmetic, BroadcastsBothWaysAndActivates) {
  const Operands pair = {Floats({2, 1}, {-2, 4}), Reals({1, 2, 4})};
  ExpectResults({
      {kAdd, pair + IntScalar(3), {Floats({2, 3}, {0, 0, 2, 5, 6, 6})}},
      {kSub, pair + IntScalar(2), {Floats({2, 3}, {-1, -1, -1, 1, 1, 0})}},
      {kMul, pair + IntScalar(1), {Floats({2, 3}, {0, 0, 0, 4, 8, 16})}},
      {kDiv, pair + IntScalar(0), {Floats({2, 3}, {-2, -1, -0.5, 4, 2, 1})}},
      {kPow, pair, {Floats({2, 3}, {-2, 4, 16, 4, 16, 256})}},
      {kMinimum, pair, {Floats({2, 3}, {-2, -2, -2, 1, 2, 4})}},
      {kPrelu, pair, {Floats({2, 3}, {-2, -4, -8, 4, 4, 4})}},
      {kMaximum, {Reals({1, NAN, 3}), Reals({NAN, 2, 2})}, {Reals({NAN, NAN, 3})}},
      {kAtan2, {Reals({1, 0}), Reals({1, -1})}, {Reals({0.785398, 3.141593})}},
      {kAdd, {Halves({}, {1.5}), Halves({}, {2}), IntScalar(0)}, {Halves({}, {3.5})}},
      {kAdd, {Counting({0, 1}), Counting({3}), IntScalar(0)}, {Counting({0, 3})}},
  });
}

TEST(Arithmetic, RoundsQuotientsAsEachOperationSays) {
  const Operands pair = {IntList({7, -7, 7, -7}), IntList({2, 2, -2, -2})};
  ExpectResults({
      {kDiv, pair + IntScalar(0), {IntList({3, -4, -4, 3})}},
      {kTruncateDiv, pair, {IntList({3, -3, -3, 3})}},
      {kMod, pair + BoolScalar(true), {IntList({1, 1, -1, -1})}},
      {kMod, pair + BoolScalar(false), {IntList({1, -1, 1, -1})}},
      {kMod, {Reals({-5.5}), Reals({2}), BoolScalar(true)}, {Reals({0.5})}},
  });
}

TEST(Arithmetic, IsDefinedForExtremeIntegers) {
  const Operands overflowing = {Longs({1}, {INT64_MIN}), Longs({1}, {-1})};
  const Operands bits = {IntList({12, -1}), IntList({10, 5})};
  ExpectResults({
      {kAdd, {IntList({INT32_MAX}), IntList({1}), IntScalar(0)}, {IntList({INT32_MIN})}},
      {kAdd, overflowing + IntScalar(0), {Longs({1}, {INT64_MAX})}},
      {kDiv, overflowing + IntScalar(0), {Longs({1}, {INT64_MIN})}},
      {kMod, overflowing + BoolScalar(true), {Longs({1}, {0})}},
      {kPow, {IntList({3, 2, -1}), IntList({4, -1, -3})}, {IntList({81, 0, -1})}},
      {kShiftLeft, {IntList({3}), IntList({2, 32, 99, -1})}, {IntList({12, 0, 0, 0})}},
      {kShiftRight, {IntList({-8}), IntList({1, 99})}, {IntList({-4, -1})}},
      {kShiftRight, {Unsigned({255}), Unsigned({4})}, {Unsigned({15})}},
      {kBitwiseAnd, bits, {IntList({8, 5})}},
      {kBitwiseOr, bits, {IntList({14, -1})}},
      {kBitwiseXor, bits, {IntList({6, -6})}},
  });
}

TEST(Arithmetic, RescalesAndSaturatesQuantizedValues) {
  // The reals -2, 1 and 60, and 3, 2 and 100.
  const Operands pair = {Signed({-14, -8, 110}, 0.5, -10), Signed({4, 3, 101}, 1, 1)};
  ExpectResults({
      {kAdd, pair + IntScalar(0), {Signed({9, 17, 127}, 0.25, 5)}},
      {kSub, pair + IntScalar(0), {Signed({-15, 1, -128}, 0.25, 5)}},
      {kMul, pair + IntScalar(3), {Signed({5, 13, 29}, 0.25, 5)}},
      {kMinimum, pair, {Signed({-3, 9, 127}, 0.25, 5)}},
      {kAdd, {Unsigned({3}), Unsigned({200}), IntScalar(0)}, {Unsigned({102}, 2)}},
  });
}

TEST(Arithmetic, RefusesWhatHasNoAnswer) {
  ExpectRefusals({
      {kAdd, {Counting({2}), Counting({3}), IntScalar(0)}, "do not broadcast"},
      {kAdd, {Counting({2}), IntList({1, 2}), IntScalar(0)}, "input 1"},
      {kAdd, {Counting({2}), Counting({2}), IntScalar(4)}, "input 2"},
      {kAdd, {IntList({1}), IntList({1}), IntScalar(1)}, "no activation"},
      {kAdd, {Counting({2}), OmittedTensor(kTensorFloat32), IntScalar(0)}, "input 1 is omitted"},
      {kDiv, {Longs({1}, {1}), Longs({1}, {0}), IntScalar(0)}, "input 1 holds 0"},
      {kMod, {IntList({1}), IntList({0}), BoolScalar(false)}, "input 1 holds 0"},
      {kTruncateDiv, {IntList({1}), IntList({0})}, "input 1 holds 0"},
      {kBitwiseOr, {Unsigned({1}, 0.5), Unsigned({1})}, "scale 0.5"},
  });
  EXPECT_ERROR(RunOperation(kDiv, {IntList({1}), IntList({0}), IntScalar(0)}), Code::kBadData,
               "input 1 holds 0");
}

TEST(Comparison, ComparesRealValues) {
  const Operands reals = {Reals({1, 2, 3, NAN}), Reals({2})};
  const Operands truths = {Bools({2, 1}, {0, 7}), Bools({2}, {0, 1})};
  ExpectResults({
      {kEqual, reals, {Bools({4}, {0, 1, 0, 0})}},
      {kNotEqual, reals, {Bools({4}, {1, 0, 1, 1})}},
      {kLess, reals, {Bools({4}, {1, 0, 0, 0})}},
      {kLessEqual, reals, {Bools({4}, {1, 1, 0, 0})}},
      {kGreater, reals, {Bools({4}, {0, 0, 1, 0})}},
      {kGreaterEqual, reals, {Bools({4}, {0, 1, 1, 0})}},
      {kEqual, {Unsigned({4, 6}, 0.5), Unsigned({4}, 1, 1)}, {Bools({2}, {0, 1})}},
      {kLess, {Longs({1}, {INT64_MAX - 1}), Longs({1}, {INT64_MAX})}, {Bools({1}, {1})}},
      {kEqual, truths, {Bools({2, 2}, {1, 0, 0, 1})}},
      {kLogicalAnd, truths, {Bools({2, 2}, {0, 0, 0, 1})}},
      {kLogicalOr, truths, {Bools({2, 2}, {0, 1, 1, 1})}},
      {kLogicalNot, {truths[0]}, {Bools({2, 1}, {1, 0})}},
      {kSelect, {truths[0], Reals({1, 2}), Floats({}, {9})}, {Floats({2, 2}, {9, 9, 1, 2})}},
      {kSelect, {truths[1], Unsigned({2, 4}, 2), Unsigned({8, 8}, 0.5)}, {Unsigned({4, 8})}},
  });
}

TEST(Conversion, CastsStoredValues) {
  ExpectResults({
      {kCast, {Reals({-1.9, 1.9, 1e20, NAN})}, {IntList({-1, 1, INT32_MAX, 0})}},
      {kCast, {Reals({-1, 256})}, {Unsigned({0, 255}, 4, 100)}},
      {kCast, {IntList({-1, 256})}, {Unsigned({0, 255})}},
      {kCast, {IntList({-1, 257})}, {Signed({-1, 1})}},
      {kCast, {Unsigned({7}, 4, 100)}, {Halves({1}, {7})}},
      {kCast, {Reals({0, 0.5})}, {Bools({2}, {0, 1})}},
      {kCast, {Bools({2}, {0, 9})}, {Longs({2}, {0, 1})}},
  });
}

TEST(Conversion, QuantizesRealValues) {
  const Quantization channels{.channel_scales = {1, 0.5}, .channel_dim = 1};
  ExpectResults({
      {kQuantize, {Reals({-99, -0.75, 0.75, INFINITY})}, {Unsigned({0, 8, 12, 255}, 0.5, 10)}},
      {kQuantize, {Unsigned({0, 255}, 0.5, 128)}, {Signed({-128, 127}, 0.5)}},
      {kDequantize, {Signed({-128, 127}, 0.5, -1)}, {Reals({-63.5, 64})}},
      {kDequantize,
       {Stored(kTensorQuant8SymmPerChannel, {2, 2}, {1, 2, 3, -4}, channels)},
       {Floats({2, 2}, {1, 1, 3, -2})}},
  });
}

TEST(Unary, MatchesPublishedValues) {
  const Operands x = {Reals({-0.5, 0.25})};
  const Operands wide = {Reals({-7, -1.5, 0.5, 2.5, 7})};
  ExpectResults({
      {kRelu, wide, {Reals({0, 0, 0.5, 2.5, 7})}},
      {kRelu1, wide, {Reals({-1, -1, 0.5, 1, 1})}},
      {kRelu6, wide, {Reals({0, 0, 0.5, 2.5, 6})}},
      {kHardSwish, wide, {Reals({0, -0.375, 0.291667, 2.291667, 7})}},
      {kFloor, wide, {Reals({-7, -2, 0, 2, 7})}},
      {kCeil, wide, {Reals({-7, -1, 1, 3, 7})}},
      {kRound, wide, {Reals({-7, -2, 0, 2, 7})}},
      {kLogistic, x, {Reals({0.377541, 0.562177})}},
      {kTanh, x, {Reals({-0.462117, 0.244919})}},
      {kElu, x + FloatScalar(2), {Reals({-0.786939, 0.25})}},
      {kGelu, {Reals({-2, 1}), BoolScalar(false)}, {Reals({-0.045500, 0.841345})}},
      {kGelu, {Reals({-2, 1}), BoolScalar(true)}, {Reals({-0.045402, 0.841192})}},
      {kSoftplus, {Reals({-200, 0, 200})}, {Reals({0, 0.693147, 200})}},
      {kExp, x, {Reals({0.606531, 1.284025})}},
      {kLog, x, {Reals({NAN, -1.386294})}},
      {kSqrt, x, {Reals({NAN, 0.5})}},
      {kRsqrt, x, {Reals({NAN, 2})}},
      {kErf, x, {Reals({-0.520500, 0.276326})}},
      {kSin, x, {Reals({-0.479426, 0.247404})}},
      {kCos, x, {Reals({0.877583, 0.968912})}},
      {kTan, x, {Reals({-0.546302, 0.255342})}},
      {kAsin, x, {Reals({-0.523599, 0.252680})}},
      {kAcos, x, {Reals({2.094395, 1.318116})}},
      {kAtan, x, {Reals({-0.463648, 0.244979})}},
      {kSinh, x, {Reals({-0.521095, 0.252612})}},
      {kCosh, x, {Reals({1.127626, 1.031413})}},
      {kAsinh, x, {Reals({-0.481212, 0.247466})}},
      {kAcosh, {Reals({2})}, {Reals({1.316958})}},
      {kAtanh, x, {Reals({-0.549306, 0.255413})}},
  });
}

TEST(Unary, TakesIntegersAndQuantizedValues) {
  const Operands x = {IntList({INT32_MIN, -3, 0, 16'777'217})};
  ExpectResults({
      {kAbs, x, {IntList({INT32_MIN, 3, 0, 16'777'217})}},
      {kNeg, x, {IntList({INT32_MIN, 3, 0, -16'777'217})}},
      {kSign, x, {IntList({-1, -1, 0, 1})}},
      {kLogistic, {Unsigned({0, 128, 255}, 1, 128)}, {Unsigned({0, 128, 255}, 1. / 256)}},
      {kRsqrt, {Signed({0, 4})}, {Signed({127, 4}, 0.125)}},
  });
}

TEST(Elementwise, NeedsTheLevelOfItsForm) {
  const auto twice = [](const TestTensor& x) { return Operands{x, x, IntScalar(0)}; };
  ExpectLevels({
      {kAdd, twice(Counting({1, 1, 1, 1})), k1},
      {kAdd, twice(Counting({0})), k3},
      {kAdd, twice(Halves({1}, {1})), k3},
      {kAdd, twice(IntList({1})), k4},
      {kAdd, twice(Counting({1, 1, 1, 1, 1})), kExtended},
      {kAdd, twice(Counting({})), kExtended},
      {kSub, twice(Counting({1})), k2},
      {kSub, twice(Unsigned({1})), k3},
      {kMul, twice(Unsigned({1}, 0.5)), k1},
      {kMul, twice(Unsigned({1}, 2)), kExtended},
      {kDiv, twice(Unsigned({1})), kExtended},
      {kTanh, {Unsigned({1})}, k3, {OutputOf(kTensorQuant8Asymm, {1. / 128, 128})}},
      {kTanh, {Unsigned({1})}, kExtended},
      {kRsqrt, {Unsigned({1})}, k7},
      {kCast, {Bools({1}, {1})}, k4},
      {kCast, {Bools({1}, {1})}, kExtended, {OutputOf(kTensorInt32)}},
  });
}

}  // namespace
}  // namespace nnd
