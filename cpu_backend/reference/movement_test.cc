// The reshape, slice, pad, rearrange, join and pattern families.
#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum FeatureLevel;
using enum OperandType;
using enum OpType;

TestTensor Quantized(const Shape& shape, const std::vector<double>& values, float scale = 1) {
  return Stored(kTensorQuant8Asymm, shape, values, {scale, 9});
}
TestTensor NoList() { return OmittedTensor(kTensorInt32); }

TEST(Reshape, ChangesOnlyTheShape) {
  const TestTensor x = Counting({2, 1, 3});
  ExpectResults({
      {kReshape, {x, IntList({3, -1})}, {Counting({3, 2})}},
      {kReshape, {Counting({1}), IntList({})}, {Counting({})}},
      {kReshape, {Counting({0, 3}), IntList({3, 0})}, {Counting({3, 0})}},
      {kReshapeInherit, {x, Longs({2}, {0, -1})}, {Counting({2, 3})}},
      {kSqueeze, {x, NoList()}, {Counting({2, 3})}},
      {kSqueeze, {Counting({1, 1}), IntList({0, -1})}, {Counting({1})}},
      {kSqueezeAxes, {x, IntList({})}, {x}},
      {kSqueezeAxes, {Counting({1, 1}), NoList()}, {Counting({})}},
      {kExpandDims, {x, IntScalar(-1)}, {Counting({2, 1, 3, 1})}},
      {kUnsqueeze, {Counting({2}), IntList({-1, 0})}, {Counting({1, 2, 1})}},
      {kRank, {x}, {IntScalar(3)}},
      {kShape, {Counting({2, 0})}, {Longs({2}, {2, 0})}},
  });
  ExpectRefusals({
      {kReshape, {x, IntList({4, -1})}, "input 1 asks for shape [4, ?]"},
      {kReshape, {x, IntList({-1, -1})}, "at most one -1"},
      {kReshape, {x, IntList({INT32_MAX, INT32_MAX, INT32_MAX})}, "input 1"},
      {kReshapeInherit, {x, IntList({1, 1, 1, 0})}, "axis 3"},
      {kSqueeze, {x, IntList({0})}, "axis 0 of size 2"},
      {kExpandDims, {x, IntScalar(4)}, "input 1 names axis 4"},
      {kUnsqueeze, {x, IntList({0, -5})}, "twice"},
      {kUnsqueeze, {x, IntList({0, 1, 2, 3, 4, 5, 6, 7})}, "limit of 10"},
  });
}

TEST(Slice, TakesRanges) {
  const TestTensor x = Counting({2, 4});
  const Operands backwards = {x, IntList({1, -1}), IntList({2, 0}), IntList({1, -2})};
  const Operands last = {Counting({4}), IntList({-1}), IntList({0}), IntList({1})};
  const auto one = [](int64_t value) { return Longs({1}, {value}); };
  ExpectResults({
      {kSlice, {x, IntList({0, 1}), IntList({-1, 2})}, {Floats({2, 2}, {1, 2, 5, 6})}},
      {kSlice, {x, IntList({2, 4}), IntList({-1, 0})}, {Counting({0, 0})}},
      {kStridedSlice, backwards + IntScalars({0, 0, 0}), {Floats({1, 2}, {7, 5})}},
      {kStridedSlice, backwards + IntScalars({1, 2, 0}), {Floats({2, 2}, {3, 1, 7, 5})}},
      {kStridedSlice, backwards + IntScalars({0, 0, 1}), {Floats({2}, {7, 5})}},
      {kStridedSlice, last + IntScalars({0, 0, 1}), {Floats({1}, {3})}},
      {kSliceAxes, {x, one(1), one(INT64_MAX), NoList(), NoList()}, {Floats({1, 4}, {4, 5, 6, 7})}},
      {kSliceAxes, {x, one(9), one(INT64_MIN), one(-1), one(INT64_MIN)}, {Floats({2, 1}, {3, 7})}},
      {kSliceAxes, {x, one(3), one(1), one(1), NoList()}, {Counting({2, 0})}},
      {kReverse, {x, IntList({0})}, {Floats({2, 4}, {4, 5, 6, 7, 0, 1, 2, 3})}},
      {kReverse, {x, IntList({-1, 0})}, {Floats({2, 4}, {7, 6, 5, 4, 3, 2, 1, 0})}},
  });
  ExpectRefusals({
      {kSlice, {x, IntList({0, -1}), IntList({1, 1})}, "input 1 holds -1"},
      {kSlice, {x, IntList({0, 1}), IntList({1, 4})}, "input 2 holds 4"},
      {kSlice, {x, IntList({0}), IntList({1})}, "input 1 has shape [1]"},
      {kStridedSlice, With(last, 3, IntList({0})) + IntScalars({0, 0, 0}), "input 3"},
      {kStridedSlice, With(last, 1, IntList({4})) + IntScalars({0, 0, 1}), "input 1 holds 4"},
      {kStridedSlice, With(last, 1, IntList({1})) + IntScalars({0, 1, 1}), "input 6 drops axis 0"},
      {kSliceAxes, {x, one(0), one(1), one(2), NoList()}, "input 3 names axis 2"},
      {kReverse, {x, IntList({2})}, "input 1 names axis 2"},
  });
}

