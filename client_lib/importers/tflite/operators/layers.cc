// Convolutions, products, pools, resizing and normalization.
//
// A hybrid layer has float data and 8-bit weights. FULLY_CONNECTED computes with integers, as
// LiteRT does; the others round the data in the same way, and then compute in float.
#include <algorithm>
#include <cfloat>
#include <cstring>

#include "client_lib/importers/emitter/blocks.h"
#include "client_lib/importers/tflite/node.h"
#include "client_lib/importers/tflite/tensors.h"
#include "core/ops/window_nd.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

/// A longer bias of zeros is omitted instead, which only NNAPI's own levels forbid.
constexpr int64_t kMaxZeroBias = 4096;

/// Input 1, for data like `x`.
Value Weights(const Node& n, Value x) { return x.type() == kTensorFloat32 ? n.real(1) : n.in(1); }

/// An integer bias is on the scale of the sums, whatever its own tensor says.
Value RealBias(const Node& n, Value bias, size_t data) {
  std::vector<float> scales = n.tensor(1).scales;
  if (scales.empty()) scales = {1};
  for (float& scale : scales) scale *= UniformQuantization(n.tensor(data)).scale;
  return Cast(bias, kTensorFloat32) * Float32s(n.g(), scales);
}

/// The bias for `x`, which is input `data`. NNAPI wants one, on the scale of the sums.
Value Bias(const Node& n, size_t data, Value x, Value weights, int64_t channels) {
  const size_t input = data == 0 ? 2 : 3;
  if (n.dequantized() && n.has(input) && !IsFloat(n.in(input).type())) {
    return RealBias(n, n.in(input), data);
  }
  const OperandType type = IsFloat(x.type()) ? x.type() : kTensorInt32;
  if (!n.has(input) && (channels < 1 || channels > kMaxZeroBias)) return Omitted(n.g(), type);
  const Value bias = n.has(input) ? n.in(input) : Zeros(n.g(), type, channels);
  if (bias.type() != kTensorInt32 || !bias.constant()) return bias;
  return Reinterpret(bias, x.Like().scale * weights.Like().scale, 0);
}

Value PaddingScheme(const Node& n) {
  const Padding padding = n.options().padding;
  if (padding != Padding::kSame && padding != Padding::kValid) return n.Refuse("unknown padding");
  return n.Int(padding == Padding::kSame ? 1 : 2);
}

Results Convolution(const Node& n) {
  const Options& options = n.options();
  const bool depthwise = n.type() == kDepthwiseConv2d;
  const std::vector<float>& scales = n.tensor(1).scales;
  const bool per_channel = std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  const Value x = LayerInput(n, 0, {1, 2, 3}, depthwise || per_channel);
  const Value weights = Weights(n, x);
  const int64_t channels = n.fixed_dim(0, 3);
  const int64_t depth = n.fixed_dim(1, 3);
  Values inputs{x,
                weights,
                Bias(n, 0, x, weights, n.fixed_dim(1, depthwise ? 3 : 0)),
                PaddingScheme(n),
                n.Int(options.stride_w),
                n.Int(options.stride_h)};
  // The shapes decide, since the option that holds the depth multiplier is often wrong.
  const bool sized = channels > 0 && depth > 0;
  const bool grouped = !depthwise && sized && channels > depth;
  if (depthwise) inputs.push_back(n.Int(sized ? depth / channels : 1));
  if (grouped) inputs.push_back(n.Int(channels / depth));
  inputs.push_back(n.Activation());
  const bool dilated = options.dilation_w != 1 || options.dilation_h != 1;
  if (grouped || dilated) inputs.push_back(n.Bool(false));
  if (dilated) inputs.insert(inputs.end(), {n.Int(options.dilation_w), n.Int(options.dilation_h)});
  return Emit(grouped ? kGroupedConv2d : n.type(), inputs, n.out(4));
}

Results TransposedConvolution(const Node& n) {
  const Options& options = n.options();
  const Value x = LayerInput(n, 2, {1, 2, 3}, true);
  const Value weights = Weights(n, x);
  return Emit(
      kTransposeConv2d,
      {x, weights, Bias(n, 2, x, weights, n.fixed_dim(1, 0)), n.indices(0), PaddingScheme(n),
       n.Int(options.stride_w), n.Int(options.stride_h), n.Activation(), n.Bool(false)},
      n.out(4));
}

/// MediaPipe's custom operator, of (x, weights, bias). Only the file tells the size of its result.
Results BiasedTransposedConvolution(const Node& n) {
  struct {
    int32_t padding_scheme;  // NNAPI's.
    int32_t stride_w;
    int32_t stride_h;
  } options{};
  const Bytes& stored = n.def().custom_options;
  const Shape& shape = n.result().declared_shape();
  if (stored.size() < sizeof(options) || shape.rank() != 4 || shape[1] < 0 || shape[2] < 0) {
    return n.Refuse("no options, or a result of unknown size");
  }
  std::memcpy(&options, stored.data(), sizeof(options));
  const Value x = n.in(0);
  const Value size = Concat({Dim(x, 0), Int64s(n.g(), shape.dims().subspan(1))});
  const auto known = size.ints();
  return Emit(kTransposeConv2d,
              {x, n.real(1), n.real(2), known ? Int32s(n.g(), *known) : Cast(size, kTensorInt32),
               n.Int(options.padding_scheme), n.Int(options.stride_w), n.Int(options.stride_h),
               n.Int(0), n.Bool(false)},
              n.out(4));
}

