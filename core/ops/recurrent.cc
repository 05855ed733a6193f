// The types and levels of the float RNN and LSTM operations.
#include "core/ops/recurrent.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

/// Checks the counts, that the inputs from `first_scalar` on have `scalars` types, and that every
/// other operand is a float tensor of one type.
Status ExpectOperands(const OpContext& op, std::initializer_list<size_t> input_counts,
                      std::initializer_list<size_t> output_counts, size_t first_scalar,
                      std::initializer_list<TypeSet> scalars) {
  const size_t outputs = op.outputs().size();
  if (std::ranges::find(output_counts, outputs) == output_counts.end()) {
    return BadData("it has {} outputs, expected {}", outputs,
                   fmt::to_string(fmt::join(output_counts, " or ")));
  }
  NND_TRY(op.ExpectCounts(input_counts, outputs));
  NND_TRY(op.ExpectInput(0, kFloatTensors));
  const OperandType type = op.input(0).type();
  NND_TRY(ExpectInputRange(op, 1, first_scalar - 1, type));
  NND_TRY(op.ExpectInputs(scalars, first_scalar));
  NND_TRY(ExpectInputRange(op, first_scalar + scalars.size(), op.inputs().size(), type));
  for (size_t index = 0; index < outputs; ++index) NND_TRY(op.ExpectOutput(index, type));
  return op.ExpectRank(0, op.type() == OpType::kRnn || op.type() == OpType::kLstm ? 2 : 3);
}

/// The type of the clipping thresholds.
OperandType Real(const OpContext& op) {
  return op.inputs().empty() ? kFloat32 : RealScalarFor(op.input(0).type());
}

/// Level 4 added the outputs of the states, and the auxiliary input that has no weights.
FeatureLevel LevelOfBidirectional(const OpContext& op, size_t aux_input, size_t aux_weights) {
  const bool parallel = op.has_input(aux_input) && !op.has_input(aux_weights);
  return parallel || op.outputs().size() > 2 ? FeatureLevel::k4 : FeatureLevel::k3;
}

Result<FeatureLevel> ValidateRnn(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {6}, {2}, 5, {kInt32}));
  return FeatureLevel::k1;
}

Result<FeatureLevel> ValidateSequenceRnn(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {7}, {1, 2}, 5, {kInt32, kInt32}));
  return op.outputs().size() > 1 ? FeatureLevel::k4 : FeatureLevel::k3;
}

Result<FeatureLevel> ValidateBidirectionalRnn(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {15}, {1, 2, 3, 4}, 12, {kInt32, kBool, kBool}));
  return LevelOfBidirectional(op, 9, 10);
}

Result<FeatureLevel> ValidateLstm(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {23, 27}, {4}, 20, {kInt32, Real(op), Real(op)}));
  return op.inputs().size() > 23 ? FeatureLevel::k3 : FeatureLevel::k1;
}

Result<FeatureLevel> ValidateSequenceLstm(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {28}, {1, 3}, 20, {kInt32, Real(op), Real(op), kBool}));
  return op.outputs().size() > 1 ? FeatureLevel::k4 : FeatureLevel::k3;
}

Result<FeatureLevel> ValidateBidirectionalLstm(const OpContext& op) {
  NND_TRY(ExpectOperands(op, {61}, {1, 2, 5, 6}, 48, {kInt32, Real(op), Real(op), kBool, kBool}));
  return LevelOfBidirectional(op, 39, 42);
}

constexpr OpSpec Recurrent(OpType type, std::string_view name, FeatureLevel level,
                           decltype(OpSpec::validate) validate) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = kFloatTensors,
          .validate = validate,
          .infer_shapes = InferRecurrentShapes,
          .cost = RecurrentCost,
          .accepts_omitted = true};
}

constexpr OpSpec kRecurrentOps[] = {
    Recurrent(OpType::kRnn, "RNN", FeatureLevel::k1, ValidateRnn),
    Recurrent(OpType::kUnidirectionalSequenceRnn, "UNIDIRECTIONAL_SEQUENCE_RNN", FeatureLevel::k3,
              ValidateSequenceRnn),
    Recurrent(OpType::kBidirectionalSequenceRnn, "BIDIRECTIONAL_SEQUENCE_RNN", FeatureLevel::k3,
              ValidateBidirectionalRnn),
    Recurrent(OpType::kLstm, "LSTM", FeatureLevel::k1, ValidateLstm),
    Recurrent(OpType::kUnidirectionalSequenceLstm, "UNIDIRECTIONAL_SEQUENCE_LSTM", FeatureLevel::k3,
              ValidateSequenceLstm),
    Recurrent(OpType::kBidirectionalSequenceLstm, "BIDIRECTIONAL_SEQUENCE_LSTM", FeatureLevel::k3,
              ValidateBidirectionalLstm),
};

}  // namespace

std::span<const OpSpec> RecurrentOps() { return kRecurrentOps; }

}  // namespace nnd
