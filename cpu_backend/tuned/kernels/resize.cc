// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR, from tables of source positions.
#include <algorithm>
#include <utility>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/uncached.h"

namespace nnd::tuned {
namespace {

ResizeSample ExactSample(const ResizeParams& params, int64_t input_size, int64_t output_size,
                         int64_t at) {
  int64_t numerator = at * input_size;
  int64_t denominator = output_size;
  if (params.align_corners) {
    numerator -= at;
    denominator = std::max<int64_t>(output_size - 1, 1);
  } else if (params.half_pixel_centers) {
    numerator = std::max<int64_t>(2 * numerator + input_size - output_size, 0);
    denominator *= 2;
  }
  const int64_t low = numerator / denominator;
  const int64_t rest = numerator % denominator;
  if (rest == 0 || low == input_size - 1) return {low, low, 0};
  return {low, low + 1, static_cast<float>(rest) / static_cast<float>(denominator)};
}

std::vector<Blend> Sample(const Resizing& params, int64_t input_size, int64_t output_size,
                          int64_t stride) {
  const auto linear = params.sampling == Sampling::kExactLinear ? ExactSample : BilinearSample;
  std::vector<Blend> blends;
  for (int64_t at = 0; at < output_size; ++at) {
    const ResizeSample sample =
        params.sampling == Sampling::kNearest
            ? ResizeSample{NearestSample(params, input_size, output_size, at)}
            : linear(params, input_size, output_size, at);
    // A lone pixel is two halves of itself, since a weight of 0 would make NaN of an infinity.
    blends.push_back({sample.low * stride, sample.high * stride,
                      sample.low == sample.high ? 0.5F : sample.weight});
  }
  return blends;
}

class ResizeKernel final : public PreparedKernel {
 public:
  ResizeKernel(const KernelRequest& request, const Resizing& params)
      : input_(params.input),
        output_(params.output),
        nearest_(params.sampling == Sampling::kNearest),
        bytes_(IsQuant8(request.input(0))),
        element_bytes_(ElementBytes(request.input(0).type)),
        threads_(request.target.threads),
        rows_(Sample(params, input_.height, output_.height, 1)),
        columns_(Sample(params, input_.width, output_.width, input_.channels)),
        kernels_(request.kernels()),
        widen_(kernels_.span(Function::kDequantize)) {
    SetOutputRange(span_, request.output(0));
    span_.a_flip = span_.out_flip;
  }

  std::string_view name() const override { return nearest_ ? "resize nearest" : "resize bilinear"; }
  uint64_t scratch_bytes() const override {
    return nearest_ ? 0 : threads_ * 3 * row_floats() * sizeof(float);
  }

  Status Run(const Frame& frame) const override {
    // A very wide image goes in strips, so that no one row keeps a checkpoint waiting.
    constexpr int64_t kStripElements = 1 << 18;
    const int64_t width = std::max<int64_t>(kStripElements / (output_.channels + 1), 1);
    for (int64_t x = 0; x < output_.width; x += width) {
      if (x > 0) NND_TRY(frame.team().Checkpoint());
      const Strip strip{x, std::min(width, output_.width - x)};
      const int64_t rows = output_.batches * output_.height;
      frame.team().For(rows, StreamingItemNs(rows, 0.1 * strip.width * output_.channels),
                       [&](int64_t begin, int64_t end, int thread) {
                         nearest_ ? Repeat(frame, strip, begin, end)
                                  : Interpolate(frame, strip, begin, end, thread);
                       });
    }
    return {};
  }

 private:
  /// Some columns of the output.
  struct Strip {
    int64_t x;
    int64_t width;
  };

  int64_t row_floats() const {
    const int64_t widest = std::max(input_.width, output_.width);
    return RoundUp(widest * input_.channels + kernels_.lanes, kTensorAlignment);
  }
  const std::byte* InputRow(const Frame& frame, int64_t row) const {
    return frame.input(0) + row * input_.width * input_.channels * element_bytes_;
  }
  std::byte* OutputRow(const Frame& frame, Strip strip, int64_t row) const {
    return frame.output(0) + (row * output_.width + strip.x) * output_.channels * element_bytes_;
  }

  void Repeat(const Frame& frame, Strip strip, int64_t begin, int64_t end) const {
    const int64_t pixel_bytes = input_.channels * element_bytes_;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t y = row % output_.height;
      std::byte* to = OutputRow(frame, strip, row);
      if (row > begin && y > 0 && rows_[y].low == rows_[y - 1].low) {
        std::copy_n(OutputRow(frame, strip, row - 1), strip.width * pixel_bytes, to);
        continue;
      }
      const std::byte* from = InputRow(frame, row / output_.height * input_.height + rows_[y].low);
      for (const Blend& column : std::span(columns_).subspan(strip.x, strip.width)) {
        to = std::copy_n(from + column.low * element_bytes_, pixel_bytes, to);
      }
    }
  }

  /// Stretches each input row once, and blends two such rows into each output row.
  void Interpolate(const Frame& frame, Strip strip, int64_t begin, int64_t end, int thread) const {
    float* const scratch = frame.scratch<float>() + thread * 3 * row_floats();
    int64_t held[2] = {-1, -1};
    const auto stretched = [&](int64_t row) {
      float* const result = scratch + row % 2 * row_floats();
      if (std::exchange(held[row % 2], row) == row) return result;
      const auto* source = reinterpret_cast<const float*>(InputRow(frame, row));
      if (bytes_) {
        float* const widened = scratch + 2 * row_floats();
        const int64_t low = columns_[strip.x].low;
        const int64_t high = columns_[strip.x + strip.width - 1].high + input_.channels;
        widen_(InputRow(frame, row) + low, nullptr, nullptr, widened + low, high - low, span_);
        source = widened;
      }
      kernels_.blend_pixels(source, &columns_[strip.x], strip.width, input_.channels, result);
      return result;
    };
    const SpanKernel blend = bytes_ ? kernels_.blend_rows_to_bytes : kernels_.blend_rows;
    SpanParams params = span_;
    for (int64_t row = begin; row < end; ++row) {
      const Blend& sample = rows_[row % output_.height];
      const int64_t first = row / output_.height * input_.height;
      params.scale = sample.weight;
      blend(stretched(first + sample.low), stretched(first + sample.high), nullptr,
            OutputRow(frame, strip, row), strip.width * output_.channels, params);
    }
  }

  const ImageDims input_;
  const ImageDims output_;
  const bool nearest_;
  const bool bytes_;
  const int64_t element_bytes_;
  const int threads_;
  const std::vector<Blend> rows_;
  const std::vector<Blend> columns_;
  const VectorKernels& kernels_;
  const SpanKernel widen_;
  SpanParams span_;
};

}  // namespace

MadeKernel MakeResizeKernel(const KernelRequest& request) {
  const auto* resizing = request.node.as<Resizing>();
  if (resizing == nullptr) return nullptr;
  return std::make_unique<ResizeKernel>(request, *resizing);
}

}  // namespace nnd::tuned
