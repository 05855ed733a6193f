#include <cmath>

#include "tools/random_graph/draft.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;
using enum Numerics;

bool IsQuantized(const Operand& operand) { return operand.quantization.scale != 0; }

Operand Shaped(Operand operand, const Shape& shape) {
  operand.shape = shape;
  return operand;
}

Operand Rescaled(Operand operand, float factor) {
  operand.quantization.scale *= factor;
  return operand;
}

/// With the fixed quantization that NNAPI gives to results in [0, 1], or else in [-1, 1].
Operand Bounded(Operand operand, bool non_negative) {
  if (!IsQuantized(operand)) return operand;
  const int32_t lowest = operand.type == kTensorQuant8Asymm ? 0 : -128;
  operand.quantization =
      non_negative ? Quantization{1.0F / 256, lowest} : Quantization{1.0F / 128, lowest + 128};
  return operand;
}

void Unary(Draft& d, OpType type, uint32_t x) { d.Emit(type, {x}, d.at(x)); }

void Squashing(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x}, Bounded(d.at(x), type == kLogistic));
}

void RealOnly(Draft& d, OpType type, uint32_t x) {
  if (!IsQuantized(d.at(x))) Unary(d, type, x);
}

void Elu(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, d.FloatFor(d.at(x).type, d.Real(0.25F, 1))}, d.at(x));
}

void Convert(Draft& d, OpType type, uint32_t x) {
  constexpr OperandType kTypes[] = {kTensorFloat32, kTensorFloat16, kTensorInt32,
                                    kTensorQuant8Asymm, kTensorQuant8AsymmSigned};
  Operand result{.type = kTypes[d.Int(0, 4)]};
  result.quantization = d.QuantizationFor(result.type);
  if (type == kCast && IsQuantized(result)) result.quantization = {1, 0};
  // A cast of stored values up to 255 to a signed byte is not defined.
  if (type != kCast || result.type != kTensorQuant8AsymmSigned) d.Emit(type, {x}, result);
}

/// A second operand that broadcasts to `x`.
uint32_t Partner(Draft& d, uint32_t x, Domain domain = {}) {
  Operand other = d.at(x);
  if (d.Unusual()) {
    other.shape = Shape(other.shape.dims().last(d.Int(1, std::ssize(other.shape.dims()))));
    other.shape[d.Int(0, std::ssize(other.shape.dims()) - 1)] = 1;
  }
  return d.Unusual() ? d.RandomConstant(other, domain) : d.RandomInput(other, domain);
}

/// An earlier tensor just like `x`, so that graphs branch and join, or else a new one.
uint32_t Sibling(Draft& d, uint32_t x) {
  for (uint32_t index = 0; index < x; ++index) {
    const Operand& other = d.operand(index);
    if (other.lifetime == Lifetime::kTemporary && other.type == d.operand(x).type &&
        other.shape == d.operand(x).shape && other.quantization == d.operand(x).quantization) {
      return index;
    }
  }
  return Partner(d, x);
}

void Binary(Draft& d, OpType type, uint32_t x) {
  const bool sum = type == kAdd || type == kSub;
  const bool divides = type == kDiv;
  const uint32_t y = sum ? Sibling(d, x) : Partner(d, x, divides ? Domain{0.5F, 3} : Domain{});
  std::vector<uint32_t> inputs{x, y};
  if (sum || divides || type == kMul) {
    inputs.push_back(d.at(x).type == kTensorInt32 ? d.Int32(0) : d.FusedActivation());
  }
  const bool selects = type == kMaximum || type == kMinimum;
  d.Emit(type, inputs, Rescaled(d.at(x), selects ? 1.0F : 2.1F));
}

void Compare(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, Partner(d, x)}, {.type = kTensorBool8});
}

uint32_t Axis(Draft& d, uint32_t x) {
  const int64_t rank = std::ssize(d.at(x).shape.dims());
  return d.Int32(d.Int(-rank, rank - 1));
}

