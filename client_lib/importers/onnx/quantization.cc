#include "client_lib/importers/onnx/quantization.h"

#include <algorithm>
#include <cmath>

#include "core/ops/op_context.h"

namespace nnd::onnx {
namespace {

using MaybeValue = std::optional<Value>;

/// How many operations to look back through.
constexpr int kMaxReach = 6;

/// Constant scales and zero points that an operand can carry, as many of each.
struct StaticScaling {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;

  static std::optional<StaticScaling> Of(const Scaling& scaling, OperandType type) {
    const auto scales = scaling.scale.floats();
    if (!scales || scales->empty() || scaling.block_size != 0) return {};
    const auto usable = [](float scale) { return std::isnormal(scale) && scale > 0; };
    if (!std::all_of(scales->begin(), scales->end(), usable)) return {};
    if (scaling.zero_point.omitted()) return {{*scales, std::vector<int64_t>(scales->size())}};
    const auto zero_points = scaling.zero_point.ints();
    if (!zero_points || zero_points->size() != scales->size()) return {};
    if (scaling.zero_point.type() != type) return {};
    return {{*scales, *zero_points}};
  }

  bool symmetric() const {
    return std::all_of(zero_points.begin(), zero_points.end(), [](int64_t z) { return z == 0; });
  }
};

Value PerChannel(Value weights, std::vector<float> scales, int64_t axis) {
  Operand operand = weights.operand();
  operand.type = kTensorQuant8SymmPerChannel;
  operand.quantization = {.channel_scales = std::move(scales),
                          .channel_dim = static_cast<uint32_t>(axis)};
  return weights.emitter().Add(std::move(operand));
}

/// `x` as an operand that DEQUANTIZE can read.
MaybeValue Labelled(Value x, const StaticScaling& known, int64_t axis) {
  if (!kQuant8Tensors.contains(x.type())) return {};
  if (known.scales.size() == 1) return Reinterpret(x, known.scales[0], known.zero_points[0]);
  if (!x.constant() || x.type() != kTensorQuant8AsymmSigned || !known.symmetric() ||
      x.dim(axis) != std::ssize(known.scales)) {
    return {};
  }
  return PerChannel(x, known.scales, axis < 0 ? axis + x.rank() : axis);
}

/// The real values of a constant int32 bias.
MaybeValue RealBias(Value x, const StaticScaling& known) {
  auto values = x.floats();
  const size_t count = known.scales.size();
  if (x.type() != kTensorInt32 || x.rank() != 1 || !values || !known.symmetric() ||
      (count != 1 && count != values->size())) {
    return {};
  }
  for (size_t i = 0; i < values->size(); ++i) (*values)[i] *= known.scales[i % count];
  return Float32s(x.emitter(), *values);
}

/// Whether quantizing before an operation gives the same as quantizing after it.
bool CommutesWithQuantizing(OpType type) {
  constexpr OpType kTypes[] = {
      kReshape,   kReshapeInherit, kExpandDims, kSqueeze, kTranspose,    kStridedSlice,
      kMaxPool2d, kRelu,           kRelu6,      kPad,     kDepthToSpace, kResizeNearestNeighbor};
  return std::find(std::begin(kTypes), std::end(kTypes), type) != std::end(kTypes);
}

/// The quantized tensor whose real values `x` holds.
MaybeValue Source(Value x, int reach = kMaxReach) {
  const auto type = x.emitter().Writer(x);
  if (!type || reach == 0) return {};
  std::vector<Value> inputs = *x.emitter().WrittenBy(x, *type);
  if (type == kDequantize) return inputs[0];
  // 6 may lie between two steps.
  if (!CommutesWithQuantizing(*type) || type == kRelu6) return {};
  const MaybeValue source = Source(inputs[0], reach - 1);
  if (!source || source->type() == kTensorQuant8SymmPerChannel) return {};
  inputs[0] = *source;
  return Emit(*type, inputs, source->Like(x.shape()));
}

/// Redoes float operations on the integers that their inputs come from.
class Fuser {
 public:
  explicit Fuser(const Declaration& target) : target_(target) {}

  /// `x` in the target's quantization, if that needs no float tensor.
  MaybeValue Fuse(Value x, int reach = kMaxReach) const {
    const auto type = x.emitter().Writer(x);
    if (!type || reach == 0) return {};
    std::vector<Value> inputs = *x.emitter().WrittenBy(x, *type);
    if (type == kDequantize) return Matches(inputs[0]) ? inputs[0] : MaybeValue();
    if (CommutesWithQuantizing(*type)) {
      const MaybeValue input = Fuse(inputs[0], reach - 1);
      if (!input || (type == kRelu && target_.zero_point == Lowest())) return input;
      inputs[0] = *input;
    } else if (!Substitute(*type, inputs)) {
      return {};
    }
    Declaration output = target_;
    output.shape = x.shape();
    return Emit(*type, inputs, output);
  }

  /// Whether `x` is a convolution of integers. Fuse leaves one in floats if its bias does not fit.
  bool IsGroup(Value x) const {
    const auto type = x.emitter().Writer(x);
    if (type != kConv2d && type != kDepthwiseConv2d && type != kGroupedConv2d) return false;
    std::vector<Value> inputs = *x.emitter().WrittenBy(x, *type);
    return SubstituteData(inputs, 1) && Source(inputs[1]);
  }

