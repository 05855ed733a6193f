// IF and WHILE. What needs the referenced subgraphs is checked in core/ops/validate.cc.
#include "core/ops/op_table.h"

namespace nnd {
namespace {

Status ExpectAtLeast(const OpContext& op, size_t inputs) {
  if (op.inputs().size() < inputs || op.outputs().empty()) {
    return BadData("it has {} inputs and {} outputs, expected at least {} and 1",
                   op.inputs().size(), op.outputs().size(), inputs);
  }
  return {};
}

Result<FeatureLevel> ValidateIf(const OpContext& op) {
  NND_TRY(ExpectAtLeast(op, 3));
  NND_TRY(
      op.ExpectInputs({OperandType::kTensorBool8, OperandType::kSubgraph, OperandType::kSubgraph}));
  // Beyond NNAPI, the condition may be any tensor of one element.
  const Shape& condition = op.input(0).shape;
  if (condition.known() && condition.elements() != 1) NND_TRY(op.ExpectShape(0, {1}));
  return condition.CompatibleWith({1}) ? FeatureLevel::k4 : FeatureLevel::kExtended;
}

Result<FeatureLevel> ValidateWhile(const OpContext& op) {
  NND_TRY(ExpectAtLeast(op, 3));
  NND_TRY(op.ExpectInputs({OperandType::kSubgraph, OperandType::kSubgraph}));
  return FeatureLevel::k4;
}

Status InferFromSubgraphs(const OpContext& /*op*/) { return {}; }

constexpr OpSpec ControlFlow(OpType type, std::string_view name,
                             Result<FeatureLevel> (*validate)(const OpContext&)) {
  return {.type = type,
          .name = name,
          .level = FeatureLevel::k4,
          .types = kUniformTensors,
          .validate = validate,
          .infer_shapes = InferFromSubgraphs,
          .accepts_omitted = true,
          .accepts_zero_sized = true,
          .shapes_depend_on_data = true};
}

constexpr OpSpec kControlFlowOps[] = {
    ControlFlow(OpType::kIf, "IF", ValidateIf),
    ControlFlow(OpType::kWhile, "WHILE", ValidateWhile),
};

}  // namespace

std::span<const OpSpec> ControlFlowOps() { return kControlFlowOps; }

}  // namespace nnd
