#include "core/ops/detection.h"

#include "core/ops/boxes.h"
#include "core/ops/op_table.h"
#include "core/ops/real_parameters.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kScoreTypes = kFloatTensors | kQuant8Tensors;
constexpr TypeSet kCoordinateTypes = kFloatTensors | kTensorQuant16Asymm;

/// A limit below `least` stands for none.
Result<int64_t> ParseLimit(const OpContext& op, size_t index, int64_t least) {
  NND_ASSIGN(const int64_t limit, op.Int(index));
  return limit < least ? NmsParams::kUnlimited : limit;
}

/// Checks the outputs of scores, of boxes, and of indices for the rest.
Status ExpectChosenBoxes(const OpContext& op) {
  NND_TRY(op.ExpectOutputLikeInput());
  NND_TRY(op.ExpectOutput(1, CoordinateTypeFor(op.input(0).type())));
  for (size_t index = 2; index < op.outputs().size(); ++index) {
    NND_TRY(op.ExpectOutput(index, kTensorInt32));
  }
  return {};
}

Result<FeatureLevel> ValidateTransform(const OpContext& op) {
  NND_TRY(op.ExpectCounts({4}, 1));
  const OperandType type = op.input(0).type();
  NND_TRY(op.ExpectInputs({kCoordinateTypes, kFloatTensors.contains(type) ? type : kQuant8Tensors,
                           kTensorInt32, type}));
  NND_TRY(op.ExpectOutput(0, type));
  NND_TRY(ExpectRanks(op, {2, 2, 1, 2}));
  return LevelOfCoordinates(op);
}

Status InferTransform(const OpContext& op) {
  NND_TRY(ExpectRanks(op, {2, 2}));
  const Shape& deltas = op.input(1).shape;
  if (deltas[1] % 4 != 0) {
    return BadData("input 1 has shape {}, expected 4 columns for each class", ToString(deltas));
  }
  NND_TRY(op.ExpectShape(0, {deltas[0], 4}));
  NND_TRY(op.ExpectShape(2, {deltas[0]}));
  NND_TRY(op.ExpectShape(3, {kUnknownDim, 2}));
  return op.SetOutputShape(0, deltas);
}

Result<FeatureLevel> ValidateBoxLimit(const OpContext& op) {
  NND_TRY(op.ExpectCounts({9}, 4));
  const OperandType type = op.input(0).type();
  const OperandType real = RealScalarFor(type);
  NND_TRY(op.ExpectInputs({kScoreTypes, CoordinateTypeFor(type), kTensorInt32, real, kInt32, kInt32,
                           real, real, real}));
  NND_TRY(ExpectChosenBoxes(op));
  NND_TRY(ExpectRanks(op, {2, 2, 1}));
  return LevelOfCoordinates(op);
}

Result<FeatureLevel> ValidateProposals(const OpContext& op) {
  NND_TRY(op.ExpectCounts({11}, 3));
  const OperandType type = op.input(0).type();
  const OperandType real = RealScalarFor(type);
  NND_TRY(
      op.ExpectInputs({kScoreTypes, type, kFloatTensors.contains(type) ? type : kTensorQuant16Symm,
                       CoordinateTypeFor(type), real, real, kInt32, kInt32, real, real, kBool}));
  NND_TRY(ExpectChosenBoxes(op));
  NND_TRY(ExpectRanks(op, {4, 4, 2, 2}));
  return LevelOfCoordinates(op);
}

Result<FeatureLevel> ValidatePostprocessing(const OpContext& op) {
  NND_TRY(op.ExpectCounts({14, 15}, 4));
  const OperandType type = op.input(0).type();
  const OperandType real = RealScalarFor(type);
  NND_TRY(op.ExpectInputs({kFloatTensors, type, type, real, real, real, real, kBool, kInt32, kInt32,
                           kInt32, real, real, kBool, kBool}));
  NND_TRY(ExpectChosenBoxes(op));
  NND_TRY(ExpectRanks(op, {3, 3, 2}));
  return op.inputs().size() == 15 ? FeatureLevel::k10 : FeatureLevel::k3;
}

Status InferPostprocessing(const OpContext& op) {
  NND_ASSIGN(const PostprocessingParams params, ParsePostprocessing(op));
  const int64_t batches = op.input(0).shape[0];
  const int64_t detections = params.max_boxes * params.classes_per_box;
  NND_TRY(op.SetOutputShape(0, Shape{batches, detections}));
  NND_TRY(op.SetOutputShape(1, Shape{batches, detections, 4}));
  NND_TRY(op.SetOutputShape(2, Shape{batches, detections}));
  return op.SetOutputShape(3, Shape{batches});
}

