// Operators that scale by statistics, stored or measured.
#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

float Epsilon(const Node& n) { return n.Float("epsilon", 1e-5F); }

/// To mean 0 and variance 1, over the axes from `axis` on.
Value Standardize(Value x, int64_t axis, float epsilon) {
  Emitter& g = x.emitter();
  const Value none = Omitted(g, x.type());
  return Emit(kLayerNorm, {x, none, none, IntParameter(g, axis), FloatParameter(g, epsilon)},
              x.Like());
}

Value ScaleChannels(Value x, Value scale, Value bias) {
  const auto along = [&](Value values) { return AlongChannels(Cast(values, x.type()), x); };
  return x * along(scale) + along(bias);
}

Status LowerBatchNormalization(Node& n) {
  if (n.Flag("training_mode") || !n.Flag("is_test", n.opset() >= 7))
    return Unsupported("in training mode");
  if (!n.Flag("spatial", true)) return Unsupported("with statistics for each position");
  const auto input = [&](size_t index) { return Cast(n.In(index), n.In(0).type()); };
  const Value scale = input(1) / Unary(kSqrt, input(4) + Epsilon(n));
  return n.Return(ScaleChannels(n.In(0), scale, input(2) - input(3) * scale));
}

Status LowerInstanceNormalization(Node& n) {
  return n.Return(ScaleChannels(Standardize(n.In(0), 2, Epsilon(n)), n.In(1), n.In(2)));
}

Status LowerGroupNormalization(Node& n) {
  const Value x = n.In(0);
  const Value shape = Concat({Dim(x, 0), Int64s(n.g(), {n.RequiredInt("num_groups"), -1})});
  const Value groups = Standardize(Reshape(x, shape), 2, Epsilon(n));
  // Until opset 21, the scale and bias are those of a group.
  if (n.opset() < 21) return n.Return(Reshape(ScaleChannels(groups, n.In(1), n.In(2)), ShapeOf(x)));
  return n.Return(ScaleChannels(Reshape(groups, ShapeOf(x)), n.In(1), n.In(2)));
}

/// LAYER_NORM or RMS_NORM. A scale or bias that needs broadcasting is applied afterwards.
Value Normalize(OpType type, Value x, Value scale, Value bias, int64_t axis, float epsilon) {
  Emitter& g = x.emitter();
  const auto fits = [&](Value parameter) {
    if (parameter.omitted()) return true;
    const int64_t count = axis < 0 ? -axis : x.rank() - axis;
    bool same = parameter.rank() == count && parameter.type() == x.type();
    for (int64_t back = -1; same && back >= -count; --back) {
      same = parameter.dim(back) == x.dim(back) || (parameter.dim(back) > 1 && x.dim(back) < 0);
    }
    return same;
  };
  const bool fused = fits(scale) && fits(bias);
  const Value none = Omitted(g, x.type());
  std::vector<Value> inputs{x, fused ? scale : none};
  if (type == kLayerNorm) inputs.push_back(fused ? bias : none);
  inputs.insert(inputs.end(), {IntParameter(g, axis), FloatParameter(g, epsilon)});
  const Value result = Emit(type, inputs, x.Like());
  if (fused) return result;
  const Value scaled = Cast(result, scale.type()) * scale;
  return bias.omitted() ? scaled : scaled + bias;
}

Status LowerLayerNormalization(Node& n) {
  const Value x = n.In(0);
  const int64_t axis = n.Int("axis", -1);
  const Value y = Normalize(n.type(), x, n.In(1), n.Optional(2, x.type()), axis, Epsilon(n));
  if (n.output_count() == 1 || n.type() == kRmsNorm) return n.Return(y);
  const Value axes = Slice(AllAxes(x), 0, axis, kMaxDim);
  const Value mean = Reduce(kMean, x, axes, true);
  const Value centered = x - mean;
  const Value variance = Reduce(kMean, centered * centered, axes, true);
  const OperandType stashed = n.Type("stash_type", kTensorFloat32);
  return n.ReturnAll({y, Cast(mean, stashed), Cast(Unary(kRsqrt, variance + Epsilon(n)), stashed)});
}

