// The parameters of operations, as plain structs: the same whichever of an operation's signatures a
// graph uses. A driver reads them with nnd/operation_view.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "nnd/graph.h"

namespace nnd {

/// NNAPI's FuseCode. Each is a clamp of an operation's result.
enum class Activation : int32_t { kNone = 0, kRelu = 1, kRelu1 = 2, kRelu6 = 3 };

/// A closed interval.
template <typename T>
struct Range {
  T min{};
  T max{};

  /// NaN stays NaN.
  constexpr T Clamp(T value) const { return value < min ? min : (value > max ? max : value); }
};

/// Unbounded sides are infinite.
Range<float> FloatRange(Activation activation);

/// The stored values that `activation` lets through to an output of an 8- or 16-bit quantized type.
Range<int32_t> QuantizedRange(Activation activation, OperandType type,
                              const Quantization& quantization);

/// The dimensions of a dense tensor of rank 4, in either layout.
struct ImageDims {
  int64_t batches = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool nchw = false;

  Shape shape() const {
    return nchw ? Shape{batches, channels, height, width} : Shape{batches, height, width, channels};
  }
  /// The distance in elements between the channels of a pixel.
  int64_t channel_stride() const { return nchw ? height * width : 1; }
  int64_t offset(int64_t batch, int64_t y, int64_t x, int64_t channel = 0) const {
    return nchw ? ((batch * channels + channel) * height + y) * width + x
                : ((batch * height + y) * width + x) * channels + channel;
  }
};

/// A window along one axis. Implicit padding has been made explicit.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t extent() const { return (size - 1) * dilation + 1; }
  /// The input position of tap `tap` for output position `at`. It may be in the padding.
  int64_t position(int64_t at, int64_t tap) const {
    return at * stride - pad_before + tap * dilation;
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;
};

/// The filter is [output channels, height, width, input channels / groups] in both layouts, except
/// in DEPTHWISE_CONV_2D, where it is [1, height, width, output channels].
struct ConvolutionParams {
  ImageDims input;
  ImageDims output;
  /// In TRANSPOSE_CONV_2D it slides over the output, and `pad_after` may be negative.
  Window window;
  /// In DEPTHWISE_CONV_2D, the number of input channels.
  int64_t groups = 1;
  Activation activation{};
};

struct PoolingParams {
  ImageDims input;
  ImageDims output;
  /// Every position covers at least one pixel. Padding does not count towards an average.
  Window window;
  Activation activation{};
};

struct ResizeParams {
  ImageDims input;
  ImageDims output;
  bool align_corners = false;
  bool half_pixel_centers = false;  ///< Never together with `align_corners`.
};

/// [rows, depth] times the transpose of [units, depth] gives [rows, units].
struct FullyConnectedParams {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t units = 0;
  Activation activation{};
};

/// Batches of [rows, depth] times batches of [depth, columns].
struct MatMulParams {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  bool transpose_a = false;  ///< a is stored as [depth, rows].
  bool transpose_b = false;  ///< b is stored as [columns, depth].
  Shape a_batches;           ///< The dimensions before the matrix; they broadcast to `batches`.
  Shape b_batches;
  Shape batches;

  /// Which matrix of an operand with dimensions `operand_batches` goes into result `batch`.
  int64_t SourceBatch(const Shape& operand_batches, int64_t batch) const;
};

/// A tensor seen as [outer, size, inner]: `outer * inner` lanes of `size` elements each, which lie
/// `inner` apart.
struct Lanes {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  static Lanes Along(const Shape& shape, size_t axis) {
    return {shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
  }
  int64_t count() const { return outer * inner; }
  /// Where lane `lane` starts.
  int64_t offset(int64_t lane) const { return lane / inner * size * inner + lane % inner; }
};

struct SoftmaxParams {
  Lanes lanes;
  float beta = 1;  ///< Finite and positive.
};

/// Each value of a lane becomes (value - mean) / sqrt(variance + epsilon) * gamma + beta.
struct StandardizeParams {
  Lanes lanes;
  bool centered = true;  ///< Otherwise the mean counts as 0.
  float epsilon = 0;
  float gamma = 1;
  float beta = 0;
  bool has_scale = false;  ///< Input 1 holds a gamma for each position in a lane.
  bool has_bias = false;   ///< Input 2 holds the betas likewise.
};

/// Each value is divided by (bias + alpha * the sum of squares within `radius` of it) ^ beta.
struct LocalResponseParams {
  Lanes lanes;
  int64_t radius = 0;
  float bias = 0;
  float alpha = 0;
  float beta = 0;
};

/// How "abc" goes on past its end. The values are PAD_MODE's.
enum class PadMode : int32_t {
  kConstant = 0,
  kReflect = 1,    ///< abc|bab
  kSymmetric = 2,  ///< abc|cba
  kEdge = 3,       ///< abc|ccc
  kWrap = 4,       ///< abc|abc
};

/// Margins around input 0, for each of its axes. Negative ones crop it, before any is added.
struct Margins {
  std::array<int64_t, kMaxRank> before{};
  std::array<int64_t, kMaxRank> after{};
  PadMode mode = PadMode::kConstant;
  Shape padded;

  /// How much of the input is left along `axis`.
  int64_t kept(size_t axis) const {
    return padded[axis] - std::max<int64_t>(before[axis], 0) - std::max<int64_t>(after[axis], 0);
  }
};

/// What a slice takes of one axis.
struct AxisRange {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
  bool drops_axis = false;
};

}  // namespace nnd
