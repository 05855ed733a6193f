// Recurrent layers over a whole sequence, with ONNX's weight layout and equations. For T steps,
// batch B, I inputs, H hidden units, D directions and G gates (RNN 1; GRU 3: update, reset, hidden;
// LSTM 4: input, output, forget, cell):
//
// SEQUENCE_RNN, SEQUENCE_GRU: the inputs of SequenceInput up to kVariant, to y and last_hidden.
// SEQUENCE_LSTM: all of them, to y, last_hidden and last_cell.
//
// y is [T, D, B, H], and zero past a sequence's length. States are [D, B, H].
#pragma once

#include <cstdint>
#include <vector>

#include "core/ops/op_context.h"

namespace nnd {

struct SequenceInput {
  enum : size_t {
    kX,                 ///< [T, B, I]
    kWeights,           ///< [D, G * H, I]
    kRecurrentWeights,  ///< [D, G * H, H]
    kBias,              ///< Optional, [D, 2 * G * H]: that of the weights, then the recurrent one.
    kLengths,           ///< Optional, int32 [B].
    kInitialHidden,     ///< Optional.
    kDirection,         ///< INT32 SequenceDirection.
    kClip,              ///< FLOAT32 bound on the inputs of the gates' activations; 0 for none.
    kActivations,       ///< int32 CellFunction [D * (1 for RNN, 2 for GRU, 3 for LSTM)].
    kCoefficients,      ///< float32, alpha and beta for each activation.
    kVariant,           ///< BOOL. GRU: reset after the product. LSTM: forget is 1 - input.
    kInitialCell,       ///< Optional.
    kPeepholes,         ///< Optional, [D, 3 * H]: input, output, forget.
  };
};

enum class SequenceDirection : int32_t { kForward = 0, kReverse = 1, kBoth = 2 };

enum class CellFunction : int32_t {
  kSigmoid = 0,
  kTanh,
  kRelu,
  kAffine,
  kLeakyRelu,
  kThresholdedRelu,
  kScaledTanh,
  kHardSigmoid,
  kElu,
  kSoftsign,
  kSoftplus,
};

struct CellActivation {
  CellFunction function{};
  float alpha = 0;
  float beta = 0;
};

struct SequenceParams {
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t inputs = 0;
  int64_t hidden = 0;
  int64_t directions = 1;
  int64_t gates = 1;
  SequenceDirection direction{};
  float clip = 0;
  bool variant = false;
  std::vector<CellActivation> activations;
};

/// Reads and checks any of the three operations. Requires: input shapes are known.
Result<SequenceParams> ParseSequence(const OpContext& op);

}  // namespace nnd