Status LowerSkipLayerNormalization(Node& n) {
  const size_t added = n.type() == kLayerNorm ? 4 : 3;
  const Value sum = (n.Has(added) ? n.In(0) + n.In(added) : n.In(0)) + n.In(1);
  const Value bias =
      n.type() == kLayerNorm ? n.Optional(3, sum.type()) : Omitted(n.g(), sum.type());
  const Value y = Normalize(n.type(), sum, n.In(2), bias, -1, n.Float("epsilon", 1e-12F));
  const Value mean = Reduce(kMean, sum, {-1}, true);
  const Value centered = n.type() == kLayerNorm ? sum - mean : sum;
  const Value variance = Reduce(kMean, centered * centered, {-1}, true);
  return n.ReturnAll({y, n.type() == kLayerNorm ? mean : mean * 0,
                      Unary(kRsqrt, variance + n.Float("epsilon", 1e-12F)), sum});
}

Status LowerMeanVarianceNormalization(Node& n) {
  if (n.opset() < 9) return Unsupported("before opset 9");
  const Value x = n.In(0);
  const std::vector<int64_t> axes = n.Ints("axes", {0, 2, 3});
  const Value centered = x - Reduce(kMean, x, axes, true);
  const Value deviation = Unary(kSqrt, Reduce(kMean, centered * centered, axes, true));
  return n.Return(centered / (deviation + n.Float("epsilon", 1e-9F)));
}

Status LowerLpNormalization(Node& n) {
  const Value x = n.In(0);
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) return BadData("p is {}, expected 1 or 2", p);
  const Value sum = Reduce(kReduceSum, p == 1 ? Unary(kAbs, x) : x * x, {n.Int("axis", -1)}, true);
  const Value norm = p == 1 ? sum : Unary(kSqrt, sum);
  return n.Return(x / Select(Binary(kEqual, norm, 0), NumberLike(x, 1), norm));
}

Status LowerLrn(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0);
  const int64_t size = n.RequiredInt("size");
  if (size % 2 != 1) return Unsupported("of an even size");
  const auto real = [&](float value) { return FloatParameter(g, value, x.type()); };
  return n.Return(Emit(kLocalResponseNormalization,
                       {x, IntParameter(g, size / 2), real(n.Float("bias", 1)),
                        real(n.Float("alpha", 1e-4F) / static_cast<float>(size)),
                        real(n.Float("beta", 0.75F)), IntParameter(g, 1)},
                       x.Like()));
}

constexpr std::string_view kLayer = "axis epsilon stash_type";

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", LowerBatchNormalization,
     "epsilon momentum spatial is_test training_mode"},
    {"GroupNormalization", LowerGroupNormalization, "epsilon num_groups stash_type"},
    {"InstanceNormalization", LowerInstanceNormalization, "epsilon"},
    {"LayerNormalization", LowerLayerNormalization, kLayer, kLayerNorm},
    {"LpNormalization", LowerLpNormalization, "axis p"},
    {"LRN", LowerLrn, "alpha beta bias size"},
    {"MeanVarianceNormalization", LowerMeanVarianceNormalization, "axes epsilon"},
    {"RMSNormalization", LowerLayerNormalization, kLayer, kRmsNorm},
    {"SimplifiedLayerNormalization", LowerLayerNormalization, kLayer, kRmsNorm},
    {"com.microsoft.SkipLayerNormalization", LowerSkipLayerNormalization, "epsilon", kLayerNorm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", LowerSkipLayerNormalization, "epsilon",
     kRmsNorm},
};

}  // namespace

std::span<const Operator> NormalizationOperators() { return kNormalizationOperators; }

}  // namespace nnd::onnx