constexpr OpSpec kDetectionOps[] = {
    {.type = OpType::kAxisAlignedBboxTransform,
     .name = "AXIS_ALIGNED_BBOX_TRANSFORM",
     .level = FeatureLevel::k3,
     .types = kCoordinateTypes,
     .validate = ValidateTransform,
     .infer_shapes = InferTransform,
     .accepts_zero_sized = true},
    {.type = OpType::kBoxWithNmsLimit,
     .name = "BOX_WITH_NMS_LIMIT",
     .level = FeatureLevel::k3,
     .types = kScoreTypes,
     .validate = ValidateBoxLimit,
     .infer_shapes = [](const OpContext& op) { return ParseBoxLimit(op).status(); },
     .accepts_zero_sized = true,
     .shapes_depend_on_data = true},
    {.type = OpType::kGenerateProposals,
     .name = "GENERATE_PROPOSALS",
     .level = FeatureLevel::k3,
     .types = kScoreTypes,
     .validate = ValidateProposals,
     .infer_shapes = [](const OpContext& op) { return ParseProposals(op).status(); },
     .shapes_depend_on_data = true},
    {.type = OpType::kDetectionPostprocessing,
     .name = "DETECTION_POSTPROCESSING",
     .level = FeatureLevel::k3,
     .types = kFloatTensors,
     .validate = ValidatePostprocessing,
     .infer_shapes = InferPostprocessing},
};

}  // namespace

Result<BoxLimitParams> ParseBoxLimit(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 2));
  const Shape& scores = op.input(0).shape;
  NND_TRY(op.ExpectShape(1, {scores[0], 4 * scores[1]}));
  NND_TRY(op.ExpectShape(2, {scores[0]}));
  BoxLimitParams params;
  NND_ASSIGN(params.score_threshold, op.Float(3));
  NND_ASSIGN(params.nms.limit, ParseLimit(op, 4, 0));
  NND_ASSIGN(const int64_t decay, op.IntInRange(5, 0, static_cast<int64_t>(ScoreDecay::kGaussian)));
  params.nms.decay = static_cast<ScoreDecay>(decay);
  if (params.nms.decay == ScoreDecay::kGaussian) {
    NND_ASSIGN(params.nms.sigma, PositiveFloat(op, 7));
  } else {
    NND_ASSIGN(params.nms.iou_threshold, NonNegativeFloat(op, 6));
  }
  NND_ASSIGN(params.nms.decayed_threshold, op.Float(8));
  return params;
}

Result<ProposalParams> ParseProposals(const OpContext& op) {
  ProposalParams params;
  NND_ASSIGN(params.scores, ParseImage(op, 0, 10));
  params.deltas = params.scores;
  params.deltas.channels *= 4;
  NND_TRY(op.ExpectShape(1, params.deltas.shape()));
  NND_TRY(op.ExpectShape(2, {params.scores.channels, 4}));
  NND_TRY(op.ExpectShape(3, {params.scores.batches, 2}));
  NND_ASSIGN(params.y_stride, PositiveFloat(op, 4));
  NND_ASSIGN(params.x_stride, PositiveFloat(op, 5));
  NND_ASSIGN(params.candidate_limit, ParseLimit(op, 6, 1));
  NND_ASSIGN(params.nms.limit, ParseLimit(op, 7, 1));
  NND_ASSIGN(params.nms.iou_threshold, NonNegativeFloat(op, 8));
  NND_ASSIGN(params.min_size, NonNegativeFloat(op, 9));
  return params;
}

Result<PostprocessingParams> ParsePostprocessing(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 3));
  const Shape& scores = op.input(0).shape;
  NND_TRY(op.ExpectShape(1, {scores[0], scores[1], kUnknownDim}));
  NND_TRY(op.ExpectShape(2, {scores[1], 4}));
  if (scores[2] < 2) return BadData("input 0 has no class besides the background");
  if (const Shape& deltas = op.input(1).shape; deltas[2] < 4) {
    return BadData("input 1 has shape {}, expected at least 4 values for a box", ToString(deltas));
  }
  PostprocessingParams params;
  for (size_t at = 0; at < params.delta_scales.size(); ++at) {
    NND_ASSIGN(params.delta_scales[at], PositiveFloat(op, 3 + at));
  }
  NND_ASSIGN(params.per_class, op.Bool(7));
  NND_ASSIGN(params.max_boxes, op.IntInRange(8, 1, kMaxDim));
  if (params.per_class) {
    NND_ASSIGN(params.nms.limit, op.IntInRange(10, 1, kMaxDim));
  } else {
    params.nms.limit = params.max_boxes;
    NND_ASSIGN(params.classes_per_box, op.IntInRange(9, 1, kMaxDim));
  }
  NND_ASSIGN(params.score_threshold, op.Float(11));
  NND_ASSIGN(params.nms.iou_threshold, NonNegativeFloat(op, 12));
  NND_ASSIGN(const bool background_has_label, op.Bool(13));
  params.first_label = background_has_label ? 1 : 0;
  if (op.has_input(14)) {
    NND_ASSIGN(params.ties_as_litert, op.Bool(14));
  }
  return params;
}

std::span<const OpSpec> DetectionOps() { return kDetectionOps; }

}  // namespace nnd
