// Convolutions, and the other operations on images: pools and resizing.
#include "tests/support/expect.h"
#include "tests/support/operands.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

constexpr int kSame = 1;
constexpr int kValid = 2;

TestTensor Grid() { return Floats({1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9}); }
Operands GridAndFilter() { return {Grid(), Floats({1, 2, 2, 1}, {1, 2, 3, 4}), Floats({1}, {1})}; }
Operands Conv() { return GridAndFilter() + IntScalars({kValid, 1, 1, 0}); }

TEST(Convolution, PadsStridesAndDilates) {
  EXPECT_OK(CompareValues(RunOperation(kConv2d, Conv()), {1, 2, 2, 1}, {38, 48, 68, 78}));
  EXPECT_OK(CompareValues(RunOperation(kConv2d, GridAndFilter() + IntScalars({kSame, 2, 2, 0})),
                          {1, 2, 2, 1}, {38, 22, 24, 10}));
  EXPECT_OK(
      CompareValues(RunOperation(kConv2d, GridAndFilter() + IntScalars({1, 0, 0, 0, 2, 2, 0})),
                    {1, 1, 2, 1}, {19, 48}));
  EXPECT_OK(CompareValues(RunOperation(kConv2d, Conv() + BoolScalar(false) + IntScalars({2, 2})),
                          {1, 1, 1, 1}, {65}));
}

TEST(Convolution, KeepsGroupsApartInBothLayouts) {
  const Operands planar = {Floats({1, 2, 1, 2}, {1, 2, 10, 20}), Floats({1, 1, 1, 4}, {1, 2, 3, 4}),
                           OmittedTensor(kTensorFloat32)};
  const Operands parameters = IntScalars({kValid, 1, 1, 2, 0}) + BoolScalar(true);
  const std::vector<double> expected = {1, 2, 2, 4, 30, 60, 40, 80};
  EXPECT_OK(
      CompareValues(RunOperation(kDepthwiseConv2d, planar + parameters), {1, 4, 1, 2}, expected));
  const Operands grouped = With(planar, 1, Floats({4, 1, 1, 1}, {1, 2, 3, 4})) + parameters;
  EXPECT_OK(CompareValues(RunOperation(kGroupedConv2d, grouped), {1, 4, 1, 2}, expected));
}

TEST(Convolution, TransposedOverlapsAndCrops) {
  const Operands data = {Floats({1, 1, 2, 1}, {1, 10}), Floats({1, 1, 3, 1}, {1, 2, 3}),
                         Floats({1}, {0})};
  const Operands padded = data + IntScalars({1, 0, 0, 0, 2, 1, 0}) + BoolScalar(false);
  EXPECT_OK(CompareValues(RunOperation(kTransposeConv2d, padded), {1, 1, 4, 1}, {2, 13, 20, 30}));
  const Operands same =
      data + Ints({4}, {1, 1, 4, 1}) + IntScalars({kSame, 2, 1, 0}) + BoolScalar(false);
  EXPECT_OK(CompareValues(RunOperation(kTransposeConv2d, same), {1, 1, 4, 1}, {1, 2, 13, 20}));
}

TEST(Convolution, RescalesEachChannelAndPadsWithTheZeroPoint) {
  const Operands inputs =
      Operands{Stored(kTensorQuant8Asymm, {1, 1, 1, 1}, {110}, {0.5, 100}),
               Stored(kTensorQuant8SymmPerChannel, {2, 1, 2, 1}, {3, 50, -3, 50}, {0, 0, {1, 0.5}}),
               Ints({2}, {1, -4})} +
      IntScalars({kSame, 1, 1, 0});
  EXPECT_OK(CompareValues(RunOperation(kConv2d, inputs, {OutputOf(kTensorQuant8Asymm, {1, 50})}),
                          {1, 1, 1, 2}, {50 + 16, 50 - 9}, 0));
}