TEST(Pad, FillsMargins) {
  const TestTensor x = IntList({1, 2, 3});
  const auto margins = [](int32_t before, int32_t after) { return Ints({1, 2}, {before, after}); };
  const Operands wide = {x, margins(4, 1), NoList()};
  ExpectResults({
      {kPad, {Quantized({1}, {5}), margins(1, 2)}, {Quantized({4}, {9, 5, 9, 9})}},
      {kPadV2, {Counting({0}), margins(1, 1), FloatScalar(7)}, {Floats({2}, {7, 7})}},
      {kPadV2, {Quantized({1}, {5}), margins(0, 1), IntScalar(255)}, {Quantized({2}, {5, 255})}},
      {kMirrorPad, {x, margins(2, 1), IntScalar(0)}, {IntList({3, 2, 1, 2, 3, 2})}},
      {kMirrorPad,
       {Counting({2, 2}), Ints({2, 2}, {1, 0, 0, 2}), IntScalar(1)},
       {Floats({3, 4}, {0, 1, 1, 0, 0, 1, 1, 0, 2, 3, 3, 2})}},
      {kPadMode, {x, margins(-1, 1), Ints({}, {-8}), IntScalar(0)}, {IntList({2, 3, -8})}},
      {kPadMode, wide + IntScalar(1), {IntList({1, 2, 3, 2, 1, 2, 3, 2})}},
      {kPadMode, wide + IntScalar(2), {IntList({3, 3, 2, 1, 1, 2, 3, 3})}},
      {kPadMode, wide + IntScalar(3), {IntList({1, 1, 1, 1, 1, 2, 3, 3})}},
      {kPadMode, wide + IntScalar(4), {IntList({3, 1, 2, 3, 1, 2, 3, 1})}},
  });
  ExpectRefusals({
      {kPad, {x, margins(-1, 0)}, "input 1 holds -1"},
      {kPad, {x, margins(INT32_MAX, INT32_MAX)}, "padded input"},
      {kPad, {x, IntList({1, 1})}, "input 1 has shape [2]"},
      {kPadV2, {Quantized({1}, {5}), margins(0, 1), IntScalar(256)}, "input 2 is 256"},
      {kPadV2, {x, margins(0, 1), IntList({})}, "one element"},
      {kMirrorPad, {x, margins(3, 0), IntScalar(0)}, "input 1 holds 3"},
      {kPadMode, {x, margins(-2, -2), NoList(), IntScalar(0)}, "crops"},
      {kPadMode, {x, margins(-3, 1), NoList(), IntScalar(3)}, "too wide"},
      {kPadMode, wide + IntScalar(5), "input 3"},
  });
}

