// The RNN and LSTM operations, float and quantized, described in one way: one or two layers that
// each run a cell along a sequence. A single step is a sequence of length 1.
//
// Operands are given by their index in the operation. One that the operation lacks is kNoOperand,
// and an input may also be omitted; OpContext::has_input is false for both.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/ops/op_context.h"

namespace nnd {

inline constexpr size_t kNoOperand = SIZE_MAX;

/// NNAPI's FuseCode, and the two functions that recurrent operations add to it.
enum class RecurrentActivation : int32_t { kNone, kRelu, kRelu1, kRelu6, kTanh, kSigmoid = 6 };

Result<RecurrentActivation> ParseRecurrentActivation(const OpContext& op, size_t index);

/// Its value is norm(weights * x + aux_weights * aux + recurrent_weights * hidden + peephole *
/// cell)
/// + bias, where norm standardises and multiplies by `norm_weights`, if there are any.
struct RecurrentGate {
  size_t weights = kNoOperand;            ///< [units, input size]
  size_t aux_weights = kNoOperand;        ///< [units, auxiliary input size]
  size_t recurrent_weights = kNoOperand;  ///< [units, output_size]
  size_t peephole = kNoOperand;           ///< [units], as are the rest.
  size_t bias = kNoOperand;
  size_t norm_weights = kNoOperand;
};

/// Indices into RecurrentLayer::gates.
inline constexpr size_t kInputGate = 0;
inline constexpr size_t kForgetGate = 1;
inline constexpr size_t kCellGate = 2;
inline constexpr size_t kOutputGate = 3;

struct RecurrentLayer {
  size_t input = 0;
  size_t aux_input = kNoOperand;
  /// An RNN has only kCellGate. An LSTM with no kInputGate uses 1 less the forget gate.
  std::array<RecurrentGate, 4> gates;
  size_t projection_weights = kNoOperand;  ///< [output_size, units]
  size_t projection_bias = kNoOperand;     ///< [output_size]
  size_t hidden_state = kNoOperand;        ///< [batches, output_size]
  size_t cell_state = kNoOperand;          ///< [batches, units]; only an LSTM has one.

  // Outputs.
  size_t sequence_output = 0;  ///< Each step's hidden state, from column `first_column` on.
  int64_t first_column = 0;
  size_t hidden_output = kNoOperand;
  size_t cell_output = kNoOperand;

  int64_t units = 0;
  int64_t output_size = 0;
  bool reversed = false;

  bool is_lstm() const { return cell_state != kNoOperand; }
  bool has_gate(size_t gate) const { return gates[gate].weights != kNoOperand; }
};

struct RecurrentParams {
  int64_t steps = 1;
  int64_t batches = 0;
  bool time_major = true;
  RecurrentActivation activation = RecurrentActivation::kTanh;
  float cell_clip = 0;  ///< 0 for none, as is `projection_clip`.
  float projection_clip = 0;
  std::vector<RecurrentLayer> layers;

  /// Where a step lies in the inputs and outputs, seen as matrices.
  int64_t row(int64_t step, int64_t batch) const {
    return time_major ? step * batches + batch : batch * steps + step;
  }
};

/// Requires: the operation is valid and its inputs' shapes are known.
Result<RecurrentParams> ParseRecurrent(const OpContext& op);

/// OpSpec::infer_shapes and OpSpec::cost for them all.
Status InferRecurrentShapes(const OpContext& op);
double RecurrentCost(const OpContext& op);

}  // namespace nnd
