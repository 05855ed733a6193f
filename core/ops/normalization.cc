#include "core/ops/normalization.h"

#include <algorithm>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"
#include "core/ops/window.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr double kStepsPerElement = 4;

/// Level 1 has rank 4 and the last axis only.
LevelNeeded LevelOfLanes(const OpContext& op, size_t axis_index) {
  const Shape& shape = op.input(0).shape;
  LevelNeeded needed;
  needed.RaiseIf(shape.has_rank() && shape.rank() < 4, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, axis_index, -1, FeatureLevel::k3);
  needed.ExtendIf(shape.rank() > 4);
  return needed;
}

Result<FeatureLevel> ValidateL2(const OpContext& op) {
  NND_TRY(op.ExpectCounts({1, 2}, 1));
  NND_TRY(op.ExpectInputs({kFloatTensors | kQuant8Tensors, kInt32}));
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  NND_TRY(op.ExpectOutput(0, op.input(0).type()));
  LevelNeeded needed = LevelOfLanes(op, 1);
  if (const Tensor& output = op.output(0); kQuant8Tensors.contains(output.type())) {
    needed.RaiseIf(true, FeatureLevel::k3);
    needed.ExtendIf(output.scale() != 1.0F / 128 ||
                    output.zero_point() != (output.type() == kTensorQuant8Asymm ? 128 : 0));
  }
  return needed.level();
}

Result<FeatureLevel> ValidateLocalResponse(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5, 6}, 1));
  const OperandType real = RealScalarFor(op.input(0).type());
  NND_TRY(op.ExpectInputs({kAnyFloatTensors, kInt32, real, real, real, kInt32}));
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  NND_TRY(op.ExpectOutputLikeInput());
  return LevelOfLanes(op, 5).level();
}

Result<FeatureLevel> ValidateInstance(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5}, 1));
  const OperandType real = RealScalarFor(op.input(0).type());
  NND_TRY(op.ExpectInputs({kFloatTensors, real, real, real, kBool}));
  NND_TRY(op.ExpectRank(0, 4));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::k3;
}

Result<FeatureLevel> ValidateLayer(const OpContext& op) {
  const size_t tensors = op.type() == OpType::kLayerNorm ? 3 : 2;
  NND_TRY(op.ExpectCounts({tensors + 2}, 1));
  NND_TRY(ExpectInputRange(op, 0, tensors - 1, kAnyFloatTensors));
  NND_TRY(op.ExpectInputs({kInt32, kFloat32}, tensors));
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::kExtended;
}

Result<StandardizeParams> ParseInstance(const OpContext& op) {
  NND_ASSIGN(const ImageDims image, ParseImage(op, 0, 4));
  const int64_t pixels = image.height * image.width;
  StandardizeParams params{.lanes = image.nchw ? Lanes{image.batches * image.channels, pixels, 1}
                                               : Lanes{image.batches, pixels, image.channels}};
  NND_ASSIGN(params.gamma, op.Float(1));
  NND_ASSIGN(params.beta, op.Float(2));
  NND_ASSIGN(params.epsilon, op.Float(3));
  return params;
}

Result<StandardizeParams> ParseLayer(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0}));
  const Shape& shape = op.input(0).shape;
  const size_t axis_index = op.inputs().size() - 2;
  NND_ASSIGN(const size_t axis, op.Axis(axis_index, shape.rank()));
  StandardizeParams params{.lanes = {shape.elements(0, axis), shape.elements(axis, shape.rank())},
                           .centered = op.type() == OpType::kLayerNorm,
                           .has_scale = op.has_input(1)};
  params.has_bias = params.centered && op.has_input(2);
  NND_ASSIGN(params.epsilon, op.Float(axis_index + 1));
  for (size_t index = 1; index < axis_index; ++index) {
    if (op.has_input(index) && op.input(index).elements() != params.lanes.size) {
      return BadData("input {} has shape {}, expected {} elements", index,
                     ToString(op.input(index).shape), params.lanes.size);
    }
  }
  return params;
}

Result<Lanes> ParseL2(const OpContext& op) { return ParseLanes(op, 1); }

template <auto kParse>
Status InferNormalization(const OpContext& op) {
  NND_TRY(kParse(op).status());
  return op.SetOutputShape(0, op.input(0).shape);
}

double CostNormalization(const OpContext& op) {
  double steps = kStepsPerElement;
  if (op.type() == OpType::kLocalResponseNormalization) {
    const Result<LocalResponseParams> params = ParseLocalResponse(op);
    if (params.ok()) steps += static_cast<double>(std::min(2 * params->radius, params->lanes.size));
  }
  return steps * static_cast<double>(op.input(0).elements());
}

constexpr OpSpec Norm(OpType type, std::string_view name, FeatureLevel level, TypeSet types,
                      decltype(OpSpec::validate) validate, decltype(OpSpec::infer_shapes) infer) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = types,
          .validate = validate,
          .infer_shapes = infer,
          .cost = CostNormalization,
          .accepts_omitted = level == FeatureLevel::kExtended,
          .accepts_zero_sized = true};
}

constexpr OpSpec kNormalizationOps[] = {
    Norm(OpType::kL2Normalization, "L2_NORMALIZATION", FeatureLevel::k1,
         kFloatTensors | kQuant8Tensors, ValidateL2, InferNormalization<ParseL2>),
    Norm(OpType::kLocalResponseNormalization, "LOCAL_RESPONSE_NORMALIZATION", FeatureLevel::k1,
         kAnyFloatTensors, ValidateLocalResponse, InferNormalization<ParseLocalResponse>),
    Norm(OpType::kInstanceNormalization, "INSTANCE_NORMALIZATION", FeatureLevel::k3, kFloatTensors,
         ValidateInstance, InferNormalization<ParseInstance>),
    Norm(OpType::kLayerNorm, "LAYER_NORM", FeatureLevel::kExtended, kAnyFloatTensors, ValidateLayer,
         InferNormalization<ParseLayer>),
    Norm(OpType::kRmsNorm, "RMS_NORM", FeatureLevel::kExtended, kAnyFloatTensors, ValidateLayer,
         InferNormalization<ParseLayer>),
};

}  // namespace

Result<StandardizeParams> ParseStandardize(const OpContext& op) {
  return op.type() == OpType::kInstanceNormalization ? ParseInstance(op) : ParseLayer(op);
}

Result<LocalResponseParams> ParseLocalResponse(const OpContext& op) {
  LocalResponseParams params;
  NND_ASSIGN(params.lanes, ParseLanes(op, 5));
  NND_ASSIGN(params.radius, op.IntInRange(1, 0, kMaxDim));
  NND_ASSIGN(params.bias, op.Float(2));
  NND_ASSIGN(params.alpha, op.Float(3));
  NND_ASSIGN(params.beta, op.Float(4));
  return params;
}

std::span<const OpSpec> NormalizationOps() { return kNormalizationOps; }

}  // namespace nnd