TEST(Rearrange, ReordersAndRepeats) {
  const TestTensor x = Counting({2, 3});
  ExpectResults({
      {kTranspose, {x, NoList()}, {Floats({3, 2}, {0, 3, 1, 4, 2, 5})}},
      {kTranspose,
       {Counting({2, 2, 2}), IntList({1, 2, 0})},
       {Floats({2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7})}},
      {kTile, {Counting({2, 1}), IntList({2, 2})}, {Floats({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1})}},
      {kBroadcastTo, {Counting({2, 1}), IntList({1, 1, 2})}, {Floats({1, 2, 2}, {0, 0, 1, 1})}},
      {kChannelShuffle,
       Operands{Counting({6})} + IntScalars({3, -1}),
       {Floats({6}, {0, 2, 4, 1, 3, 5})}},
  });
  ExpectRefusals({
      {kTranspose, {x, IntList({0, 0})}, "input 1 holds 0"},
      {kTranspose, {x, IntList({0, 2})}, "input 1 holds 2"},
      {kTranspose, {x, IntList({-1, 0})}, "input 1 holds -1"},
      {kTile, {x, IntList({1, -1})}, "input 1 holds -1"},
      {kTile, {x, Longs({2}, {1, INT64_MAX})}, "output 0"},
      {kBroadcastTo, {x, IntList({2})}, "do not broadcast"},
      {kChannelShuffle, {x, IntScalar(0), IntScalar(1)}, "input 1 holds 0"},
      {kChannelShuffle, {x, IntScalar(2), IntScalar(1)}, "does not divide"},
  });
}

TEST(Rearrange, MovesBlocksOutOfSpaceAndBack) {
  const TestTensor image = Counting({1, 2, 4, 1});
  const TestTensor deep = Floats({1, 1, 2, 4}, {0, 1, 4, 5, 2, 3, 6, 7});
  const TestTensor planes = Counting({1, 2, 2, 2});
  const TestTensor deep_planes = Floats({1, 8, 1, 1}, {0, 4, 1, 5, 2, 6, 3, 7});
  const TestTensor batches = Floats({4, 1, 2, 1}, {0, 2, 1, 3, 4, 6, 5, 7});
  const TestTensor block = IntList({2, 2});
  ExpectResults({
      {kSpaceToDepth, {image, IntScalar(2)}, {deep}},
      {kDepthToSpace, {deep, IntScalar(2)}, {image}},
      {kSpaceToDepth, {planes, IntScalar(2), BoolScalar(true)}, {deep_planes}},
      {kDepthToSpace, {deep_planes, IntScalar(2), BoolScalar(true)}, {planes}},
      {kSpaceToBatchNd, {image, block, Ints({2, 2}, {0, 0, 0, 0})}, {batches}},
      {kBatchToSpaceNd, {batches, block}, {image}},
      {kSpaceToBatchNd,
       {Quantized({1, 1, 3}, {1, 2, 3}), IntList({2}), Ints({1, 2}, {1, 0}), BoolScalar(true)},
       {Quantized({2, 1, 2}, {9, 2, 1, 3})}},
  });
  ExpectRefusals({
      {kSpaceToDepth, {image, IntScalar(4)}, "input 1 holds 4"},
      {kDepthToSpace, {deep, IntScalar(4)}, "input 1 holds 4"},
      {kDepthToSpace, {Counting({4}), IntScalar(2)}, "input 0 has rank 1"},
      {kBatchToSpaceNd, {batches, IntList({2, 0})}, "input 1 holds 0"},
      {kSpaceToBatchNd, {image, block, Ints({2, 2}, {0, 0, -2, 0})}, "input 2 holds -2"},
  });
}

TEST(Join, ConcatenatesAndSplits) {
  const TestTensor x = Counting({2, 3});
  const Operands parts = {Floats({2, 1}, {0, 3}), Counting({2, 0}), Floats({2, 2}, {1, 2, 4, 5})};
  const Operands rows = {Floats({1, 3}, {0, 1, 2}), Floats({1, 3}, {3, 4, 5})};
  ExpectResults({
      {kConcatenation, parts + IntScalar(-1), {x}},
      {kSplitSizes, {x, IntScalar(1), IntList({1, 0, -1})}, parts},
      {kSplit, {x, IntScalar(0), IntScalar(2)}, rows},
      {kPack, IntScalars({2}) + rows, {Floats({1, 3, 2}, {0, 3, 1, 4, 2, 5})}},
      {kPack, {IntScalar(0), Ints({}, {4}), Ints({}, {5})}, {IntList({4, 5})}},
      {kConcatenation,
       {Quantized({1}, {12}, 2), Quantized({1}, {12}), IntScalar(0)},
       {Quantized({2}, {15, 12})}},
  });
  const Operands two(2, OutputOf(kTensorFloat32));
  ExpectRefusals({
      {kConcatenation, parts + IntScalar(0), "input 1 has shape [2, 0]"},
      {kConcatenation, parts + IntScalar(2), "input 3 names axis 2"},
      {kPack, IntScalars({0}) + parts, "input 2 has shape", {two[0]}},
      {kSplit, {x, IntScalar(1), IntScalar(2)}, "does not divide", two},
      {kSplit, {x, IntScalar(1), IntScalar(0)}, "2 outputs", two},
      {kSplitSizes, {x, IntScalar(1), IntList({1, 1})}, "adds up to 2", two},
      {kSplitSizes, {x, IntScalar(1), IntList({-1, 4})}, "input 2 holds 4", two},
  });
}