 private:
  int32_t Lowest() const { return target_.type == kTensorQuant8Asymm ? 0 : INT8_MIN; }

  bool Matches(Value x) const {
    const Declaration found = x.Like();
    return found.type == target_.type && found.scale == target_.scale &&
           found.zero_point == target_.zero_point;
  }

  bool Substitute(OpType type, std::vector<Value>& inputs) const {
    switch (type) {
      case kConv2d:
      case kGroupedConv2d:
      case kTransposeConv2d:
      case kFullyConnected:
      case kDepthwiseConv2d: return SubstituteData(inputs, 1) && SubstituteWeights(type, inputs);
      case kAdd:
      case kSub:
      case kMul:
      case kBatchMatmul:
      case kMatMul:
      case kPrelu: return SubstituteData(inputs, 2);
      case kConcatenation: return SubstituteData(inputs, inputs.size() - 1);
      case kAveragePool2d:
      case kMean:
      case kLogistic:
      case kTanh:
      case kHardSwish:
      case kSoftmax: return SubstituteData(inputs, 1);
      default: return false;
    }
  }

  bool SubstituteData(std::vector<Value>& inputs, size_t count) const {
    for (size_t index = 0; index < count; ++index) {
      const MaybeValue source = Source(inputs[index]);
      if (!source || source->type() != target_.type) return false;
      inputs[index] = *source;
    }
    return true;
  }

  bool SubstituteWeights(OpType type, std::vector<Value>& inputs) const {
    const int64_t axis = type == kDepthwiseConv2d ? 3 : 0;
    MaybeValue weights = Source(inputs[1]);
    const auto real_bias = inputs[2].floats();
    if (!weights || !real_bias || weights->dim(axis) != std::ssize(*real_bias)) return false;
    const Quantization& own = weights->operand().quantization;
    const bool per_channel = !own.channel_scales.empty();
    if (per_channel && own.channel_dim != axis) return false;
    const std::vector<float> scales =
        per_channel ? own.channel_scales : std::vector<float>(real_bias->size(), own.scale);
    // NNAPI lets weights differ from the data in sign only if they are per channel.
    if (weights->type() == kTensorQuant8AsymmSigned && target_.type != weights->type() &&
        weights->constant() && own.zero_point == 0 && type != kFullyConnected) {
      weights = PerChannel(*weights, scales, axis);
    }
    const float data_scale = inputs[0].Like().scale;
    std::vector<int32_t> bias;
    for (size_t i = 0; i < scales.size(); ++i) {
      const double steps = std::round(double{(*real_bias)[i]} / (data_scale * scales[i]));
      // Half the range is left to the sum that it joins.
      if (!(std::abs(steps) < 0x1p30)) return false;
      bias.push_back(static_cast<int32_t>(steps));
    }
    Declaration declaration(kTensorInt32, Shape{std::ssize(bias)});
    declaration.scale = data_scale * weights->Like().scale;
    inputs[1] = *weights;
    inputs[2] = weights->emitter().Constant(declaration, Bytes::Of(bias));
    return std::isfinite(declaration.scale);
  }

  Declaration target_;
};

Value EmitLinear(OpType type, Value x, const Scaling& scaling, OperandType integers,
                 const Declaration& output) {
  Emitter& g = x.emitter();
  return Emit(type,
              {x, Cast(scaling.scale, kTensorFloat32),
               scaling.zero_point.omitted() ? Omitted(g, integers) : scaling.zero_point,
               IntParameter(g, scaling.axis), IntParameter(g, scaling.block_size)},
              output);
}

}  // namespace

Value Dequantize(Value x, const Scaling& scaling) {
  const Declaration output(kTensorFloat32, x.shape());
  if (const auto known = StaticScaling::Of(scaling, x.type())) {
    if (const MaybeValue bias = RealBias(x, *known)) return *bias;
    if (const MaybeValue labelled = Labelled(x, *known, scaling.axis)) {
      return Emit(kDequantize, {*labelled}, output);
    }
  }
  return EmitLinear(kDequantizeLinear, x, scaling, x.type(), output);
}

Value Quantize(Value x, const Scaling& scaling, OperandType type) {
  x = Cast(x, kTensorFloat32);
  Declaration output(type, x.shape());
  const auto known = StaticScaling::Of(scaling, type);
  if (known && known->scales.size() == 1 && kQuant8Tensors.contains(type)) {
    output.scale = known->scales[0];
    output.zero_point = static_cast<int32_t>(known->zero_points[0]);
    const Fuser fuser(output);
    if (const MaybeValue fused = fuser.Fuse(x)) return *fused;
    // NNAPI's QUANTIZE takes halves away from zero, and ONNX to even. Only a group may differ so,
    // as it would if it were fused, for the sake of drivers that have nothing else.
    if (fuser.IsGroup(x)) return Emit(kQuantize, {x}, output);
  }
  return EmitLinear(kQuantizeLinear, x, scaling, type, output);
}

}  // namespace nnd::onnx
