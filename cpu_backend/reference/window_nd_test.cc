#include <gtest/gtest.h>

#include "core/ops/resample.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

/// The stride, dilation and explicit padding of one spatial axis.
Operands Sliding(int32_t stride, int32_t dilation, int32_t before, int32_t after) {
  return {IntList({stride}), IntList({dilation}), IntList({before, after}), IntScalar(0)};
}

TEST(WindowNd, Convolves) {
  const Operands data = {Floats({1, 1, 3}, {1, 2, 3}), Floats({1, 1, 2}, {10, 1}),
                         Floats({1}, {100})};
  ExpectResults({
      {kConvNd, data + Sliding(1, 2, 1, 0) + IntScalar(1), {Floats({1, 1, 2}, {102, 113})}},
      {kTransposeConvNd,
       data + Sliding(2, 1, 1, 0) + IntScalar(1) + IntList({1}) + OmittedTensor(kTensorInt32),
       {Floats({1, 1, 6}, {101, 120, 102, 130, 103, 100})}},
  });
  ExpectRefusals({
      {kConvNd, data + Sliding(0, 1, 0, 0) + IntScalar(1), "input 3 holds 0"},
      {kConvNd, data + Sliding(1, 1, 0, 0) + IntScalar(2), "in 2 groups"},
  });
}

TEST(WindowNd, PoolsWithOrWithoutPadding) {
  const Operands pool = Operands{Floats({1, 1, 4}, {6, 2, 4, 8}), IntList({2}), BoolScalar(true)} +
                        Sliding(2, 1, 1, 0);
  ExpectResults({
      {kPoolNd, pool + IntScalar(0), {Floats({1, 1, 3}, {6, 4, 8}), Longs({1, 1, 3}, {0, 2, 3})}},
      {kPoolNd, pool + IntScalar(2), {Floats({1, 1, 3}, {6, 3, 8})}},
      {kPoolNd, pool + IntScalar(3), {Floats({1, 1, 3}, {3, 3, 8})}},
      {kPoolNd, pool + IntScalar(4), {Floats({1, 1, 3}, {6, 6, 8})}},
  });
}

Operands Doubling(Interpolation interpolation, ResizeCoordinates coordinates) {
  return Operands{Floats({2}, {0, 12}), OmittedTensor(kTensorFloat32), Floats({1}, {2}),
                  OmittedTensor(kTensorInt32), OmittedTensor(kTensorInt32)} +
         IntScalars(
             {static_cast<int32_t>(interpolation), static_cast<int32_t>(coordinates), 0, 0}) +
         FloatScalars({-0.75, 0}) + BoolScalar(false) + BoolScalar(false);
}

TEST(Resample, InterpolatesAlongAnAxisOrAtPoints) {
  using enum Interpolation;
  using enum ResizeCoordinates;
  const Operands grid = {Floats({1, 1, 2}, {4, 8}), Floats({1, 3, 1}, {-1, 0, 0.75}), IntScalar(1)};
  ExpectResults({
      {kResizeNd, Doubling(kNearest, kHalfPixel), {Floats({4}, {0, 0, 12, 12})}},
      {kResizeNd, Doubling(kLinear, kHalfPixel), {Floats({4}, {0, 3, 9, 12})}},
      {kResizeNd, Doubling(kLinear, kAlignCorners), {Floats({4}, {0, 4, 8, 12})}},
      {kResizeNd, Doubling(kCubic, kAsymmetric), {Floats({4}, {0, 6, 12, 13.125})}},
      {kGridSample, grid + IntScalar(0) + BoolScalar(false), {Floats({1, 1, 3}, {2, 6, 6})}},
      {kGridSample, grid + IntScalar(1) + BoolScalar(false), {Floats({1, 1, 3}, {4, 6, 8})}},
      {kGridSample, grid + IntScalar(0) + BoolScalar(true), {Floats({1, 1, 3}, {4, 6, 7.5})}},
  });
}

TEST(Fourier, GoesThereAndBack) {
  const TestTensor signal = Floats({4, 1}, {1, 2, 3, 4});
  const TestTensor bins = Floats({3, 2}, {10, 0, -2, 2, -2, 0});
  const Operands axis = {OmittedTensor(kTensorInt32), IntList({0})};
  ExpectResults({
      {kDft, Operands{signal} + axis + BoolScalar(false) + BoolScalar(true), {bins}},
      {kDft, Operands{bins} + axis + BoolScalar(true) + BoolScalar(true), {signal}},
      {kDft,
       {signal, IntList({3}), axis[1], BoolScalar(false), BoolScalar(false)},
       {Floats({3, 2}, {6, 0, -1.5, 0.866025, -1.5, -0.866025})}},
  });
}

}  // namespace
}  // namespace nnd
