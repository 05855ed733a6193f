#include "core/ops/convolution.h"

#include <algorithm>

#include "cpu_backend/reference/matrix.h"
#include "cpu_backend/reference/output_stage.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

struct Pixel {
  int64_t batch = 0;
  int64_t y = 0;
  int64_t x = 0;
};

int64_t PixelCount(const ImageDims& dims) { return dims.batches * dims.height * dims.width; }

Pixel PixelAt(const ImageDims& dims, int64_t index) {
  return {index / (dims.height * dims.width), index / dims.width % dims.height, index % dims.width};
}

/// The pixel under tap `tap`, counted row by row, of the window at `at`.
Pixel UnderTap(const Window& window, Pixel at, int64_t tap) {
  return {at.batch, window.y.position(at.y, tap / window.x.size),
          window.x.position(at.x, tap % window.x.size)};
}

bool Contains(const ImageDims& dims, Pixel pixel) {
  return pixel.y >= 0 && pixel.y < dims.height && pixel.x >= 0 && pixel.x < dims.width;
}

Run Channels(const ImageDims& dims, Pixel pixel, int64_t first = 0) {
  return {dims.offset(pixel.batch, pixel.y, pixel.x, first), dims.channel_stride()};
}

Result<OutputStage> CreateStage(const KernelContext& op, const ConvolutionParams& params) {
  return OutputStage::Create(op, &op.input(2), params.output.channels, params.activation);
}

/// For each group, a matrix with a row of patches for each output pixel, times the filters.
Status Convolve(const KernelContext& op) {
  NND_ASSIGN(const ConvolutionParams params, ParseConvolution(op));
  NND_ASSIGN(const OutputStage stage, CreateStage(op, params));
  const int64_t taps = params.window.y.size * params.window.x.size;
  const int64_t group_in = params.input.channels / params.groups;
  const int64_t group_out = params.output.channels / params.groups;
  NND_ASSIGN(const MatrixMultiplier multiplier,
             MatrixMultiplier::Create(op, PixelCount(params.output), group_out, taps * group_in));
  for (int64_t group = 0; group < params.groups; ++group) {
    const auto patch = [&](int64_t row, std::span<double> values) {
      const Pixel at = PixelAt(params.output, row);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const std::span<double> part = values.subspan(tap * group_in, group_in);
        if (const Pixel pixel = UnderTap(params.window, at, tap); Contains(params.input, pixel)) {
          LoadCentered(op.input(0), Channels(params.input, pixel, group * group_in), part);
        } else {
          FillPaced(part.data(), part.size(), 0);
        }
      }
    };
    const auto filter = [&](int64_t channel, std::span<double> values) {
      LoadCentered(op.input(1), {(group * group_out + channel) * taps * group_in}, values);
    };
    NND_TRY(multiplier.Multiply(patch, filter, [&](int64_t row, int64_t first, auto sums) {
      const int64_t channel = group * group_out + first;
      stage.Store(sums, channel, Channels(params.output, PixelAt(params.output, row), channel));
    }));
  }
  return {};
}

Status ConvolveDepthwise(const KernelContext& op) {
  NND_ASSIGN(const ConvolutionParams params, ParseConvolution(op));
  NND_ASSIGN(const OutputStage stage, CreateStage(op, params));
  const int64_t channels = params.output.channels;
  const int64_t multiplier = channels / params.input.channels;
  NND_ASSIGN(const std::span<double> filter, op.Scratch<double>(op.input(1).elements()));
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(params.input.channels));
  NND_ASSIGN(const std::span<double> sums, op.Scratch<double>(channels));
  LoadCentered(op.input(1), {}, filter);
  for (int64_t index = 0; index < PixelCount(params.output); ++index) {
    const Pixel at = PixelAt(params.output, index);
    FillPaced(sums.data(), sums.size(), 0);
    for (int64_t tap = 0; tap < params.window.y.size * params.window.x.size; ++tap) {
      Pace(1);
      const Pixel pixel = UnderTap(params.window, at, tap);
      if (!Contains(params.input, pixel)) continue;
      LoadCentered(op.input(0), Channels(params.input, pixel), values);
      for (int64_t copy = 0; copy < multiplier; ++copy) {
        ForPaced(params.input.channels, [&](int64_t source) {
          const int64_t channel = source * multiplier + copy;
          sums[channel] += values[source] * filter[tap * channels + channel];
        });
      }
    }
    stage.Store(sums, 0, Channels(params.output, at));
  }
  return {};
}

/// Each input pixel times each tap of each filter is added to the output pixel under that tap.
Status ConvolveTransposed(const KernelContext& op) {
  NND_ASSIGN(const ConvolutionParams params, ParseConvolution(op));
  NND_ASSIGN(const OutputStage stage, CreateStage(op, params));
  const int64_t taps = params.window.y.size * params.window.x.size;
  const int64_t channels = params.output.channels;
  ImageDims totals_dims = params.output;
  totals_dims.nchw = false;
  NND_ASSIGN(const std::span<double> totals, op.Scratch<double>(op.output(0).elements()));
  NND_ASSIGN(const MatrixMultiplier multiplier,
             MatrixMultiplier::Create(op, PixelCount(params.input), channels * taps,
                                      params.input.channels));
  const auto pixels = [&](int64_t row, std::span<double> values) {
    LoadCentered(op.input(0), Channels(params.input, PixelAt(params.input, row)), values);
  };
  const auto filter = [&](int64_t row, std::span<double> values) {
    LoadCentered(op.input(1), {row * params.input.channels}, values);
  };
  NND_TRY(multiplier.Multiply(pixels, filter, [&](int64_t row, int64_t column, auto sums) {
    const Pixel at = PixelAt(params.input, row);
    EachPaced(sums, [&](const double sum) {
      const Pixel pixel = UnderTap(params.window, at, column % taps);
      if (Contains(totals_dims, pixel)) {
        totals[Channels(totals_dims, pixel, column / taps).offset] += sum;
      }
      ++column;
    });
  }));
  for (int64_t index = 0; index < PixelCount(params.output); ++index) {
    stage.Store(totals.subspan(index * channels, channels), 0,
                Channels(params.output, PixelAt(params.output, index)));
  }
  return {};
}

constexpr Kernel kConvolutionKernels[] = {
    {OpType::kConv2d, Convolve, true},
    {OpType::kGroupedConv2d, Convolve, true},
    {OpType::kDepthwiseConv2d, ConvolveDepthwise, true},
    {OpType::kTransposeConv2d, ConvolveTransposed, true},
};

}  // namespace

std::span<const Kernel> ConvolutionKernels() { return kConvolutionKernels; }

}  // namespace nnd
