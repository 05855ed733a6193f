#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

constexpr float kDoubling = std::numbers::ln2_v<float>;

TEST(Region, AveragesOrMaximizesBins) {
  // The map is 4 * y + x, so an average is its value at the centre of the bin.
  const Operands regions =
      Operands{Counting({1, 4, 4, 1}), Floats({1, 4}, {0, 2, 6, 6}), IntList({0})} +
      IntScalars({1, 2}) + FloatScalars({2, 2});
  const Operands align = regions + IntScalars({0, 2}) + BoolScalar(false);
  ExpectResults({
      {kRoiAlign, align, {Floats({1, 1, 2, 1}, {8.75, 10.25})}},
      {kRoiAlign, With(With(align, 1, Counting({0, 4})), 2, IntList({})), {Counting({0, 1, 2, 1})}},
      {kRoiPooling, regions + BoolScalar(false), {Floats({1, 1, 2, 1}, {13, 15})}},
      {kRoiPooling,
       With(regions, 0, Counting({1, 2, 4, 4})) + BoolScalar(true),
       {Floats({1, 2, 1, 2}, {13, 15, 29, 31})}},
  });
  ExpectRefusals({
      {kRoiAlign, With(align, 1, Floats({1, 4}, {0, 0, 9, 1})), "input 1 has a region from 0 to 9"},
      {kRoiAlign, With(align, 1, Floats({1, 4}, {2, 0, 1, 1})), "low corner first"},
      {kRoiAlign, With(align, 2, IntList({1})), "input 2 names batch 1"},
      {kRoiAlign, With(align, 5, FloatScalar(0)), "input 5 is 0"},
  });
}

TEST(Region, FindsAPeakBetweenElements) {
  std::vector<float> map;
  for (const float y : {0.F, 1.F, 2.F}) {
    for (const float x : {0.F, 1.F, 2.F}) {
      map.push_back(5 - (x - 1.25F) * (x - 1.25F) - (y - 0.75F) * (y - 0.75F));
    }
  }
  ExpectResults({{kHeatmapMaxKeypoint,
                  {Floats({1, 3, 3, 1}, map), Floats({1, 4}, {10, 20, 22, 44}), BoolScalar(false)},
                  {Floats({1, 1}, {5}), Floats({1, 1, 2}, {17, 30})}}});
}

TEST(Detection, MovesAndClipsBoxes) {
  const auto eighths = [](const Shape& shape, const std::vector<double>& values) {
    return Stored(kTensorQuant16Asymm, shape, values, {0.125});
  };
  ExpectResults({
      {kAxisAlignedBboxTransform,
       {Floats({1, 4}, {2, 2, 6, 4}), Floats({1, 4}, {0.5, 0, kDoubling, 0}), IntList({1}),
        Floats({2, 2}, {1, 1, 20, 9})},
       {Floats({1, 4}, {2, 2, 9, 4})}},
      {kAxisAlignedBboxTransform,
       {eighths({1, 4}, {8, 8, 24, 24}),
        Stored(kTensorQuant8AsymmSigned, {1, 4}, {2, -2, 1, 1}, {0.25, 1}), IntList({0}),
        eighths({1, 2}, {80, 80})},
       {eighths({1, 4}, {12, 0, 28, 12})}},
  });
}

/// Three boxes. The first two have an IoU of 0.6, and the last is apart.
std::vector<float> ThreeBoxes() { return {0, 0, 4, 1, 1, 0, 5, 1, 8, 8, 9, 9}; }

/// The outputs of BOX_WITH_NMS_LIMIT, for those of ThreeBoxes at `indices`.
Operands Chosen(const std::vector<float>& scores, const std::vector<int>& indices) {
  const std::vector<float> all = ThreeBoxes();
  std::vector<float> boxes;
  for (const int index : indices) std::copy_n(&all[4 * index], 4, std::back_inserter(boxes));
  const int64_t count = std::ssize(scores);
  return {Floats({count}, scores), Floats({count, 4}, boxes), Filled(kTensorInt32, {count}, 1),
          Filled(kTensorInt32, {count}, 0)};
}

