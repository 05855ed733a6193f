#include "core/ops/sequence_cell.h"

#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;
using In = SequenceInput;

bool IsLstm(const OpContext& op) { return op.type() == OpType::kSequenceLstm; }

Result<FeatureLevel> ValidateSequence(const OpContext& op) {
  NND_TRY(op.ExpectCounts({IsLstm(op) ? 13U : 11U}, IsLstm(op) ? 3 : 2));
  const OperandType type = op.input(0).type();
  NND_TRY(op.ExpectInputs({kAnyFloatTensors, type, type, type, kTensorInt32, type, kInt32, kFloat32,
                           kTensorInt32, kTensorFloat32, kBool, type, type}));
  for (size_t index = 0; index < op.outputs().size(); ++index) {
    NND_TRY(op.ExpectOutputLikeInput(index));
  }
  return FeatureLevel::kExtended;
}

Result<std::vector<CellActivation>> ReadActivations(const OpContext& op, int64_t count) {
  NND_TRY(op.ExpectShape(In::kActivations, {count}));
  NND_TRY(op.ExpectShape(In::kCoefficients, {2 * count}));
  NND_ASSIGN(const std::vector<int64_t> codes, op.Ints(In::kActivations));
  const float* coefficients = op.input(In::kCoefficients).as<float>();
  if (coefficients == nullptr)
    return Fail(Code::kIncomplete, "input 9 is not known until run time");
  std::vector<CellActivation> activations;
  for (const int64_t code : codes) {
    if (code < 0 || code > static_cast<int64_t>(CellFunction::kSoftplus)) {
      return BadData("input 8 holds {}, which is no activation", code);
    }
    activations.push_back({static_cast<CellFunction>(code), coefficients[0], coefficients[1]});
    coefficients += 2;
  }
  return activations;
}

Status CheckShapes(const OpContext& op, const SequenceParams& p) {
  const Shape state{p.directions, p.batch, p.hidden};
  NND_TRY(op.ExpectShape(In::kWeights, {p.directions, p.gates * p.hidden, p.inputs}));
  NND_TRY(op.ExpectShape(In::kRecurrentWeights, {p.directions, p.gates * p.hidden, p.hidden}));
  NND_TRY(op.ExpectShape(In::kBias, {p.directions, 2 * p.gates * p.hidden}));
  NND_TRY(op.ExpectShape(In::kLengths, {p.batch}));
  NND_TRY(op.ExpectShape(In::kInitialHidden, state));
  if (!IsLstm(op)) return {};
  NND_TRY(op.ExpectShape(In::kInitialCell, state));
  return op.ExpectShape(In::kPeepholes, {p.directions, 3 * p.hidden});
}

Status InferSequence(const OpContext& op) {
  NND_ASSIGN(const SequenceParams p, ParseSequence(op));
  NND_TRY(op.SetOutputShape(0, Shape{p.steps, p.directions, p.batch, p.hidden}));
  for (size_t index = 1; index < op.outputs().size(); ++index) {
    NND_TRY(op.SetOutputShape(index, Shape{p.directions, p.batch, p.hidden}));
  }
  return {};
}

double SequenceCost(const OpContext& op) {
  const int64_t weights =
      op.input(In::kWeights).elements() + op.input(In::kRecurrentWeights).elements();
  return static_cast<double>(op.input(0).shape.elements(0, 2)) * static_cast<double>(weights);
}

constexpr OpSpec Sequence(OpType type, std::string_view name) {
  return {.type = type,
          .name = name,
          .level = FeatureLevel::kExtended,
          .types = kAnyFloatTensors,
          .validate = ValidateSequence,
          .infer_shapes = InferSequence,
          .cost = SequenceCost,
          .accepts_omitted = true,
          .accepts_zero_sized = true};
}

constexpr OpSpec kSequenceCellOps[] = {
    Sequence(OpType::kSequenceLstm, "SEQUENCE_LSTM"),
    Sequence(OpType::kSequenceGru, "SEQUENCE_GRU"),
    Sequence(OpType::kSequenceRnn, "SEQUENCE_RNN"),
};

}  // namespace

Result<SequenceParams> ParseSequence(const OpContext& op) {
  for (const size_t index : {In::kX, In::kWeights, In::kRecurrentWeights, In::kCoefficients}) {
    if (!op.has_input(index)) return BadData("input {} is omitted, but is required", index);
    NND_TRY(op.ExpectRank(index, index == In::kCoefficients ? 1 : 3));
  }
  const Shape& x = op.input(In::kX).shape;
  SequenceParams params{x[0], x[1], x[2], op.input(In::kRecurrentWeights).shape[2]};
  NND_ASSIGN(const int64_t direction, op.IntInRange(In::kDirection, 0, 2));
  params.direction = static_cast<SequenceDirection>(direction);
  params.directions = params.direction == SequenceDirection::kBoth ? 2 : 1;
  params.gates = IsLstm(op) ? 4 : op.type() == OpType::kSequenceGru ? 3 : 1;
  NND_TRY(CheckShapes(op, params));
  NND_ASSIGN(params.clip, op.Float(In::kClip));
  NND_ASSIGN(params.variant, op.Bool(In::kVariant));
  const int64_t per_direction = params.gates == 1 ? 1 : params.gates - 1;
  NND_ASSIGN(params.activations, ReadActivations(op, params.directions * per_direction));
  return params;
}

std::span<const OpSpec> SequenceCellOps() { return kSequenceCellOps; }

}  // namespace nnd