void Softmax(Draft& d, OpType type, uint32_t x) {
  std::vector<uint32_t> inputs{x, d.FloatFor(d.at(x).type, d.Unusual() ? d.Real(0.25F, 2) : 1)};
  if (type == kLogSoftmax || d.Unusual()) inputs.push_back(Axis(d, x));
  d.Emit(type, inputs, Bounded(d.at(x), true));
}

void L2Normalization(Draft& d, OpType type, uint32_t x) {
  std::vector<uint32_t> inputs{x};
  if (d.Unusual()) inputs.push_back(Axis(d, x));
  d.Emit(type, inputs, Bounded(d.at(x), false));
}

void LocalResponseNormalization(Draft& d, OpType type, uint32_t x) {
  const OperandType real = d.at(x).type;
  d.Emit(type,
         {x, d.Int32(d.Int(1, 3)), d.FloatFor(real, d.Real(1, 2)),
          d.FloatFor(real, d.Real(0.1F, 1)), d.FloatFor(real, d.Real(0.25F, 1))},
         d.at(x));
}

void InstanceNormalization(Draft& d, OpType type, uint32_t x) {
  const OperandType real = d.at(x).type;
  d.Emit(type,
         {x, d.FloatFor(real, d.Real(0.5F, 2)), d.FloatFor(real, d.Real(-1, 1)),
          d.FloatFor(real, 0.125F), d.Bool(d.Unusual())},
         d.at(x));
}

void Reduce(Draft& d, OpType type, uint32_t x) {
  // Whether a long product overflows on the way depends on the order of its factors.
  if (type == kReduceProd && d.wide()) return;
  const int64_t rank = std::ssize(d.at(x).shape.dims());
  std::vector<int32_t> axes{d.Int(-rank, rank - 1)};
  if (d.Unusual()) axes.push_back(d.Int(0, rank - 1));
  const bool keep = d.Int(0, 1) == 1;
  d.Emit(type, {x, d.Int32Vector(axes), type == kMean ? d.Int32(keep) : d.Bool(keep)}, d.at(x));
}

void ArgExtreme(Draft& d, OpType type, uint32_t x) {
  d.Emit(type, {x, Axis(d, x)}, {.type = kTensorInt32});
}

/// Weights and a bias under which a sum of `depth` products is no larger than its terms.
/// Per-channel scales, if `channel_dim` allows them, lie along it.
std::vector<uint32_t> WeightedInputs(Draft& d, uint32_t x, const Shape& shape, int64_t channels,
                                     int channel_dim) {
  const Operand data = d.at(x);
  const int64_t depth = shape.elements() / channels;
  const float bound = 1 / std::sqrt(static_cast<float>(depth));
  Operand weights = Shaped(data, shape);
  if (!IsQuantized(data)) {
    return {x, d.RandomWeights(weights, {-bound, bound}),
            d.RandomWeights(Shaped(data, {channels}))};
  }
  weights.quantization.scale = bound / 128;
  Operand bias{kTensorInt32, {channels}, {data.quantization.scale * weights.quantization.scale}};
  if (channel_dim >= 0 && (d.Unusual() || (d.wide() && d.Unusual()))) {
    weights = {
        kTensorQuant8SymmPerChannel, shape, {.channel_dim = static_cast<uint32_t>(channel_dim)}};
    for (int64_t i = 0; i < channels; ++i) {
      weights.quantization.channel_scales.push_back(d.Real(0.5F, 1) * bound / 128);
    }
    bias.quantization = {};
  }
  return {x, d.RandomConstant(weights), d.RandomConstant(bias, {-1000, 1000})};
}

/// Padding, explicit or implicit, then strides. Explicit padding is less than a window of `size`.
void AppendWindow(Draft& d, int32_t size, std::vector<uint32_t>& inputs) {
  if (d.Unusual()) {
    for (int side = 0; side < 4; ++side) inputs.push_back(d.Int32(d.Int(0, size - 1)));
  } else {
    inputs.push_back(d.Int32(d.Int(1, 2)));
  }
  inputs.insert(inputs.end(), {d.Int32(d.Int(1, 2)), d.Int32(d.Int(1, 2))});
}

