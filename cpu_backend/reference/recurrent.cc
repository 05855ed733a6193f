#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/activation.h"
#include "cpu_backend/reference/cell.h"
#include "cpu_backend/reference/matrix.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

float Clip(float value, float limit) {
  return limit > 0 ? Range<float>{-limit, limit}.Clamp(value) : value;
}

void NormalizeLayer(std::span<float> values, const float* weights) {
  constexpr double kEpsilon = 1e-8;
  const auto size = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / size;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / size + kEpsilon);
  for (float& value : values) value = static_cast<float>((value - mean) / deviation) * *weights++;
}

class FloatCell {
 public:
  /// `gates` is working memory for four times the layer's units.
  FloatCell(const OpContext& op, const RecurrentParams& params, const RecurrentLayer& layer,
            std::span<float> gates)
      : op_(op), params_(params), layer_(layer), gates_(gates) {}

  void operator()(int64_t row, const Tensor& hidden, const Tensor& cell) const {
    if (layer_.is_lstm()) return StepLstm(row, hidden.view<float>(), cell.view<float>());
    std::ranges::copy(Gate(kCellGate, row, hidden.view<float>(), {}), hidden.as<float>());
  }

 private:
  void StepLstm(int64_t row, std::span<float> hidden, std::span<float> cell) const {
    const std::span<float> forget = Gate(kForgetGate, row, hidden, cell);
    const std::span<float> update = Gate(kCellGate, row, hidden, cell);
    const std::span<float> input =
        layer_.has_gate(kInputGate) ? Gate(kInputGate, row, hidden, cell) : std::span<float>();
    ForPaced(cell.size(), [&](int64_t unit) {
      const float admitted = input.empty() ? 1 - forget[unit] : input[unit];
      cell[unit] = Clip(forget[unit] * cell[unit] + admitted * update[unit], params_.cell_clip);
    });
    const std::span<float> output = Gate(kOutputGate, row, hidden, cell);
    ForPaced(cell.size(),
             [&](int64_t unit) { output[unit] *= Activate(params_.activation, cell[unit]); });
    const float* const projection = Values(layer_.projection_weights);
    if (projection == nullptr) {
      std::ranges::copy(output, hidden.begin());
      return;
    }
    const float* bias = Values(layer_.projection_bias);
    for (float& value : hidden) value = bias == nullptr ? 0 : *bias++;
    AddMatrixTimesVector(projection, output, hidden);
    for (float& value : hidden) value = Clip(value, params_.projection_clip);
  }

  /// The gate's values after its activation.
  std::span<float> Gate(size_t index, int64_t row, std::span<const float> hidden,
                        std::span<const float> cell) const {
    const RecurrentGate& gate = layer_.gates[index];
    const std::span<float> sums = gates_.subspan(index * layer_.units, layer_.units);
    const float* const peephole = Values(gate.peephole);
    ForPaced(sums.size(), [&](int64_t unit) {
      sums[unit] = peephole == nullptr ? 0 : peephole[unit] * cell[unit];
    });
    AddMatrixTimesVector(Values(gate.weights), RowOf<float>(op_.input(layer_.input), row), sums);
    if (const float* weights = Values(gate.aux_weights)) {
      AddMatrixTimesVector(weights, RowOf<float>(op_.input(layer_.aux_input), row), sums);
    }
    AddMatrixTimesVector(Values(gate.recurrent_weights), hidden, sums);
    if (const float* weights = Values(gate.norm_weights)) NormalizeLayer(sums, weights);
    const auto activation = index == kCellGate ? params_.activation : RecurrentActivation::kSigmoid;
    const float* bias = op_.input(gate.bias).as<float>();
    EachPaced(sums, [&](float& sum) { sum = Activate(activation, sum + *bias++); });
    return sums;
  }

  const float* Values(size_t index) const {
    return op_.has_input(index) ? op_.input(index).as<float>() : nullptr;
  }

  const OpContext& op_;
  const RecurrentParams& params_;
  const RecurrentLayer& layer_;
  std::span<float> gates_;
};

Status RunLayers(const KernelContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  for (const RecurrentLayer& layer : params.layers) {
    NND_ASSIGN(const std::span<float> gates, op.Scratch<float>(4 * layer.units));
    NND_TRY(Unroll(op, params, layer, FloatCell(op, params, layer, gates)));
  }
  // That output is working memory, which is not needed.
  if (op.type() == OpType::kLstm) FillPaced(op.output(0).as<float>(), op.output(0).elements(), 0);
  return {};
}

constexpr Kernel kRecurrentKernels[] = {
    {OpType::kRnn, RunLayers, true},
    {OpType::kUnidirectionalSequenceRnn, RunLayers, true},
    {OpType::kBidirectionalSequenceRnn, RunLayers, true},
    {OpType::kLstm, RunLayers, true},
    {OpType::kUnidirectionalSequenceLstm, RunLayers, true},
    {OpType::kBidirectionalSequenceLstm, RunLayers, true},
};

}  // namespace

std::span<const Kernel> RecurrentKernels() { return kRecurrentKernels; }

}  // namespace nnd