TEST(Pattern, GeneratesElementsFromPositions) {
  const Operands hot = {IntList({1, -1, 2}), IntScalar(2), IntScalar(7), Ints({}, {3})};
  ExpectResults({
      {kFill, {IntList({2, 1}), FloatScalar(1.5)}, {Floats({2, 1}, {1.5, 1.5})}},
      {kFill, {IntList({2}), IntScalar(-1)}, {Longs({2}, {-1, -1})}},
      {kRange, {Ints({}, {5}), Ints({}, {0}), Ints({}, {-2})}, {IntList({5, 3, 1})}},
      {kRange, {Ints({}, {5}), Ints({}, {0}), Ints({}, {2})}, {IntList({})}},
      {kRange, {Floats({}, {1}), Floats({}, {2}), Floats({}, {0.5})}, {Floats({2}, {1, 1.5})}},
      {kRange,
       {Longs({}, {INT64_MIN}), Longs({}, {INT64_MAX}), Longs({}, {INT64_MAX})},
       {Longs({3}, {INT64_MIN, -1, INT64_MAX - 1})}},
      {kOneHot, hot + IntScalar(-1) + BoolScalar(false), {Ints({3, 2}, {3, 7, 3, 3, 3, 3})}},
      {kOneHot, hot + IntScalar(0) + BoolScalar(true), {Ints({2, 3}, {3, 3, 3, 7, 7, 3})}},
      {kTriangle,
       {Counting({2, 3}), IntScalar(1), BoolScalar(true)},
       {Floats({2, 3}, {0, 1, 2, 0, 0, 5})}},
      {kTriangle,
       {Counting({2, 2, 2}), IntScalar(0), BoolScalar(false)},
       {Floats({2, 2, 2}, {0, 0, 2, 3, 4, 0, 6, 7})}},
      {kTriangle,
       {Counting({2, 2}), Longs({}, {INT64_MAX}), BoolScalar(false)},
       {Counting({2, 2})}},
  });
  ExpectRefusals({
      {kFill, {IntList({-1}), IntScalar(0)}, "input 0 holds -1"},
      {kRange, {Ints({}, {0}), Ints({}, {1}), Ints({}, {0})}, "input 2"},
      {kRange, {Floats({}, {0}), Floats({}, {1e30}), Floats({}, {1})}, "input 2"},
      {kOneHot, With(hot, 1, IntScalar(-1)) + IntScalar(0) + BoolScalar(true), "input 1"},
      {kTriangle, {Counting({2}), IntScalar(0), BoolScalar(true)}, "input 0 has rank 1"},
  });
}

TEST(Movement, NeedsTheLevelOfItsForm) {
  const TestTensor image = Counting({1, 1, 1, 1});
  const TestTensor bytes = Quantized({1}, {0});
  ExpectLevels({
      {kReshape, {image, IntList({1})}, k1},
      {kReshape, {IntList({0}), IntList({1})}, k6},
      {kReshape, {image, Longs({1}, {1})}, kExtended},
      {kSpaceToDepth, {image, IntScalar(1), BoolScalar(false)}, k1},
      {kSpaceToDepth, {image, IntScalar(1), BoolScalar(true)}, k3},
      {kPad, {Counting({1}), Ints({1, 2}, {0, 0})}, k2},
      {kPad, {bytes, Ints({1, 2}, {0, 0})}, k3},
      {kConcatenation, {bytes, bytes, IntScalar(0)}, k1},
      {kConcatenation, {bytes, Quantized({1}, {0}, 2), IntScalar(0)}, k3},
      {kConcatenation, {bytes, bytes, IntScalar(-1)}, kExtended},
      {kConcatenation, {Counting({1, 1, 1, 1, 1}), IntScalar(0)}, kExtended},
      {kReverse, {image, IntList({0})}, k7},
      {kReverse, {image, IntList({0, 1})}, kExtended},
  });
}

}  // namespace
}  // namespace nnd
