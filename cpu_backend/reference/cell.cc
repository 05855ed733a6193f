#include "cpu_backend/reference/cell.h"

#include <algorithm>
#include <cmath>

#include "core/ops/activation.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// Room for one row of the input at `index`; empty if there is no such input.
Result<Tensor> StateLike(const KernelContext& op, size_t index) {
  if (index == kNoOperand) return Tensor{.operand = op.input(0).operand, .shape = {0}};
  Tensor state{.operand = op.input(index).operand, .shape = {op.input(index).shape.back()}};
  NND_ASSIGN(state.data, op.host().AllocateScratch(state.size_bytes()));
  return state;
}

void LoadState(const KernelContext& op, size_t input, int64_t batch, const Tensor& state) {
  if (input == kNoOperand) return;
  CopyPaced(op.input(input).data + batch * state.size_bytes(), state.size_bytes(), state.data);
}

void StoreState(const KernelContext& op, const Tensor& state, size_t output, int64_t row,
                int64_t column = 0) {
  if (output == kNoOperand) return;
  const Tensor& tensor = op.output(output);
  const int64_t offset = row * tensor.shape.back() + column;
  CopyPaced(state.data, state.size_bytes(), tensor.data + offset * ElementBytes(tensor.type()));
}

}  // namespace

Status Unroll(const KernelContext& op, const RecurrentParams& params, const RecurrentLayer& layer,
              const CellStep& step) {
  NND_ASSIGN(const Tensor hidden, StateLike(op, layer.hidden_state));
  NND_ASSIGN(const Tensor cell, StateLike(op, layer.cell_state));

  for (int64_t batch = 0; batch < params.batches; ++batch) {
    LoadState(op, layer.hidden_state, batch, hidden);
    LoadState(op, layer.cell_state, batch, cell);
    for (int64_t at = 0; at < params.steps; ++at) {
      const int64_t row = params.row(layer.reversed ? params.steps - 1 - at : at, batch);
      step(row, hidden, cell);
      StoreState(op, hidden, layer.sequence_output, row, layer.first_column);
      Pace(64);
    }
    StoreState(op, hidden, layer.hidden_output, batch);
    StoreState(op, cell, layer.cell_output, batch);
  }
  return {};
}

float Activate(RecurrentActivation activation, float value) {
  switch (activation) {
    case RecurrentActivation::kTanh: return std::tanh(value);
    case RecurrentActivation::kSigmoid: return 1 / (1 + std::exp(-value));
    default: return FloatRange(static_cast<Activation>(activation)).Clamp(value);
  }
}

}  // namespace nnd
