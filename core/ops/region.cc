#include "core/ops/region.h"

#include "core/ops/boxes.h"
#include "core/ops/op_table.h"
#include "core/ops/real_parameters.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kRegionTypes = kFloatTensors | kQuant8Tensors;

Result<FeatureLevel> ValidateRegions(const OpContext& op) {
  const bool align = op.type() == OpType::kRoiAlign;
  NND_TRY(op.ExpectCounts({align ? 10U : 8U}, 1));
  const OperandType type = op.input(0).type();
  const OperandType real = RealScalarFor(type);
  NND_TRY(op.ExpectInputs(
      {kRegionTypes, CoordinateTypeFor(type), kTensorInt32, kInt32, kInt32, real, real}));
  NND_TRY(align ? op.ExpectInputs({kInt32, kInt32, kBool}, 7) : op.ExpectInput(7, kBool));
  NND_TRY(align ? op.ExpectOutput(0, type) : op.ExpectOutputLikeInput());
  NND_TRY(ExpectRanks(op, {4, 2, 1}));
  return LevelOfCoordinates(op);
}

Status InferRegions(const OpContext& op) {
  NND_ASSIGN(const RegionParams params, ParseRegions(op));
  return op.SetOutputShape(0, params.output.shape());
}

Result<RegionAxis> ParseAxis(const OpContext& op, size_t axis, int64_t size) {
  RegionAxis result{.size = size};
  NND_ASSIGN(result.bins, op.IntInRange(3 + axis, 1, kMaxDim));
  NND_ASSIGN(result.stride, PositiveFloat(op, 5 + axis));
  if (op.type() == OpType::kRoiAlign) {
    NND_ASSIGN(result.samples, op.IntInRange(7 + axis, 0, kMaxSamplesPerBin));
  }
  return result;
}

double RegionCost(const OpContext& op) {
  constexpr double kTypicalElementsPerBin = 16;
  const Shape& output = op.output(0).shape;
  return kTypicalElementsPerBin *
         static_cast<double>(output.known() ? output.elements() : op.input(0).elements());
}

Result<FeatureLevel> ValidateHeatmap(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 2));
  const OperandType type = op.input(0).type();
  NND_TRY(op.ExpectInputs({kRegionTypes, CoordinateTypeFor(type), kBool}));
  NND_TRY(op.ExpectOutput(0, type));
  NND_TRY(op.ExpectOutput(1, CoordinateTypeFor(type)));
  NND_TRY(ExpectRanks(op, {4, 2}));
  return LevelOfCoordinates(op);
}

Status InferHeatmap(const OpContext& op) {
  NND_ASSIGN(const ImageDims maps, ParseImage(op, 0, 2));
  if (maps.height != maps.width || maps.width < 2) {
    return BadData("input 0 has maps of {} by {}, expected squares of at least 2", maps.height,
                   maps.width);
  }
  NND_TRY(op.ExpectShape(1, {maps.batches, 4}));
  NND_TRY(op.SetOutputShape(0, Shape{maps.batches, maps.channels}));
  return op.SetOutputShape(1, Shape{maps.batches, maps.channels, 2});
}

constexpr OpSpec Regions(OpType type, std::string_view name) {
  return {.type = type,
          .name = name,
          .level = FeatureLevel::k3,
          .types = kRegionTypes,
          .validate = ValidateRegions,
          .infer_shapes = InferRegions,
          .cost = RegionCost,
          .accepts_zero_sized = true};
}

constexpr OpSpec kRegionOps[] = {
    Regions(OpType::kRoiAlign, "ROI_ALIGN"),
    Regions(OpType::kRoiPooling, "ROI_POOLING"),
    {.type = OpType::kHeatmapMaxKeypoint,
     .name = "HEATMAP_MAX_KEYPOINT",
     .level = FeatureLevel::k3,
     .types = kRegionTypes,
     .validate = ValidateHeatmap,
     .infer_shapes = InferHeatmap,
     .accepts_zero_sized = true},
};

}  // namespace

Result<RegionParams> ParseRegions(const OpContext& op) {
  RegionParams params;
  NND_ASSIGN(params.input, ParseImage(op, 0, op.inputs().size() - 1));
  NND_TRY(op.ExpectShape(1, {kUnknownDim, 4}));
  const int64_t regions = op.input(1).shape[0];
  NND_TRY(op.ExpectShape(2, {regions}));
  NND_ASSIGN(params.y, ParseAxis(op, 0, params.input.height));
  NND_ASSIGN(params.x, ParseAxis(op, 1, params.input.width));
  params.output = {regions, params.y.bins, params.x.bins, params.input.channels, params.input.nchw};
  return params;
}

std::span<const OpSpec> RegionOps() { return kRegionOps; }

}  // namespace nnd