void Convolution(Draft& d, OpType type, uint32_t x) {
  const bool nchw = d.Unusual();
  const int64_t depth = d.at(x).shape[nchw ? 1 : 3];
  const int32_t height = d.Int(1, 3);
  const int32_t width = d.Int(1, 3);
  const bool depthwise = type == kDepthwiseConv2d;
  const int32_t groups = type == kGroupedConv2d && depth % 2 == 0 ? 2 : 1;
  const int32_t multiplier = depthwise ? 1 + d.Unusual() : d.Dim();
  const int64_t channels = multiplier * (depthwise ? depth : groups);
  const Shape filter = depthwise ? Shape{1, height, width, channels}
                                 : Shape{channels, height, width, depth / groups};
  std::vector<uint32_t> inputs = WeightedInputs(d, x, filter, channels, depthwise ? 3 : 0);
  if (type == kTransposeConv2d) {
    for (int side = 0; side < 4; ++side) inputs.push_back(d.Int32(d.Unusual()));
    inputs.insert(inputs.end(), {d.Int32(d.Int(1, 2)), d.Int32(d.Int(1, 2))});
  } else {
    AppendWindow(d, std::min(height, width), inputs);
  }
  if (depthwise || type == kGroupedConv2d)
    inputs.push_back(d.Int32(depthwise ? multiplier : groups));
  inputs.push_back(d.FusedActivation());
  const bool always_has_layout = type == kGroupedConv2d || type == kTransposeConv2d;
  const bool dilated = !always_has_layout && d.Unusual();
  if (nchw || always_has_layout || dilated) inputs.push_back(d.Bool(nchw));
  if (dilated) inputs.insert(inputs.end(), {d.Int32(d.Int(1, 2)), d.Int32(d.Int(1, 2))});
  d.Emit(type, inputs, Rescaled(d.at(x), 1.3F));
}

void Pooling(Draft& d, OpType type, uint32_t x) {
  const int32_t width = d.Int(1, 3);
  const int32_t height = d.Int(1, 3);
  std::vector<uint32_t> inputs{x};
  AppendWindow(d, std::min(width, height), inputs);
  inputs.insert(inputs.end(), {d.Int32(width), d.Int32(height), d.FusedActivation()});
  if (d.Unusual()) inputs.push_back(d.Bool(true));
  d.Emit(type, inputs, d.at(x));
}

void Resize(Draft& d, OpType type, uint32_t x) {
  std::vector<uint32_t> inputs{x, d.Int32(d.Dim()), d.Int32(d.Dim())};
  if (type == kResizeNearestNeighbor || d.Unusual()) {
    inputs.push_back(d.Bool(d.Unusual()));
    const int32_t corners = d.Unusual() ? d.Int(1, 2) : 0;
    if (corners != 0) inputs.insert(inputs.end(), {d.Bool(corners == 1), d.Bool(corners == 2)});
  }
  d.Emit(type, inputs, d.at(x));
}

void FullyConnected(Draft& d, OpType type, uint32_t x) {
  const int64_t units = d.Dim();
  std::vector<uint32_t> inputs = WeightedInputs(d, x, {units, d.at(x).shape.back()}, units, -1);
  inputs.push_back(d.FusedActivation());
  d.Emit(type, inputs, Rescaled(d.at(x), 1.3F));
}

void BatchMatMul(Draft& d, OpType type, uint32_t x) {
  const bool adjoint_x = d.Unusual();
  const bool adjoint_y = d.Unusual();
  Shape shape = d.at(x).shape;
  const size_t last = shape.rank() - 1;
  const int64_t depth = shape[adjoint_x ? last - 1 : last];
  shape[adjoint_y ? last : last - 1] = depth;
  shape[adjoint_y ? last - 1 : last] = d.Dim();
  d.Emit(type,
         {x, d.RandomWeights(Shaped(d.at(x), shape), {-0.5F, 0.5F}), d.Bool(adjoint_x),
          d.Bool(adjoint_y)},
         Rescaled(d.at(x), d.wide() ? 4 + std::sqrt(static_cast<float>(depth)) : 4));
}

