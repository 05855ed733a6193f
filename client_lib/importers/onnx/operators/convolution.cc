// Conv and its kin. One and two spatial axes become NNAPI's convolutions, in the NCHW layout.
#include <algorithm>

#include "client_lib/importers/onnx/operators/window.h"
#include "client_lib/importers/onnx/scope.h"
#include "client_lib/importers/onnx/weights.h"

namespace nnd::onnx {
namespace {

/// More groups than this are not worth a TRANSPOSE_CONV_2D each.
constexpr int64_t kMaxSplitGroups = 4;

struct Convolution {
  Value x;
  Value weights;
  Value bias;  ///< May be omitted.
  WindowAttributes window;
  int64_t groups = 1;

  static Result<Convolution> Read(const Node& n) {
    const Value x = n.In(0);
    const Value weights = n.In(1);
    NND_ASSIGN(auto window, WindowAttributes::Read(n, ConvolutionRank(n)));
    const int64_t groups = n.Int("group", 1);
    if (groups < 1) return BadData("it has {} groups", groups);
    return Convolution{x, weights, n.Optional(2, x.type()), std::move(window), groups};
  }

  int64_t rank() const { return static_cast<int64_t>(window.axes()) + 2; }

  /// The same over a height of 1.
  Convolution Lifted() const {
    Convolution lifted{Unsqueeze(x, {2}), WithUnitHeight(weights), bias, window, groups};
    lifted.window.AddUnitHeight();
    return lifted;
  }

  /// NNAPI requires one.
  Value BiasFor(int64_t channels) const {
    return bias.omitted() && channels > 0 ? Zeros(x.emitter(), x.type(), channels) : bias;
  }
};

Value EmitGeneral(OpType type, const Convolution& c, List<Value> extra = {}) {
  std::vector<Value> inputs{c.x, c.weights, c.bias};
  c.window.AppendGeneral(inputs);
  inputs.push_back(IntParameter(c.x.emitter(), c.groups));
  inputs.insert(inputs.end(), extra.begin(), extra.end());
  return Emit(type, inputs, c.x.Like(c.rank()));
}

Value Convolve(const Convolution& c) {
  if (!c.window.planar() || c.x.type() != kTensorFloat32) return EmitGeneral(kConvNd, c);
  if (c.window.axes() == 1) return Squeeze(Convolve(c.Lifted()), {2});
  Emitter& g = c.x.emitter();
  const int64_t channels = c.weights.dim(0);
  const bool depthwise = c.groups > 1 && c.weights.dim(1) == 1 && channels > 0;
  std::vector<Value> inputs{
      c.x, depthwise ? Rearrange(c.weights, {1, 2, 3, 0}) : Rearrange(c.weights, {0, 2, 3, 1}),
      c.BiasFor(channels)};
  c.window.AppendPlanar(inputs);
  if (c.groups > 1) inputs.push_back(IntParameter(g, depthwise ? channels / c.groups : c.groups));
  inputs.insert(inputs.end(), {IntParameter(g, 0), BoolParameter(g, true)});
  if (c.window.dilated()) {
    inputs.insert(inputs.end(),
                  {IntParameter(g, c.window.dilations[1]), IntParameter(g, c.window.dilations[0])});
  }
  const OpType type = depthwise ? kDepthwiseConv2d : c.groups > 1 ? kGroupedConv2d : kConv2d;
  return Emit(type, inputs, ImageLike(c.x, 4, channels));
}

Status LowerConv(Node& n) {
  NND_ASSIGN(const Convolution c, Convolution::Read(n));
  return n.Return(Convolve(c));
}

Status LowerConvInteger(Node& n) {
  const auto centered = [&](size_t index, OperandType type) {
    const Value x = Cast(n.In(index), type);
    if (!n.Has(index + 2)) return x;
    const Value zero_point = Reshape(Cast(n.In(index + 2), type), {-1});
    return x - Unsqueeze(zero_point, AxisRange(1, x.rank()));
  };
  const auto sums = [&](OperandType type) {
    return n.Delegate("Conv", {centered(0, type), centered(1, type)});
  };
  // Dynamic quantization casts the sums at once, and float convolutions have fast kernels.
  const Value exact = sums(kTensorInt32);
  n.scope().OfferAsFloat(exact, sums(kTensorFloat32));
  return n.Return(exact);
}

/// With a stride of 1, a transposed convolution is a plain one with the kernel reversed.
std::optional<Value> AsReversedKernel(Convolution c) {
  const Shape& shape = c.weights.shape();
  if (!shape.known() || shape.rank() != 4 || shape[0] % c.groups != 0) return {};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t reach = (shape[axis + 2] - 1) * c.window.dilations[axis];
    c.window.begins[axis] = reach - c.window.begins[axis];
    c.window.ends[axis] = reach - c.window.ends[axis];
    if (c.window.strides[axis] != 1 || c.window.begins[axis] < 0 || c.window.ends[axis] < 0)
      return {};
  }
  const int64_t per_group = shape[0] / c.groups;
  const Value grouped = Reshape(c.weights, {c.groups, per_group, shape[1], shape[2] * shape[3]});
  c.weights = Reshape(Reverse(Transpose(grouped, {0, 2, 1, 3}), 3),
                      {c.groups * shape[1], per_group, shape[2], shape[3]});
  return Convolve(c);
}

/// Requires: the padding is explicit and not negative.
std::optional<Value> PlanarTransposed(const Convolution& c) {
  Emitter& g = c.x.emitter();
  if (c.window.axes() == 1) {
    const auto lifted = PlanarTransposed(c.Lifted());
    return lifted ? Squeeze(*lifted, {2}) : lifted;
  }
  if (c.groups == 1 && !c.window.dilated()) {
    const int64_t channels = c.weights.dim(1);
    std::vector<Value> inputs{c.x, Rearrange(c.weights, {1, 2, 3, 0}), c.BiasFor(channels)};
    c.window.AppendPlanar(inputs);
    inputs.insert(inputs.end(), {IntParameter(g, 0), BoolParameter(g, true)});
    return Emit(kTransposeConv2d, inputs, ImageLike(c.x, 4, channels));
  }
  if (const auto reversed = AsReversedKernel(c)) return reversed;
  if (c.groups > kMaxSplitGroups || c.window.dilated()) return {};
  const auto split = [&](Value whole, int64_t axis) {
    if (whole.omitted()) return std::vector<Value>(c.groups, whole);
    return Split(whole, axis, c.groups, Omitted(g, kTensorInt64));
  };
  std::vector<Value> parts = split(c.x, 1);
  const std::vector<Value> weights = split(c.weights, 0);
  const std::vector<Value> biases = split(c.bias, 0);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = *PlanarTransposed({parts[i], weights[i], biases[i], c.window});
  }
  return Concat(parts, 1);
}

