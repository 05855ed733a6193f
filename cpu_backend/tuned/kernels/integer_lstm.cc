// QUANTIZED_LSTM and INTEGER_SEQUENCE_LSTM with no peepholes, projection or normalization. The
// results are the reference's, bit for bit.
#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <array>

#include "core/ops/quantized_lstm.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/tuned/kernels/byte_matrix.h"

namespace nnd::tuned {
namespace {

constexpr int kFractionBits = 15;
constexpr int kGateIntegerBits = 3;

/// A function of an int16, indexed by the bits of its argument.
using Table = std::array<int16_t, 1 << 16>;

/// Of fixed-point numbers with `kIntegerBits`. The process computes each table once.
template <int kIntegerBits, bool kLogistic = false>
const Table& ActivationTable() {
  static const auto kTable = [] {
    auto table = std::make_unique<Table>();
    for (size_t bits = 0; bits < table->size(); ++bits) {
      const auto x =
          gemmlowp::FixedPoint<int16_t, kIntegerBits>::FromRaw(static_cast<int16_t>(bits));
      if constexpr (kLogistic) {
        (*table)[bits] = gemmlowp::logistic(x).raw();
      } else {
        (*table)[bits] = gemmlowp::tanh(x).raw();
      }
    }
    return table;
  }();
  return *kTable;
}

constexpr std::array kTanhByIntegerBits = {
    ActivationTable<0>, ActivationTable<1>, ActivationTable<2>, ActivationTable<3>,
    ActivationTable<4>, ActivationTable<5>, ActivationTable<6>};

struct Gate {
  FixedPointMultiplier from_input;
  FixedPointMultiplier from_hidden;
  Bytes bias;
  const Table* activation = nullptr;
};

/// The scratch holds the sums from the input and from the hidden state, the gates' values, then
/// what the matrices need.
class IntegerLstmKernel final : public PreparedKernel {
 public:
  IntegerLstmKernel(const KernelRequest& request, RecurrentParams params,
                    const QuantizedCellParams& scales, ByteMatrix weights, ByteMatrix recurrent)
      : params_(std::move(params)),
        layer_(params_.layers[0]),
        scales_(scales),
        weights_(std::move(weights)),
        recurrent_(std::move(recurrent)),
        input_terms_{request.input(layer_.input).quantization.zero_point + 128},
        hidden_terms_{request.input(layer_.hidden_state).quantization.zero_point + 128},
        to_hidden_(
            FixedPointMultiplier::From(std::ldexp(1.0F, -2 * kFractionBits) / scales.hidden_scale)),
        squash_(kTanhByIntegerBits[scales.cell_integer_bits]()) {
    const auto scale = [&](size_t index) { return request.input(index).quantization.scale; };
    for (size_t index = 0; index < layer_.gates.size(); ++index) {
      if (!layer_.has_gate(index)) continue;
      const RecurrentGate& gate = layer_.gates[index];
      gates_.push_back(
          {FixedPointMultiplier::From(scale(gate.weights) * scale(layer_.input) / kGateScale),
           FixedPointMultiplier::From(scale(gate.recurrent_weights) * scale(layer_.hidden_state) /
                                      kGateScale),
           request.input(gate.bias).value,
           index == kCellGate ? &ActivationTable<kGateIntegerBits>()
                              : &ActivationTable<kGateIntegerBits, true>()});
    }
    if (params_.cell_clip > 0) {
      const int64_t limit = Saturate<int32_t>(params_.cell_clip / scale(layer_.cell_state));
      clip_ = {Saturate<int16_t>(-limit), Saturate<int16_t>(limit)};
    }
  }

  std::string_view name() const override { return "integer lstm"; }
  uint64_t scratch_bytes() const override {
    return sums_bytes() + std::max(weights_.ScratchBytes(1), recurrent_.ScratchBytes(1));
  }

  Status Run(const Frame& frame) const override {
    const int64_t units = layer_.units;
    auto* const hidden = frame.output<int8_t>(layer_.hidden_output);
    auto* const cell = frame.output<int16_t>(layer_.cell_output);
    std::copy_n(frame.input<int8_t>(layer_.hidden_state), params_.batches * units, hidden);
    std::copy_n(frame.input<int16_t>(layer_.cell_state), params_.batches * units, cell);
    for (int64_t batch = 0; batch < params_.batches; ++batch) {
      for (int64_t step = 0; step < params_.steps; ++step) {
        if (batch + step > 0) NND_TRY(frame.team().Checkpoint());
        const int64_t row = params_.row(step, batch);
        ComputeGates(frame, frame.input(layer_.input) + row * weights_.depth(),
                     hidden + batch * units);
        Advance(frame, hidden + batch * units, cell + batch * units);
        std::copy_n(hidden + batch * units, units,
                    frame.output<int8_t>(layer_.sequence_output) + row * units);
      }
    }
    return {};
  }

