// QUANTIZED_16BIT_LSTM, QUANTIZED_LSTM, and beyond NNAPI:
//
//   INTEGER_SEQUENCE_LSTM(the 32 inputs of QUANTIZED_LSTM, BOOL time_major): runs that cell along
//     an input of rank 3. The outputs are the last hidden state, the last cell state, and the
//     sequence of hidden states.
//
// ParseRecurrent finds the tensors of all three.
//
// QUANTIZED_16BIT_LSTM multiplies a gate's [recurrent weights, input weights], side by side, with
// [input, previous output]. That is not what the operands' names suggest, but it is what Android
// computes, and what its conformance tests require.
#pragma once

#include <array>
#include <cstdint>

#include "core/ops/recurrent.h"

namespace nnd {

/// The scale of the values that a gate's activation takes.
inline constexpr float kGateScale = 1.0F / 4096;

/// The scales inside the cell of QUANTIZED_LSTM and INTEGER_SEQUENCE_LSTM.
struct QuantizedCellParams {
  /// Of each gate's sum: the intermediate scale with layer normalization, and otherwise kGateScale.
  std::array<float, 4> gate_scales{kGateScale, kGateScale, kGateScale, kGateScale};
  float hidden_scale = 0;  ///< Before the projection.
  int32_t hidden_zero_point = 0;
  int cell_integer_bits = 0;  ///< The cell state's scale is 2 ^ (this - 15). From 0 to 6.
};

/// Requires: `layer` is what ParseRecurrent found in `op`.
Result<QuantizedCellParams> ParseQuantizedCell(const OpContext& op, const RecurrentLayer& layer);

}  // namespace nnd
