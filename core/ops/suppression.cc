// NON_MAX_SUPPRESSION(boxes [batch, count, 4], scores [batch, classes, count], max_per_class?,
//                     iou_threshold?, score_threshold?, BOOL centered)
// to int64 [selected, 3]: batch, class and box, best first within each class. A box is two opposite
// corners, or if `centered` its centre and size. Omitted, the maximum and the IoU threshold are 0.
#include "core/ops/op_table.h"

namespace nnd {
namespace {

Result<FeatureLevel> ValidateSuppression(const OpContext& op) {
  NND_TRY(op.ExpectCounts({6}, 1));
  NND_TRY(op.ExpectInputs({kFloatTensors, kFloatTensors, kIndexTensors, kFloatTensors,
                           kFloatTensors, OperandType::kBool}));
  NND_TRY(op.ExpectOutput(0, OperandType::kTensorInt64));
  return FeatureLevel::kExtended;
}

Status CheckSuppression(const OpContext& op) {
  if (!op.has_input(0) || !op.has_input(1)) return BadData("inputs 0 and 1 may not be omitted");
  NND_TRY(op.ExpectRank(1, 3));
  const Shape& scores = op.input(1).shape;
  return op.ExpectShape(0, {scores[0], scores[2], 4});
}

constexpr OpSpec kSuppressionOps[] = {
    {.type = OpType::kNonMaxSuppression,
     .name = "NON_MAX_SUPPRESSION",
     .level = FeatureLevel::kExtended,
     .types = kFloatTensors,
     .validate = ValidateSuppression,
     .infer_shapes = CheckSuppression,
     .accepts_omitted = true,
     .accepts_zero_sized = true,
     .shapes_depend_on_data = true},
};

}  // namespace

std::span<const OpSpec> SuppressionOps() { return kSuppressionOps; }

}  // namespace nnd
