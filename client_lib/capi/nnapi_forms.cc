#include "client_lib/capi/nnapi_forms.h"

#include "core/base/errors.h"
#include "core/ops/op_context.h"
#include "core/ops/validate.h"
#include "nnd/op_type.h"

namespace nnd::capi {
namespace {

using enum OperandType;
using enum OpType;

/// The quantization that NNAPI documents for an operand where Android does not check it.
Quantization DocumentedQuantization(OpType type, const Operand& operand, bool is_output) {
  const bool activation = is_output && kQuant8Tensors.contains(operand.type);
  const int32_t lowest = operand.type == kTensorQuant8Asymm ? 0 : INT8_MIN;
  switch (type) {
    case kLogistic:
    case kSoftmax: return activation ? Quantization{1.F / 256, lowest} : operand.quantization;
    case kTanh:
    case kL2Normalization:
      return activation ? Quantization{1.F / 128, lowest + 128} : operand.quantization;
    case kAxisAlignedBboxTransform:
    case kBoxWithNmsLimit:
    case kGenerateProposals:
    case kHeatmapMaxKeypoint:
    case kRoiAlign:
    case kRoiPooling: {
      const bool box = operand.type == kTensorQuant16Asymm || operand.type == kTensorQuant16Symm;
      return box ? Quantization{0.125F, 0} : operand.quantization;
    }
    default: return operand.quantization;
  }
}

Result<FeatureLevel> LevelAsDocumented(const Graph& graph, Operation operation) {
  Subgraph documented;
  for (std::vector<uint32_t>* side : {&operation.inputs, &operation.outputs}) {
    for (uint32_t& index : *side) {
      Operand& operand = documented.operands.emplace_back(graph.main().operands[index]);
      operand.quantization =
          DocumentedQuantization(operation.type, operand, side == &operation.outputs);
      index = static_cast<uint32_t>(documented.operands.size() - 1);
    }
  }
  return ValidateOperation(graph, documented, operation);
}

}  // namespace

Status RequireNnapiForm(const Graph& graph, const Operation& operation) {
  Result<FeatureLevel> level = ValidateOperation(graph, graph.main(), operation);
  if (level.ok() && *level > FeatureLevel::k8) level = LevelAsDocumented(graph, operation);
  if (level.ok() && *level > FeatureLevel::k8) {
    level = BadData("NNAPI does not allow these types, ranks or quantization parameters here");
  }
  return level.ok() ? Status() : level.status().Within(Name(operation.type));
}

}  // namespace nnd::capi