void Rnn(Draft& d, OpType type, uint32_t x) {
  const Operand data = d.at(x);
  const int64_t units = d.Dim();
  const Domain small{-0.5F, 0.5F};
  d.Emit(
      type,
      {x, d.RandomWeights(Shaped(data, {units, data.shape[1]}), small),
       d.RandomWeights(Shaped(data, {units, units}), small), d.RandomWeights(Shaped(data, {units})),
       d.RandomInput(Shaped(data, {data.shape[0], units})), d.FusedActivation()},
      data, 2);
}

constexpr Recipe kArithmeticRecipes[] = {
    {kAbs, Unary, kExact},
    {kNeg, Unary, kExact},
    {kLogicalNot, Unary, kExact},
    {kRelu, Unary, kExact},
    {kRelu1, Unary, kLinear},
    {kRelu6, Unary, kLinear},
    {kHardSwish, Unary, kSmooth},
    {kSin, Unary, kSensitive},
    {kExp, Unary, kSensitive},
    {kFloor, Unary, kSensitive},
    {kLog, RealOnly, kSensitive, 1, 4, kPositive},
    {kSqrt, RealOnly, kSensitive, 1, 4, kPositive},
    {kRsqrt, RealOnly, kSensitive, 1, 4, kPositive},
    {kElu, Elu, kSmooth},
    {kLogistic, Squashing, kSmooth},
    {kTanh, Squashing, kSmooth},
    {kCast, Convert, kSensitive, 1, 4, kPositive},
    {kQuantize, Convert, kSensitive},
    {kDequantize, Convert, kSensitive},
    {kAdd, Binary, kLinear},
    {kSub, Binary, kLinear},
    {kMul, Binary, kSmooth},
    {kDiv, Binary, kSmooth},
    {kPrelu, Binary, kSmooth},
    {kPow, Binary, kSensitive, 1, 4, kPositive},
    {kMaximum, Binary, kExact},
    {kMinimum, Binary, kExact},
    {kLogicalAnd, Compare, kExact},
    {kLogicalOr, Compare, kExact},
    {kEqual, Compare, kSensitive},
    {kNotEqual, Compare, kSensitive},
    {kLess, Compare, kSensitive},
    {kLessEqual, Compare, kSensitive},
    {kGreater, Compare, kSensitive},
    {kGreaterEqual, Compare, kSensitive},
    {kSoftmax, Softmax, kSmooth},
    {kLogSoftmax, Softmax, kSmooth},
    {kL2Normalization, L2Normalization, kSensitive},
    {kLocalResponseNormalization, LocalResponseNormalization, kSmooth},
    {kInstanceNormalization, InstanceNormalization, kSensitive, 4, 4},
    {kMean, Reduce, kLinear},
    {kReduceSum, Reduce, kSensitive},
    {kReduceProd, Reduce, kSensitive},
    {kReduceMax, Reduce, kExact},
    {kReduceMin, Reduce, kExact},
    {kReduceAll, Reduce, kExact},
    {kReduceAny, Reduce, kExact},
    {kArgmax, ArgExtreme, kSensitive},
    {kArgmin, ArgExtreme, kSensitive},
    {kConv2d, Convolution, kLinear, 4, 4},
    {kDepthwiseConv2d, Convolution, kLinear, 4, 4},
    {kGroupedConv2d, Convolution, kLinear, 4, 4},
    {kTransposeConv2d, Convolution, kLinear, 4, 4},
    {kAveragePool2d, Pooling, kLinear, 4, 4},
    {kL2Pool2d, Pooling, kLinear, 4, 4},
    {kMaxPool2d, Pooling, kLinear, 4, 4},
    {kResizeBilinear, Resize, kLinear, 4, 4},
    {kResizeNearestNeighbor, Resize, kExact, 4, 4},
    {kFullyConnected, FullyConnected, kLinear, 2, 4},
    {kBatchMatmul, BatchMatMul, kSmooth, 2, 4},
    {kRnn, Rnn, kSmooth, 2, 2},
};

}  // namespace

std::span<const Recipe> ArithmeticRecipes() { return kArithmeticRecipes; }

}  // namespace nnd