TEST(Convolution, NeedsTheLowestLevelThatHasTheForm) {
  EXPECT_EQ(LevelOfOperation(kConv2d, Conv() + BoolScalar(false) + IntScalars({1, 1})),
            FeatureLevel::k1);
  EXPECT_EQ(LevelOfOperation(kConv2d, Conv() + BoolScalar(true)), FeatureLevel::k3);
  EXPECT_EQ(LevelOfOperation(kConv2d, With(Conv(), 2, OmittedTensor(kTensorFloat32))),
            FeatureLevel::kExtended);
}

TEST(Convolution, NamesTheBadOperand) {
  EXPECT_ERROR(RunOperation(kConv2d, With(Conv(), 4, IntScalar(0))), Code::kBadData,
               "input 4 is 0");
  EXPECT_ERROR(RunOperation(kConv2d, With(Conv(), 2, Floats({2}, {0, 0}))), Code::kBadData,
               "input 2 has shape");
  EXPECT_ERROR(RunOperation(kConv2d, Conv() + BoolScalar(false) + IntScalars({INT32_MAX, 1})),
               Code::kBadData, "padded width of 3");
}

TEST(Pooling, LeavesPaddingOut) {
  const Operands inputs = Operands{Grid()} + IntScalars({kSame, 2, 2, 2, 2, 0});
  EXPECT_OK(CompareValues(RunOperation(kAveragePool2d, inputs), {1, 2, 2, 1}, {3, 4.5, 7.5, 9}));
  EXPECT_OK(CompareValues(RunOperation(kMaxPool2d, inputs), {1, 2, 2, 1}, {5, 6, 8, 9}));
  EXPECT_OK(CompareValues(RunOperation(kL2Pool2d, inputs), {1, 2, 2, 1},
                          {3.391165, 4.743416, 7.516648, 9}));
}

TEST(Pooling, RoundsHalvesAwayFromZeroAndTakesHugeWindows) {
  const TestTensor image = Stored(kTensorQuant8AsymmSigned, {1, 1, 2, 2}, {1, -1, 2, -2}, {1, 5});
  const Operands inputs = Operands{image} + IntScalars({kSame, 2, 1, INT32_MAX, INT32_MAX, 0});
  EXPECT_OK(CompareValues(RunOperation(kAveragePool2d, inputs), {1, 1, 1, 2}, {2, -2}, 0));
}

TEST(Pooling, RefusesAWindowThatIsAllPadding) {
  EXPECT_ERROR(RunOperation(kMaxPool2d, Operands{Grid()} + IntScalars({2, 0, 0, 0, 1, 1, 2, 2, 0})),
               Code::kBadData, "pad by 2");
}

TEST(Resize, PlacesSamplesAsAsked) {
  const auto resize = [](OpType type, bool align_corners, bool half_pixel) {
    return RunOperation(
        type, {Floats({1, 1, 2, 1}, {0, 12}), IntScalar(4), IntScalar(1), BoolScalar(false),
               BoolScalar(align_corners), BoolScalar(half_pixel)});
  };
  EXPECT_OK(CompareValues(resize(kResizeBilinear, false, false), {1, 1, 4, 1}, {0, 6, 12, 12}));
  EXPECT_OK(CompareValues(resize(kResizeBilinear, true, false), {1, 1, 4, 1}, {0, 4, 8, 12}));
  EXPECT_OK(CompareValues(resize(kResizeBilinear, false, true), {1, 1, 4, 1}, {0, 3, 9, 12}));
  EXPECT_OK(
      CompareValues(resize(kResizeNearestNeighbor, true, false), {1, 1, 4, 1}, {0, 0, 12, 12}));
  EXPECT_ERROR(resize(kResizeBilinear, true, true), Code::kBadData, "both");
}

TEST(Resize, ScalesByFactors) {
  EXPECT_OK(
      CompareValues(RunOperation(kResizeBilinear, Operands{Grid()} + FloatScalars({0.7, 0.4})),
                    {1, 1, 2, 1}, {1, 2.5}));
  EXPECT_ERROR(RunOperation(kResizeBilinear, Operands{Grid()} + FloatScalars({1e30, 1})),
               Code::kBadData, "input 1 scales");
}

}  // namespace
}  // namespace nnd
