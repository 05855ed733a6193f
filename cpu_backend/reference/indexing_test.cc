#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OpType;

TEST(Indexing, Gathers) {
  const TestTensor x = Counting({2, 3});
  const TestTensor pairs = Ints({2, 2}, {1, -1, 0, 1});
  ExpectResults({
      {kGather, {x, IntScalar(-1), Ints({1, 2}, {2, 0})}, {Floats({2, 1, 2}, {2, 0, 5, 3})}},
      {kGather, {x, IntScalar(0), IntList({})}, {Counting({0, 3})}},
      {kTake, {x, Longs({}, {-1}), IntScalar(0), IntScalar(0)}, {Floats({3}, {3, 4, 5})}},
      {kTake, {x, pairs, IntScalar(1), IntScalar(1)}, {Floats({2, 2}, {1, 2, 3, 4})}},
      {kTake,
       {Counting({2, 2, 2}), IntList({1, 0}), IntScalar(2), IntScalar(1)},
       {Floats({2, 2}, {1, 3, 4, 6})}},
      {kGatherElements, {x, pairs, IntScalar(0)}, {Floats({2, 2}, {3, 4, 0, 4})}},
      {kGatherNd, {x, pairs, IntScalar(0)}, {Floats({2}, {5, 1})}},
      {kGatherNd, {x, Ints({1, 1}, {1}), IntScalar(0)}, {Floats({1, 3}, {3, 4, 5})}},
      {kGatherNd, {x, Ints({2, 1}, {2, 1}), IntScalar(1)}, {Floats({2}, {2, 4})}},
      {kGatherNd, {x, IntList({}), IntScalar(0)}, {x}},
  });
  ExpectRefusals({
      {kGather, {x, IntScalar(0), IntList({2})}, "input 2 holds index 2"},
      {kGather, {x, IntScalar(0), IntList({-1})}, "input 2 holds index -1"},
      {kGather, {Counting({0}), IntScalar(0), IntList({0})}, "axis 0 has size 0"},
      {kTake, {x, Longs({}, {INT64_MIN}), IntScalar(0), IntScalar(0)}, "input 1 holds index"},
      {kTake, {x, IntList({0}), IntScalar(1), IntScalar(1)}, "input 1 has shape [1]"},
      {kTake, {x, pairs, IntScalar(0), IntScalar(1)}, "input 3"},
      {kGatherElements, {x, Ints({3, 1}, {0, 0, 0}), IntScalar(1)}, "input 1 has shape [3, 1]"},
      {kGatherNd, {x, IntList({0, 0, 0}), IntScalar(0)}, "input 1 reaches 3 axes"},
      {kGatherNd, {x, IntList({0, 3}), IntScalar(0)}, "input 1 holds index 3"},
  });
}

TEST(Indexing, ScattersInOrder) {
  const Operands twice = {IntList({1, 2, 3}), IntList({1, -2}), IntList({5, -4}), IntScalar(0)};
  const Operands row = {Counting({2, 2}), Ints({1, 1}, {1}), Floats({1, 2}, {8, 9}), IntScalar(0)};
  ExpectResults({
      {kScatterElements, twice + IntScalar(0), {IntList({1, -4, 3})}},
      {kScatterElements, twice + IntScalar(1), {IntList({1, 3, 3})}},
      {kScatterElements, twice + IntScalar(2), {IntList({1, -40, 3})}},
      {kScatterElements, twice + IntScalar(3), {IntList({1, 5, 3})}},
      {kScatterElements, twice + IntScalar(4), {IntList({1, -4, 3})}},
      {kScatterNd, row, {Floats({2, 2}, {0, 1, 8, 9})}},
      {kScatterNd, {row[0], Ints({0, 1}, {}), Counting({0, 2}), row[3]}, {row[0]}},
  });
  ExpectRefusals({
      {kScatterElements, twice + IntScalar(5), "input 4"},
      {kScatterNd, With(row, 1, Ints({1, 1}, {2})), "input 1 holds index 2"},
      {kScatterNd, With(row, 2, Counting({2})), "input 2 has shape [2]"},
  });
}

TEST(Indexing, FindsWhatIsNotZero) {
  ExpectResults({
      {kNonZero, {Floats({2, 2}, {0, 0.1, -3, -0.})}, {Longs({2, 2}, {0, 1, 1, 0})}},
      {kNonZero, {Bools({2}, {0, 0})}, {Ints({1, 0}, {})}},
  });
}

TEST(Indexing, ReversesEachSequenceToItsLength) {
  const Operands inputs = {Counting({3, 2}), IntList({2, 3}), IntScalar(1), IntScalar(0)};
  ExpectResults({
      {kReverseSequence, inputs, {Floats({3, 2}, {2, 5, 0, 3, 4, 1})}},
      {kReverseSequence, With(inputs, 1, IntList({0, 1})), {inputs[0]}},
  });
  ExpectRefusals({
      {kReverseSequence, With(inputs, 1, IntList({0, 4})), "input 1 holds 4"},
      {kReverseSequence, With(inputs, 2, IntScalar(0)), "both name axis 0"},
  });
}

}  // namespace
}  // namespace nnd
