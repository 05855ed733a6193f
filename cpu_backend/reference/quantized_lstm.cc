// A 16-bit cell state must match Android's to one step, which is less than the error of its
// fixed-point tanh and logistic. So these kernels use the same ones, gemmlowp's.
#include "core/ops/quantized_lstm.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu_backend/reference/cell.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/quantized.h"

namespace nnd {
namespace {

constexpr int kGateIntegerBits = 3;
/// The results of the activations have no integer bits.
constexpr int kFractionBits = 15;

template <int kIntegerBits>
int16_t Tanh(int16_t value) {
  return gemmlowp::tanh(gemmlowp::FixedPoint<int16_t, kIntegerBits>::FromRaw(value)).raw();
}

constexpr std::array kTanhByIntegerBits = {Tanh<0>, Tanh<1>, Tanh<2>, Tanh<3>,
                                           Tanh<4>, Tanh<5>, Tanh<6>};

int16_t ActivateGate(size_t gate, int16_t value) {
  if (gate == kCellGate) return Tanh<kGateIntegerBits>(value);
  return gemmlowp::logistic(gemmlowp::FixedPoint<int16_t, kGateIntegerBits>::FromRaw(value)).raw();
}

/// Row `row` of `weights` times `values`, each less its zero point.
template <typename T>
int64_t CenteredDot(const Tensor& weights, int64_t row, std::span<const T> values,
                    int32_t zero_point) {
  const std::span<const T> factors = RowOf<T>(weights, row);
  const int32_t factor_zero_point = weights.zero_point();
  int64_t sum = 0;
  ForPaced(values.size(), [&](int64_t at) {
    sum += int64_t{factors[at] - factor_zero_point} * (values[at] - zero_point);
  });
  return sum;
}

int64_t Rescale(int64_t value, FixedPointMultiplier multiplier) {
  return multiplier.Apply(Saturate<int32_t>(value));
}

/// The mantissa keeps three bits spare, as Android's does: where the shift falls decides how
/// products are rounded. Requires: `value` is positive.
FixedPointMultiplier InverseSquareRoot(uint64_t value) {
  const int shift = std::max((static_cast<int>(std::bit_width(value)) - 6) / 2, 0);
  return {Saturate<int32_t>(std::round(std::ldexp(1 / std::sqrt(value), 31 + shift))), -shift};
}

/// Standardises `values`, and applies weights and biases, to give multiples of kGateScale.
void NormalizeLayer(std::span<int16_t> values, const Tensor& weights, const int32_t* biases) {
  constexpr int64_t kOne = 1024;  // Standardised values have ten bits of fraction.
  int64_t sum = 0;
  int64_t squares = 0;
  for (const int64_t value : values) {
    sum += value;
    squares += value * value;
  }
  const int64_t size = std::ssize(values);
  const int64_t mean = sum * kOne / size;
  const int64_t variance = (squares * (kOne * kOne / size) - mean * mean) / (kOne * kOne);
  const FixedPointMultiplier standardize = InverseSquareRoot(std::max<int64_t>(variance, 1));
  const auto to_gate = FixedPointMultiplier::From(double{weights.scale()} / kGateScale);
  const int16_t* weight = weights.as<int16_t>();
  for (int16_t& value : values) {
    const int64_t weighted = Rescale(kOne * value - mean, standardize) * *weight++ + *biases++;
    const int64_t rounded = (weighted + (weighted > 0 ? kOne : -kOne) / 2) / kOne;
    value = Saturate<int16_t>(Rescale(rounded, to_gate));
  }
}

/// The stored values within `limit` of zero; all of them if it is 0.
Range<int64_t> ClipRange(float limit, const Tensor& tensor) {
  const Range<int64_t> stored = StoredRange(tensor.type());
  if (limit == 0) return stored;
  const int64_t steps = Saturate<int32_t>(limit / tensor.scale());
  return {stored.Clamp(tensor.zero_point() - steps), stored.Clamp(tensor.zero_point() + steps)};
}

class IntegerCell {
 public:
  /// `gates` is working memory for four times the layer's units, and `unprojected` for as many.
  IntegerCell(const OpContext& op, const RecurrentParams& params, const QuantizedCellParams& scales,
              std::span<int16_t> gates, std::span<int8_t> unprojected)
      : op_(op),
        params_(params),
        layer_(params.layers[0]),
        scales_(scales),
        gates_(gates),
        unprojected_(unprojected) {}

