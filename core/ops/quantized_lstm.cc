#include "core/ops/quantized_lstm.h"

#include <cmath>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"
#include "core/ops/real_parameters.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr size_t kCellStateInput = 19;
constexpr size_t kGateScalesInput = 26;

Status ExpectQuantization(const OpContext& op, size_t index, float scale, int32_t zero_point) {
  constexpr float kTolerance = 1e-3F;
  const Tensor& input = op.input(index);
  if (std::abs(input.scale() - scale) <= kTolerance * scale && input.zero_point() == zero_point) {
    return {};
  }
  return BadData("input {} has scale {} and zero point {}, expected {} and {}", index,
                 input.scale(), input.zero_point(), scale, zero_point);
}

Result<FeatureLevel> Validate16Bit(const OpContext& op) {
  NND_TRY(op.ExpectCounts({15}, 2));
  NND_TRY(ExpectInputRange(op, 0, 8, kTensorQuant8Asymm));
  NND_TRY(ExpectInputRange(op, 9, 12, kTensorInt32));
  NND_TRY(op.ExpectInputs({kTensorQuant16Symm, kTensorQuant8Asymm}, 13));
  NND_TRY(op.ExpectOutput(0, kTensorQuant16Symm));
  NND_TRY(op.ExpectOutput(1, kTensorQuant8Asymm));
  return FeatureLevel::k3;
}

Status Infer16Bit(const OpContext& op) {
  const Tensor& weights = op.input(1);
  for (const size_t index : {0U, 14U}) NND_TRY(ExpectQuantization(op, index, 1.0F / 128, 128));
  for (size_t index = 2; index <= 8; ++index) {
    NND_TRY(ExpectQuantization(op, index, weights.scale(), weights.zero_point()));
  }
  for (size_t index = 9; index <= 12; ++index) {
    NND_TRY(ExpectQuantization(op, index, weights.scale() / 128, 0));
  }
  NND_TRY(ExpectQuantization(op, 13, 1.0F / 2048, 0));
  NND_TRY(op.ExpectOutputLikeInput(0, 13));
  NND_TRY(op.ExpectOutputLikeInput(1, 14));
  return InferRecurrentShapes(op);
}

Result<FeatureLevel> ValidateQuantizedLstm(const OpContext& op) {
  NND_TRY(op.ExpectCounts({op.type() == OpType::kIntegerSequenceLstm ? 33U : 32U}, 3));
  NND_TRY(op.ExpectInput(0, kTensorQuant8AsymmSigned));
  NND_TRY(ExpectInputRange(op, 1, 8, kTensorQuant8Symm));
  NND_TRY(ExpectInputRange(op, 9, 11, kTensorQuant16Symm));
  NND_TRY(ExpectInputRange(op, 12, 15, kTensorInt32));
  NND_TRY(op.ExpectInputs({kTensorQuant8Symm, kTensorInt32, kTensorQuant8AsymmSigned}, 16));
  NND_TRY(ExpectInputRange(op, 19, 23, kTensorQuant16Symm));
  NND_TRY(ExpectInputRange(op, 24, 29, kFloat32));
  NND_TRY(op.ExpectInputs({kInt32, kFloat32, kBool}, 30));
  NND_TRY(op.ExpectOutput(0, kTensorQuant8AsymmSigned));
  NND_TRY(op.ExpectOutput(1, kTensorQuant16Symm));
  NND_TRY(op.ExpectOutput(2, kTensorQuant8AsymmSigned));
  return FeatureLevel::k4;
}

Status InferQuantizedLstm(const OpContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  const RecurrentLayer& layer = params.layers[0];
  NND_TRY(op.ExpectOutputLikeInput(layer.hidden_output, layer.hidden_state));
  NND_TRY(op.ExpectOutputLikeInput(layer.cell_output, layer.cell_state));
  NND_TRY(op.ExpectOutputLikeInput(layer.sequence_output, layer.hidden_state));
  NND_TRY(ParseQuantizedCell(op, layer).status());
  return InferRecurrentShapes(op);
}

constexpr OpSpec Lstm(OpType type, std::string_view name, FeatureLevel level) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = kTensorQuant8AsymmSigned,
          .validate = ValidateQuantizedLstm,
          .infer_shapes = InferQuantizedLstm,
          .cost = RecurrentCost,
          .accepts_omitted = true};
}

constexpr OpSpec kQuantizedLstmOps[] = {
    {.type = OpType::kQuantized16bitLstm,
     .name = "QUANTIZED_16BIT_LSTM",
     .level = FeatureLevel::k3,
     .types = kTensorQuant8Asymm,
     .validate = Validate16Bit,
     .infer_shapes = Infer16Bit,
     .cost = RecurrentCost},
    Lstm(OpType::kQuantizedLstm, "QUANTIZED_LSTM", FeatureLevel::k4),
    Lstm(OpType::kIntegerSequenceLstm, "INTEGER_SEQUENCE_LSTM", FeatureLevel::kExtended),
};

}  // namespace

Result<QuantizedCellParams> ParseQuantizedCell(const OpContext& op, const RecurrentLayer& layer) {
  QuantizedCellParams params;
  for (size_t gate = 0; gate < layer.gates.size(); ++gate) {
    if (!op.has_input(layer.gates[gate].norm_weights)) continue;
    NND_ASSIGN(params.gate_scales[gate], PositiveFloat(op, kGateScalesInput + gate));
  }
  NND_ASSIGN(const int64_t zero_point, op.IntInRange(30, INT8_MIN, INT8_MAX));
  params.hidden_zero_point = static_cast<int32_t>(zero_point);
  NND_ASSIGN(params.hidden_scale, PositiveFloat(op, 31));
  const float scale = op.input(kCellStateInput).scale();
  const float bits = std::log2(scale) + 15;
  params.cell_integer_bits = static_cast<int>(std::lround(bits));
  if (std::abs(bits - std::round(bits)) > 1e-3F || params.cell_integer_bits < 0 ||
      params.cell_integer_bits > 6) {
    return BadData("input {} has scale {}, expected a power of two from 2^-15 to 2^-9",
                   kCellStateInput, scale);
  }
  return params;
}

std::span<const OpSpec> QuantizedLstmOps() { return kQuantizedLstmOps; }

}  // namespace nnd