TEST(Detection, SuppressesWithEachKernel) {
  std::vector<float> boxes = ThreeBoxes();
  for (const int at : {8, 4, 0}) boxes.insert(boxes.begin() + at, 4, 0);  // The background's.
  const Operands hard = Operands{Floats({3, 2}, {1, 0.8, 1, 0.9, 1, 0.4}), Floats({3, 8}, boxes),
                                 IntList({0, 0, 0}), FloatScalar(0.3)} +
                        IntScalars({-1, 0}) + FloatScalars({0.5, 0.72, 0.1});
  ExpectResults({
      {kBoxWithNmsLimit, hard, Chosen({0.9, 0.4}, {1, 2})},
      {kBoxWithNmsLimit, With(hard, 5, IntScalar(1)), Chosen({0.9, 0.4, 0.32}, {1, 2, 0})},
      {kBoxWithNmsLimit, With(hard, 5, IntScalar(2)),
       Chosen({0.9, 0.8F * std::exp(-0.5F), 0.4}, {1, 0, 2})},
      {kBoxWithNmsLimit, With(hard, 4, IntScalar(1)), Chosen({0.9}, {1})},
      {kBoxWithNmsLimit, With(hard, 3, FloatScalar(0.95)), Chosen({}, {})},
      {kNonMaxSuppression,
       {Floats({1, 3, 4}, ThreeBoxes()), Floats({1, 1, 3}, {0.8, 0.9, 0.4}), IntList({5}),
        Floats({1}, {0.5}), OmittedTensor(kTensorFloat32), BoolScalar(false)},
       {Longs({2, 3}, {0, 0, 1, 0, 0, 2})}},
  });
}

TEST(Detection, BoxesMeanWhatTheirQuantizationDeclares) {
  const auto pixels = [](const Shape& shape, std::vector<double> values) {
    for (double& value : values) value = 2 * value + 10;
    return Stored(kTensorQuant16Asymm, shape, values, {0.5, 10});
  };
  const Operands transform{pixels({1, 4}, {1, 1, 3, 3}),
                           Stored(kTensorQuant8Asymm, {1, 4}, {2, 0, 0, 0}, {0.25}), IntList({0}),
                           pixels({1, 2}, {9, 9})};
  const Operands moved{Stored(kTensorQuant16Asymm, {1, 4}, {2, 1, 4, 3}, {1})};
  const Operands limit =
      Operands{Stored(kTensorQuant8Asymm, {1, 2}, {0, 50}, {0.01}),
               pixels({1, 8}, {0, 0, 0, 0, 1, 2, 3, 4}), IntList({0}), FloatScalar(0.3)} +
      IntScalars({-1, 0}) + FloatScalars({0.5, 1, 0.1});
  const TestTensor score = Stored(kTensorQuant8Asymm, {1}, {50}, {0.01});
  const TestTensor box = Stored(kTensorQuant16Asymm, {1, 4}, {4, 8, 12, 16}, {0.25});
  const Operands kept{score, box, IntList({1}), IntList({0})};
  const Operands proposals =
      Operands{Stored(kTensorQuant8Asymm, {1, 1, 1, 1}, {50}, {0.01}),
               Stored(kTensorQuant8Asymm, {1, 1, 1, 4}, {0, 0, 0, 0}, {1}),
               Stored(kTensorQuant16Symm, {1, 4}, {1, 2, 3, 4}, {1}), pixels({1, 2}, {9, 9})} +
      FloatScalars({1, 1}) + IntScalars({0, 0}) + FloatScalars({0.7, 1}) + BoolScalar(false);
  const Operands proposed{score, box, IntList({0})};
  ExpectResults({{kAxisAlignedBboxTransform, transform, moved},
                 {kBoxWithNmsLimit, limit, kept},
                 {kGenerateProposals, proposals, proposed}});
  ExpectLevels({{kAxisAlignedBboxTransform, transform, FeatureLevel::kExtended, moved},
                {kBoxWithNmsLimit, limit, FeatureLevel::kExtended, kept},
                {kGenerateProposals, proposals, FeatureLevel::kExtended, proposed}});
}