  void operator()(int64_t row, const Tensor& hidden, const Tensor& cell) const {
    const std::span<int16_t> forget = Gate(kForgetGate, row, hidden, cell);
    const std::span<int16_t> update = Gate(kCellGate, row, hidden, cell);
    const std::span<int16_t> input =
        layer_.has_gate(kInputGate) ? Gate(kInputGate, row, hidden, cell) : std::span<int16_t>();
    const std::span<int16_t> state = cell.view<int16_t>();
    const Range<int64_t> clip = ClipRange(params_.cell_clip, cell);
    ForPaced(state.size(), [&](int64_t unit) {
      const int32_t admitted = input.empty() ? INT16_MAX - forget[unit] : input[unit];
      state[unit] = static_cast<int16_t>(clip.Clamp(
          RoundingShiftRight(forget[unit] * state[unit], kFractionBits) +
          RoundingShiftRight(admitted * update[unit], kFractionBits + scales_.cell_integer_bits)));
    });
    const std::span<int16_t> output = Gate(kOutputGate, row, hidden, cell);
    const auto to_hidden =
        FixedPointMultiplier::From(std::ldexp(1.0F, -2 * kFractionBits) / scales_.hidden_scale);
    ForPaced(state.size(), [&](int64_t unit) {
      const int64_t squashed = kTanhByIntegerBits[scales_.cell_integer_bits](state[unit]);
      unprojected_[unit] =
          Saturate<int8_t>(Rescale(output[unit] * squashed, to_hidden) + scales_.hidden_zero_point);
    });
    Project(hidden);
  }

 private:
  /// The gate's values after its activation.
  std::span<int16_t> Gate(size_t index, int64_t row, const Tensor& hidden,
                          const Tensor& cell) const {
    const RecurrentGate& gate = layer_.gates[index];
    const std::span<int16_t> sums = gates_.subspan(index * layer_.units, layer_.units);
    const auto multiplier = [&](size_t weights, const Tensor& values) {
      return FixedPointMultiplier::From(op_.input(weights).scale() * values.scale() /
                                        scales_.gate_scales[index]);
    };
    const Tensor& input = op_.input(layer_.input);
    const FixedPointMultiplier from_input = multiplier(gate.weights, input);
    const FixedPointMultiplier from_hidden = multiplier(gate.recurrent_weights, hidden);
    const FixedPointMultiplier from_cell =
        op_.has_input(gate.peephole) ? multiplier(gate.peephole, cell) : FixedPointMultiplier();
    const bool normalized = op_.has_input(gate.norm_weights);
    const int32_t* const biases = op_.input(gate.bias).as<int32_t>();
    for (int64_t unit = 0; unit < layer_.units; ++unit) {
      sums[unit] = 0;
      const auto add = [&](int64_t value, FixedPointMultiplier factor) {
        sums[unit] = Saturate<int16_t>(sums[unit] + Rescale(value, factor));
      };
      add((normalized ? 0 : biases[unit]) + CenteredDot(op_.input(gate.weights), unit,
                                                        RowOf<int8_t>(input, row),
                                                        input.zero_point()),
          from_input);
      add(CenteredDot(op_.input(gate.recurrent_weights), unit, hidden.view<const int8_t>(),
                      hidden.zero_point()),
          from_hidden);
      if (!op_.has_input(gate.peephole)) continue;
      add(int64_t{op_.input(gate.peephole).as<int16_t>()[unit]} * cell.as<int16_t>()[unit],
          from_cell);
    }
    if (normalized) NormalizeLayer(sums, op_.input(gate.norm_weights), biases);
    EachPaced(sums, [&](int16_t& sum) { sum = ActivateGate(index, sum); });
    return sums;
  }