Status LowerConvTranspose(Node& n) {
  Emitter& g = n.g();
  NND_ASSIGN(const Convolution c, Convolution::Read(n));
  const size_t axes = c.window.axes();
  const std::vector<int64_t> extra = n.Ints("output_padding", std::vector<int64_t>(axes));
  std::vector<int64_t> shape = n.Ints("output_shape");
  if (shape.size() == axes + 2) shape.erase(shape.begin(), shape.begin() + 2);
  Convolution trimmed = c;
  bool planar = axes <= 2 && c.x.type() == kTensorFloat32 && extra.size() == axes &&
                shape.empty() && c.window.padding == WindowPadding::kExplicit;
  for (size_t axis = 0; planar && axis < axes; ++axis) {
    trimmed.window.ends[axis] -= extra[axis];
    planar = trimmed.window.ends[axis] >= 0;
  }
  if (const auto result = planar ? PlanarTransposed(trimmed) : std::nullopt)
    return n.Return(*result);
  return n.Return(
      EmitGeneral(kTransposeConvNd, c,
                  {Int32s(g, extra), shape.empty() ? Omitted(g, kTensorInt32) : Int32s(g, shape)}));
}

constexpr std::string_view kWindow = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kConvolutionOperators[] = {
    {"Conv", LowerConv, kWindow},
    {"ConvInteger", LowerConvInteger, kWindow},
    {"ConvTranspose", LowerConvTranspose,
     "auto_pad dilations group kernel_shape pads strides output_padding output_shape"},
};

}  // namespace

std::span<const Operator> ConvolutionOperators() { return kConvolutionOperators; }

}  // namespace nnd::onnx
