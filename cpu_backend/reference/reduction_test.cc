// The reduction and ranking families.
#include <cmath>

#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

TEST(Reduction, CombinesAlongAnyAxes) {
  const TestTensor x = Counting({2, 2, 2});
  const TestTensor keep = BoolScalar(true);
  const TestTensor drop = BoolScalar(false);
  const TestTensor truths = Bools({2, 2}, {1, 0, 5, 2});
  const TestTensor bytes = Stored(kTensorQuant8AsymmSigned, {3}, {-5, 0, 3}, {0.5, -7});
  ExpectResults({
      {kReduceSum, {x, IntList({0, -1, 2}), drop}, {Floats({2}, {10, 18})}},
      {kReduceSum, {x, IntList({0, 1, 2}), drop}, {Floats({1}, {28})}},
      {kReduceSum, {x, IntList({0, 1, 2}), drop}, {Floats({}, {28})}},
      {kReduceSum, {x, IntList({}), drop}, {x}},
      {kReduceProd, {x, IntList({1}), keep}, {Floats({2, 1, 2}, {0, 3, 24, 35})}},
      {kReduceMax, {x, IntList({0, 1}), drop}, {Floats({2}, {6, 7})}},
      {kReduceMin, {Floats({2}, {1, NAN}), IntList({0}), keep}, {Floats({1}, {NAN})}},
      {kMean, {x, IntList({2}), IntScalar(0)}, {Floats({2, 2}, {0.5, 2.5, 4.5, 6.5})}},
      {kMean, {IntList({-1, -2}), IntList({0}), IntScalar(1)}, {IntList({-1})}},
      {kMean, {bytes, IntList({0}), IntScalar(1)}, {Stored(bytes.type, {1}, {14}, {0.25, 1})}},
      {kReduceAll, {truths, IntList({1}), drop}, {Bools({2}, {0, 1})}},
      {kReduceAny, {truths, IntList({0}), drop}, {Bools({2}, {1, 1})}},
  });
  ExpectRefusals({{kReduceSum, {x, IntList({3}), drop}, "input 1 names axis 3"}});
  ExpectLevels({
      {kMean, {x, IntList({0}), IntScalar(0)}, FeatureLevel::k2},
      {kReduceMax, {bytes, IntList({0}), keep}, FeatureLevel::k4},
      {kReduceSum, {bytes, IntList({0}), keep}, FeatureLevel::kExtended},
  });
}

TEST(Reduction, GivesItsIdentityForNoElements) {
  const Operands all = {IntList({0}), BoolScalar(true)};
  ExpectResults({
      {kReduceProd, Operands{Counting({0})} + all, {Floats({1}, {1})}},
      {kReduceMax, Operands{Counting({0})} + all, {Floats({1}, {-INFINITY})}},
      {kReduceMin, Operands{IntList({})} + all, {IntList({INT32_MAX})}},
      {kReduceAll, Operands{Bools({0}, {})} + all, {Bools({1}, {1})}},
      {kMean, {Counting({0}), IntList({0}), IntScalar(1)}, {Floats({1}, {NAN})}},
      {kMean, {IntList({}), IntList({0}), IntScalar(1)}, {IntList({0})}},
  });
}

TEST(Reduction, DoesNotLoseSmallTerms) {
  ExpectResults({{kReduceSum,
                  {Floats({3}, {1e8, 1, -1e8}), IntList({0}), BoolScalar(true)},
                  {Floats({1}, {1})}}});
}

TEST(Reduction, AccumulatesInEitherDirection) {
  const auto inputs = [](int32_t axis, bool exclusive, bool reverse) {
    return Operands{Counting({2, 3}), IntScalar(axis), BoolScalar(exclusive), BoolScalar(reverse)};
  };
  ExpectResults({
      {kCumulativeSum, inputs(1, false, false), {Floats({2, 3}, {0, 1, 3, 3, 7, 12})}},
      {kCumulativeSum, inputs(-1, true, true), {Floats({2, 3}, {3, 2, 0, 9, 5, 0})}},
      {kCumulativeSum, inputs(0, false, true), {Floats({2, 3}, {3, 5, 7, 3, 4, 5})}},
  });
  ExpectRefusals({{kCumulativeSum, inputs(2, false, false), "input 1 names axis 2"}});
}

TEST(Ranking, BreaksTiesAsEachOperationSays) {
  const TestTensor x = Ints({2, 3}, {5, 9, 9, 7, 1, 1});
  const TestTensor odd = Floats({4}, {1, NAN, 3, NAN});
  ExpectResults({
      {kArgmax, {x, IntScalar(-1)}, {IntList({1, 0})}},
      {kArgmin, {x, IntScalar(0)}, {Longs({3}, {0, 1, 1})}},
      {kArgmin, {odd, IntScalar(0)}, {IntList({1})}},
      {kTopkV2, {x, IntScalar(2)}, {Ints({2, 2}, {9, 9, 7, 1}), Ints({2, 2}, {2, 1, 0, 2})}},
      {kTopKAxis,
       {x, IntScalar(2), IntScalar(1), BoolScalar(true)},
       {Ints({2, 2}, {9, 9, 7, 1}), Ints({2, 2}, {1, 2, 0, 1})}},
      {kTopkV2, {odd, IntScalar(3)}, {Floats({3}, {NAN, NAN, 3}), IntList({3, 1, 2})}},
      {kTopKAxis,
       {x, Longs({1}, {1}), IntScalar(0), BoolScalar(false)},
       {Ints({1, 3}, {5, 1, 1}), Longs({1, 3}, {0, 1, 1})}},
  });
  const Operands two(2, OutputOf(kTensorInt32));
  ExpectRefusals({
      {kArgmax, {x, IntScalar(2)}, "input 1 names axis 2"},
      {kArgmax, {IntList({}), IntScalar(0)}, "empty"},
      {kTopkV2, {x, IntScalar(4)}, "input 1 is 4", two},
      {kTopkV2, {x, IntScalar(0)}, "input 1 is 0", two},
  });
}

}  // namespace
}  // namespace nnd