 private:
  uint64_t sums_bytes() const {
    return RoundUp(3 * weights_.columns() * sizeof(int32_t), kTensorAlignment);
  }

  void ComputeGates(const Frame& frame, const void* input, const void* hidden) const {
    const auto multiply = [&](const ByteMatrix& matrix, const void* row, const ByteRow& terms,
                              int32_t* sums) {
      matrix.Multiply({.rows = 1,
                       .input = static_cast<const uint8_t*>(row),
                       .flip = 0x80,
                       .row_terms = &terms,
                       .scratch = frame.scratch() + sums_bytes(),
                       .output = sums},
                      frame.team());
    };
    const int64_t columns = weights_.columns();
    auto* sums = frame.scratch<int32_t>();
    multiply(weights_, input, input_terms_, sums);
    multiply(recurrent_, hidden, hidden_terms_, sums + columns);
    for (const Gate& gate : gates_) {
      const FixedPointMultiplier from_input = gate.from_input;
      const FixedPointMultiplier from_hidden = gate.from_hidden;
      for (const int64_t bias : gate.bias.as<int32_t>()) {
        const int64_t part = Saturate<int16_t>(from_input.Apply(Saturate<int32_t>(bias + *sums)));
        const auto sum = Saturate<int16_t>(part + from_hidden.Apply(sums[columns]));
        sums++ [2 * columns] = (*gate.activation)[static_cast<uint16_t>(sum)];
      }
    }
  }

  void Advance(const Frame& frame, int8_t* hidden, int16_t* cell) const {
    const int64_t units = layer_.units;
    const int32_t* const input = frame.scratch<int32_t>() + 2 * weights_.columns();
    const bool coupled = !layer_.has_gate(kInputGate);
    const int32_t* const forget = coupled ? input : input + units;
    const int32_t* const update = forget + units;
    const int32_t* const output = update + units;
    for (int64_t unit = 0; unit < units; ++unit) {
      const int32_t admitted = coupled ? INT16_MAX - forget[unit] : input[unit];
      const int32_t state = clip_.Clamp(
          RoundingShiftRight(forget[unit] * cell[unit], kFractionBits) +
          RoundingShiftRight(admitted * update[unit], kFractionBits + scales_.cell_integer_bits));
      cell[unit] = static_cast<int16_t>(state);
      const int64_t scaled = to_hidden_.Apply(output[unit] * squash_[static_cast<uint16_t>(state)]);
      hidden[unit] = Saturate<int8_t>(scaled + scales_.hidden_zero_point);
    }
  }

  const RecurrentParams params_;
  const RecurrentLayer& layer_;
  const QuantizedCellParams scales_;
  const ByteMatrix weights_;
  const ByteMatrix recurrent_;
  const ByteRow input_terms_;
  const ByteRow hidden_terms_;
  const FixedPointMultiplier to_hidden_;
  const Table& squash_;
  std::vector<Gate> gates_;
  Range<int32_t> clip_{INT16_MIN, INT16_MAX};
};

}  // namespace

MadeKernel MakeIntegerLstmKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  Result<RecurrentParams> params = ParseRecurrent(*op);
  if (!params.ok()) return nullptr;
  const RecurrentLayer& layer = params->layers[0];
  const Result<QuantizedCellParams> scales = ParseQuantizedCell(*op, layer);
  if (!scales.ok() || op->has_input(layer.projection_weights) ||
      std::max(layer.units, op->input(layer.input).shape.back()) > ByteMatrix::kMaxDepth) {
    return nullptr;
  }
  std::vector<const Operand*> weights;
  std::vector<const Operand*> recurrent;
  for (const RecurrentGate& gate : layer.gates) {
    if (gate.weights == kNoOperand) continue;
    if (op->has_input(gate.peephole) || op->has_input(gate.norm_weights) ||
        !request.constant(gate.weights) || !request.constant(gate.recurrent_weights) ||
        !request.constant(gate.bias)) {
      return nullptr;
    }
    weights.push_back(&request.input(gate.weights));
    recurrent.push_back(&request.input(gate.recurrent_weights));
  }
  NND_ASSIGN(ByteMatrix from_input, ByteMatrix::Pack(weights, request.target));
  NND_ASSIGN(ByteMatrix from_hidden, ByteMatrix::Pack(recurrent, request.target));
  return std::make_unique<IntegerLstmKernel>(request, *std::move(params), *scales,
                                             std::move(from_input), std::move(from_hidden));
}

}  // namespace nnd::tuned