  void Project(const Tensor& hidden) const {
    if (!op_.has_input(layer_.projection_weights)) {
      std::ranges::copy(unprojected_, hidden.as<int8_t>());
      return;
    }
    const Tensor& weights = op_.input(layer_.projection_weights);
    const auto multiplier =
        FixedPointMultiplier::From(weights.scale() * scales_.hidden_scale / hidden.scale());
    const Range<int64_t> clip = ClipRange(params_.projection_clip, hidden);
    for (int64_t at = 0; at < layer_.output_size; ++at) {
      int64_t sum = CenteredDot<int8_t>(weights, at, unprojected_, scales_.hidden_zero_point);
      if (op_.has_input(layer_.projection_bias)) {
        sum += op_.input(layer_.projection_bias).as<int32_t>()[at];
      }
      hidden.as<int8_t>()[at] =
          static_cast<int8_t>(clip.Clamp(Rescale(sum, multiplier) + hidden.zero_point()));
    }
  }

  const OpContext& op_;
  const RecurrentParams& params_;
  const RecurrentLayer& layer_;
  QuantizedCellParams scales_;
  std::span<int16_t> gates_;
  std::span<int8_t> unprojected_;
};

Status QuantizedLstm(const KernelContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  const RecurrentLayer& layer = params.layers[0];
  NND_ASSIGN(const QuantizedCellParams scales, ParseQuantizedCell(op, layer));
  NND_ASSIGN(const std::span<int16_t> gates, op.Scratch<int16_t>(4 * layer.units));
  NND_ASSIGN(const std::span<int8_t> unprojected, op.Scratch<int8_t>(layer.units));
  return Unroll(op, params, layer, IntegerCell(op, params, scales, gates, unprojected));
}

/// Advances one unit's cell state, which has four integer bits, and returns its output.
uint8_t Advance16Bit(const std::array<int16_t, 4>& gates, int16_t& state) {
  const auto times = gemmlowp::SaturatingRoundingDoublingHighMul<int16_t>;
  state = Saturate<int16_t>(RoundingShiftRight(times(gates[kInputGate], gates[kCellGate]), 4) +
                            times(gates[kForgetGate], state));
  const int16_t output =
      times(gates[kOutputGate], Tanh<kGateIntegerBits>(Saturate<int16_t>(2 * state)));
  return Saturate<uint8_t>(RoundingShiftRight(output, 8) + 128);
}

Status Quantized16BitLstm(const KernelContext& op) {
  NND_ASSIGN(const RecurrentParams params, ParseRecurrent(op));
  const RecurrentLayer& layer = params.layers[0];
  const auto to_gate =
      FixedPointMultiplier::From(double{op.input(layer.gates[0].bias).scale()} / kGateScale);
  const Tensor& input = op.input(layer.input);
  NND_ASSIGN(const std::span<uint8_t> joined, op.Scratch<uint8_t>(input.shape[1] + layer.units));
  const auto step = [&](int64_t row, const Tensor& hidden, const Tensor& cell) {
    std::ranges::copy(hidden.view<uint8_t>(),
                      std::ranges::copy(RowOf<uint8_t>(input, row), joined.begin()).out);
    const auto product = [&](size_t weights, int64_t unit, std::span<const uint8_t> values) {
      return CenteredDot(op.input(weights), unit, values, input.zero_point());
    };
    for (int64_t unit = 0; unit < layer.units; ++unit) {
      std::array<int16_t, 4> gates{};
      for (size_t index = 0; index < gates.size(); ++index) {
        const RecurrentGate& gate = layer.gates[index];
        // Not a slip: see core/ops/quantized_lstm.h.
        const int64_t sum = op.input(gate.bias).as<int32_t>()[unit] +
                            product(gate.recurrent_weights, unit, joined.first(layer.units)) +
                            product(gate.weights, unit, joined.subspan(layer.units));
        gates[index] = ActivateGate(index, Saturate<int16_t>(Rescale(sum, to_gate)));
      }
      hidden.as<uint8_t>()[unit] = Advance16Bit(gates, cell.as<int16_t>()[unit]);
    }
  };
  return Unroll(op, params, layer, step);
}

constexpr Kernel kQuantizedLstmKernels[] = {
    {OpType::kQuantized16bitLstm, Quantized16BitLstm},
    {OpType::kQuantizedLstm, QuantizedLstm},
    {OpType::kIntegerSequenceLstm, QuantizedLstm},
};

}  // namespace

std::span<const Kernel> QuantizedLstmKernels() { return kQuantizedLstmKernels; }

}  // namespace nnd