/// CONV_3D(x, weights, bias?) and CONV_3D_TRANSPOSE(shape, weights, x, bias?).
Results Convolution3d(const Node& n) {
  const Options& options = n.options();
  Emitter& g = n.g();
  const bool transposed = n.type() == kTransposeConvNd;
  const size_t data = transposed ? 2 : 0;
  const size_t bias = transposed ? 3 : 2;
  const Value x = Transpose(n.in(data), {0, 4, 1, 2, 3});
  const bool same = options.padding == Padding::kSame;
  Values inputs{
      x,
      Transpose(n.real(1), {4, 3, 0, 1, 2}),
      n.has(bias) ? n.in(bias) : Omitted(g, x.type()),
      Int32s(g, {options.stride_d, options.stride_h, options.stride_w}),
      Int32s(g, {options.dilation_d, options.dilation_h, options.dilation_w}),
      Zeros(g, kTensorInt32, 6),
      n.Int(static_cast<int>(same ? WindowPadding::kSameUpper : WindowPadding::kExplicit)),
      n.Int(1)};
  if (transposed) {
    inputs.insert(inputs.end(), {Zeros(g, kTensorInt32, 3), Slice(n.in(0), 0, 1, 4)});
  }
  return n.Activated(Transpose(Emit(n.type(), inputs, n.out(5)), {0, 2, 3, 4, 1}));
}

/// The real values of weights that are stored as int8, in blocks of 4 units by 16 inputs.
Value Unshuffled(const Node& n) {
  const Value stored = n.stored(1);
  if (!stored.constant() || stored.type() != kTensorQuant8Asymm || stored.rank() != 2) {
    return n.Refuse("shuffled weights that are not a constant uint8 matrix");
  }
  const Value blocks = Reshape(Cast(stored, kTensorQuant8AsymmSigned),
                               {stored.dim(0) / 4, stored.dim(1) / 16, 4, 16});
  const Value rows = Reshape(Transpose(blocks, {0, 2, 1, 3}), stored.shape().dims());
  return Cast(rows, kTensorFloat32) * stored.Like().scale;
}

/// As [rows, units].
Value DenseRows(const Node& n) {
  const Value x = n.in(0);
  const bool in_blocks = n.tensor(1).blocks.has_value();
  const bool hybrid = !in_blocks && IsHybrid(n);
  const Value weights = n.options().shuffled_weights ? Unshuffled(n)
                        : hybrid                     ? n.symmetric(1)
                                                     : Weights(n, x);
  const Value bias = Bias(n, 0, x, weights, n.fixed_dim(1, 0));
  if (const auto blocks = BlockWeights::Of(weights, 1)) {
    // LiteRT rounds the input, unless a DEQUANTIZE comes between.
    return n.Activated(blocks->Multiply(Reshape(x, {-1, blocks->depth}), bias, in_blocks));
  }
  Values inputs{x, weights, bias, n.Activation()};
  if (hybrid) inputs.push_back(n.Bool(n.options().asymmetric_inputs));
  return Emit(hybrid ? kHybridFullyConnected : kFullyConnected, inputs, n.out(2));
}

Results Dense(const Node& n) {
  const Value x = n.in(0);
  const Value rows = DenseRows(n);
  if (!n.options().keep_dims || x.rank() == 2) return rows;
  return Reshape(rows, Concat({Dims(x, 0, -1), Dim(n.stored(1), 0)}));
}

Results FullyConnected(const Node& n) {
  if (!n.options().shuffled_weights) return Real<Dense>(n);
  // The second output is working memory.
  return Values{n.Requantized(Dense(n.Dequantized()).front()), n.in(0)};
}

/// Input `input` as stored, with its last two axes exchanged if `transposed`.
Value StoredMatrices(const Node& n, size_t input, bool transposed) {
  const Value x = n.in(input);
  if (!transposed) return x;
  if (x.rank() < 2) return n.Refuse("a transposed matrix of unknown rank");
  std::vector<int64_t> order = AxisRange(0, x.rank());
  std::swap(order[x.rank() - 2], order.back());
  return Transpose(x, order);
}

Results BatchMatMul(const Node& n) {
  if (n.result().type == TensorType::kInt32 && n.tensor(0).type == TensorType::kInt8) {
    // LiteRT sums the products of stored values, whatever their scales and zero points.
    const Value a = StoredMatrices(n, 0, n.options().transpose_a);
    const Value b = StoredMatrices(n, 1, n.options().transpose_b);
    return Emit(kMatMulInteger, {a, b}, n.out(ProductShape(a, b)));
  }
  const int64_t depth_axis = n.options().transpose_a ? -2 : -1;
  const Value a = LayerInput(n, 0, {depth_axis}, n.options().asymmetric_inputs);
  const Value b = Weights(n, a);
  const int64_t rank = std::min(a.rank(), b.rank()) < 0 ? kNoRank : std::max(a.rank(), b.rank());
  return Emit(kBatchMatmul,
              {a, b, n.Bool(n.options().transpose_a), n.Bool(n.options().transpose_b)},
              n.out(rank));
}

