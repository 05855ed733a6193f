// Convolutions of every kind, and products with constant matrices, with what is fused into them.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "core/ops/activation.h"
#include "cpu_backend/tuned/ir/geometry.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"
#include "cpu_backend/tuned/weights/derived_constant.h"

namespace nnd::tuned {

inline constexpr Range<float> kUnbounded{-std::numeric_limits<float>::infinity(),
                                         std::numeric_limits<float>::infinity()};

/// Input 1 of the node is added to the clamped result, and the sum is clamped again.
struct Residual {
  /// Of input 1, which has the output's pixels. Any further output channels have nothing added.
  int64_t channels = 0;
  Range<float> clamp = kUnbounded;
  /// For quantized types: what the convolution's own result would be stored as.
  Quantization quantization;
};

/// A function of each result, from floats to floats or from bytes to bytes, applied last.
struct ActivationFunction {
  Function function{};
  SpanParams params;
  Bytes table;  ///< Becomes SpanParams::table.
  /// For quantized types: what its argument is stored as.
  Quantization quantization;
};

/// The choice of a kernel for a quantized depthwise filter with more taps reads the weights.
inline constexpr int64_t kMaxUncheckedTaps = 129;

/// A constant operand whose `value` has moved to `weights`.
struct Filter : Operand {
  Filter() = default;
  explicit Filter(Operand constant)
      : Operand(std::move(constant)), weights(std::exchange(value, {})) {}

  DerivedConstant weights;
};

/// Input 0 and the output are dense NHWC images of one type: float32, uint8 or int8. Their tensors
/// may have any shape with as many elements; a product with a matrix is a 1x1 window over one row
/// of pixels. Nothing is empty.
struct Convolution {
  ImageDims input;
  ImageDims output;
  /// Padding is real zeros. If `transposed`, the window slides over the output instead, and
  /// `pad_after` may be negative.
  Window window;
  bool transposed = false;
  int64_t groups = 1;
  /// [output channels, height, width, input channels / groups], depthwise ones too. float32, or
  /// any 8-bit type, per tensor or per output channel.
  Filter filter;
  /// One for each output channel: float32, or int32 on the scale of the input times the filter.
  Bytes bias;
  /// In real values; see StoredClamp.
  Range<float> clamp = kUnbounded;
  std::optional<Residual> residual;
  std::optional<ActivationFunction> activation;
  std::vector<Size> open_sizes;  ///< See GeometryOf. The channels are fixed.

  int64_t group_inputs() const { return input.channels / groups; }
  int64_t group_outputs() const { return output.channels / groups; }
  int64_t taps() const { return window.y.size * window.x.size; }
  double multiply_adds() const {
    const ImageDims& positions = transposed ? input : output;
    return 1.0 * positions.batches * positions.height * positions.width * output.channels * taps() *
           group_inputs();
  }
  float filter_scale(int64_t channel) const {
    const Quantization& quantization = filter.quantization;
    return quantization.channel_scales.empty() ? quantization.scale
                                               : quantization.channel_scales[channel];
  }
};

/// Convolutions that each read the output of the one before. Only the last may have a residual.
struct ConvolutionBlock {
  std::vector<Convolution> layers;
  std::vector<Operand> between;  ///< The tensors that all but the last would write.
};

}  // namespace nnd::tuned
