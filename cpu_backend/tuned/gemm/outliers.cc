#include "cpu_backend/tuned/gemm/outliers.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned::gemm {
namespace {

/// The median, so that a few large biases do not hide the errors of the other channels.
float TypicalSquare(std::span<const float> values) {
  std::vector<float> squares;
  // This also drops NaN, which has no order.
  for (const float value : values) {
    squares.push_back(std::max(std::numeric_limits<float>::min(), value * value));
  }
  const auto middle = squares.begin() + std::ssize(squares) / 2;
  std::ranges::nth_element(squares, middle);
  return *middle;
}

}  // namespace

Result<OutlierTest> OutlierTest::For(const Convolution& c, std::span<const float> filter, int side,
                                     const Target& target) {
  const Kernels& kernels = *KernelsFor(target.isa);
  OutlierTest test;
  test.kernels_ = side == 2 ? &kernels.winograd2 : &kernels.winograd4;
  test.side_ = side;
  test.channels_ = c.input.channels;
  test.bias_energy_ = TypicalSquare(c.bias.as<float>());
  NND_ASSIGN(test.gains_, Buffer::Allocate(RoundUp(test.channels_, kernels.lanes) * kWordBytes,
                                           target.account, "a convolution"));
  auto* const gains = test.gains_.as<float>();
  const SpanKernel multiply_add = VectorKernelsFor(target.isa).span(Function::kMultiplyAdd);
  const int64_t rows = c.output.channels * c.taps();
  for (int64_t row = 0; row < rows; ++row) {
    const float* const weights = &filter[row * test.channels_];
    multiply_add(weights, weights, gains, gains, test.channels_, {});
  }
  for (float& gain : std::span(gains, test.channels_)) gain /= static_cast<float>(rows);
  return test;
}

float OutlierTest::LeastWindow(const float* const* pixels, int64_t rows, int64_t columns) const {
  // 6 by 6, in whole vectors of any width.
  std::array<float, 48> energies;
  kernels_->measure_pixels(pixels, channels_, gains(), energies.data());
  const int64_t span = side_ + 2;
  float least = std::numeric_limits<float>::infinity();
  for (int64_t y = 0; y < rows; ++y) {
    const auto column = [&](int64_t x) {
      return energies[y * span + x] + energies[(y + 1) * span + x] + energies[(y + 2) * span + x];
    };
    for (int64_t x = 0; x < columns; ++x) {
      least = std::min(least, column(x) + column(x + 1) + column(x + 2));
    }
  }
  return least;
}

}  // namespace nnd::tuned::gemm