Results Pool(const Node& n) {
  const Options& options = n.options();
  const Value x = n.in(0);
  return Emit(n.type(),
              {x, PaddingScheme(n), n.Int(options.stride_w), n.Int(options.stride_h),
               n.Int(options.filter_w), n.Int(options.filter_h), n.Activation()},
              x.Like(4));
}

Results Resize(const Node& n) {
  const Value x = n.in(0);
  const Value size = n.in(1);
  const auto known = size.elements() == 2 ? size.ints() : std::nullopt;
  const auto side = [&](int64_t at) {
    return known ? n.Int((*known)[at]) : Slice(size, 0, at, at + 1);
  };
  const auto resized = [&](Value picture, Value height, Value width) {
    return Emit(n.type(),
                {picture, width, height, n.Bool(false), n.Bool(n.options().align_corners),
                 n.Bool(n.options().half_pixel_centers)},
                picture.Like(4));
  };
  if (x.type() != kTensorInt32 || n.type() != kResizeNearestNeighbor) {
    return resized(x, side(0), side(1));
  }
  // No resize takes int32, and float32 would round it. So the positions are resized instead.
  const auto sources = [&](int64_t axis) {
    const Value column = Reshape(Cast(Iota(Dim(x, axis)), kTensorFloat32), {1, -1, 1, 1});
    const Value one = known ? n.Int(1) : Int32s(n.g(), {1});
    return Cast(Reshape(resized(column, side(axis - 1), one), {-1}), kTensorInt32);
  };
  return Take(Take(x, 1, sources(1)), 2, sources(2));
}

Results SoftmaxOf(const Node& n) {
  const Value x = n.in(0);
  const float beta = n.type() == kSoftmax ? n.options().beta : 1;
  return Emit(n.type(), {x, FloatParameter(n.g(), beta, x.type()), n.Int(-1)}, n.out(x.shape()));
}

Results L2Normalization(const Node& n) {
  const Value x = n.in(0);
  return n.Activated(Emit(kL2Normalization, {x}, n.out(x.shape())));
}

Results LocalResponseNormalization(const Node& n) {
  const Options& options = n.options();
  const Value x = n.in(0);
  return Emit(kLocalResponseNormalization,
              {x, n.Int(options.radius), n.Float(options.bias), n.Float(options.alpha),
               n.Float(options.beta)},
              x.Like());
}

constexpr Operator kLayerOperators[] = {
    {"CONV_2D", Real<Convolution>, kConv2d},
    {"DEPTHWISE_CONV_2D", Real<Convolution>, kDepthwiseConv2d},
    {"TRANSPOSE_CONV", Real<TransposedConvolution>},
    {kBiasedTransposeConv, BiasedTransposedConvolution},
    {"CONV_3D", Convolution3d, kConvNd},
    {"CONV_3D_TRANSPOSE", Convolution3d, kTransposeConvNd},
    {"FULLY_CONNECTED", FullyConnected},
    {"BATCH_MATMUL", Real<BatchMatMul>},
    {"AVERAGE_POOL_2D", Real<Pool>, kAveragePool2d},
    {"L2_POOL_2D", Real<Pool>, kL2Pool2d},
    {"MAX_POOL_2D", Real<Pool>, kMaxPool2d},
    {"RESIZE_BILINEAR", Resize, kResizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", Resize, kResizeNearestNeighbor},
    {"SOFTMAX", Real<SoftmaxOf>, kSoftmax},
    {"LOG_SOFTMAX", Real<SoftmaxOf>, kLogSoftmax},
    {"L2_NORMALIZATION", Real<L2Normalization>},
    {"LOCAL_RESPONSE_NORMALIZATION", LocalResponseNormalization},
};

}  // namespace

bool IsHybrid(const Node& n, size_t data) {
  return n.in(data).type() == kTensorFloat32 && n.has(1) && ElementBytes(n.in(1).type()) == 1;
}

Value LayerInput(const Node& n, size_t data, List<int64_t> axes, bool asymmetric) {
  const Value x = n.in(data);
  if (!IsHybrid(n, data)) return x;
  const Value above = Binary(kMaximum, Reduce(kReduceMax, x, axes, true), 0);
  const Value below = Unary(kNeg, Binary(kMinimum, Reduce(kReduceMin, x, axes, true), 0));
  const Value step = asymmetric ? Binary(kDiv, above + below, 255)
                                : Binary(kDiv, Binary(kMaximum, above, below), 127);
  const Value scale = Binary(kMaximum, step, FLT_MIN);
  return Unary(kFloor, x / scale + 0.5) * scale;
}

std::span<const Operator> LayerOperators() { return kLayerOperators; }

}  // namespace nnd::tflite