TEST(Detection, OrdersEqualScoresByAnchorOrAsLiteRt) {
  const Operands inputs =
      Operands{Floats({1, 2, 3}, {0, 0, 0.5, 0, 0.5, 0}), Filled(kTensorFloat32, {1, 2, 4}, 0),
               Floats({2, 4}, {1, 1, 2, 2, 5, 5, 2, 2})} +
      FloatScalars({1, 1, 1, 1}) + BoolScalar(true) + IntScalars({1, 1, 1}) +
      FloatScalars({0.1, 0.5}) + BoolScalar(false);
  const Operands by_anchor{Floats({1, 1}, {0.5}), Floats({1, 1, 4}, {0, 0, 2, 2}),
                           Ints({1, 1}, {1}), IntList({1})};
  const Operands by_class{Floats({1, 1}, {0.5}), Floats({1, 1, 4}, {4, 4, 6, 6}), Ints({1, 1}, {0}),
                          IntList({1})};
  ExpectResults({{kDetectionPostprocessing, inputs, by_anchor},
                 {kDetectionPostprocessing, inputs + BoolScalar(true), by_class}});
  ExpectLevels(
      {{kDetectionPostprocessing, inputs, FeatureLevel::k3, by_anchor},
       {kDetectionPostprocessing, inputs + BoolScalar(true), FeatureLevel::k10, by_class}});
}

TEST(Detection, ProposesAnAnchorAtEachPlace) {
  const Operands inputs =
      Operands{Floats({1, 1, 3, 1}, {0.5, 0.9, 0.7}), Filled(kTensorFloat32, {1, 1, 3, 4}, 0),
               Floats({1, 4}, {0, 0, 4, 2}), Floats({1, 2}, {9, 5})} +
      FloatScalars({7, 1}) + IntScalars({0, 0}) + FloatScalars({0.7, 1}) + BoolScalar(false);
  ExpectResults({
      {kGenerateProposals,
       inputs,
       {Floats({2}, {0.9, 0.5}), Floats({2, 4}, {1, 0, 5, 2, 0, 0, 4, 2}), IntList({0, 0})}},
      {kGenerateProposals,
       With(inputs, 6, IntScalar(2)),
       {Floats({1}, {0.9}), Floats({1, 4}, {1, 0, 5, 2}), IntList({0})}},
  });
}

TEST(Detection, PostprocessesByBestClassOrByEach) {
  // The second anchor is moved onto the first.
  const Operands fast = Operands{Floats({1, 2, 3}, {1, 0.9, 0.1, 1, 0.2, 0.8}),
                                 Floats({1, 2, 4}, {0, 0, 0, 0, 0, -20, 0, 5 * kDoubling}),
                                 Floats({2, 4}, {1, 2, 2, 4, 1, 6, 2, 2})} +
                        FloatScalars({10, 10, 5, 5}) + BoolScalar(false) + IntScalars({2, 1, 1}) +
                        FloatScalars({0.5, 0.5}) + BoolScalar(false);
  ExpectResults({
      {kDetectionPostprocessing,
       fast,
       {Floats({1, 2}, {0.9, 0}), Floats({1, 2, 4}, {0, 0, 2, 4, 0, 0, 0, 0}), Ints({1, 2}, {0, 0}),
        IntList({1})}},
      {kDetectionPostprocessing,
       With(With(fast, 7, BoolScalar(true)), 13, BoolScalar(true)),
       {Floats({1, 2}, {0.9, 0.8}), Floats({1, 2, 4}, {0, 0, 2, 4, 0, 0, 2, 4}),
        Ints({1, 2}, {1, 2}), IntList({2})}},
  });
}

}  // namespace
}  // namespace nnd
