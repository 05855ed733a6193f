#include "core/ops/sequence_cell.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

using In = SequenceInput;

template <typename T>
T Activate(const CellActivation& activation, T x) {
  const auto [function, alpha, beta] = activation;
  switch (function) {
    case CellFunction::kSigmoid: return 1 / (1 + std::exp(-x));
    case CellFunction::kTanh: return std::tanh(x);
    case CellFunction::kRelu: return std::max(x, T{0});
    case CellFunction::kAffine: return alpha * x + beta;
    case CellFunction::kLeakyRelu: return x < 0 ? alpha * x : x;
    case CellFunction::kThresholdedRelu: return x > alpha ? x : 0;
    case CellFunction::kScaledTanh: return alpha * std::tanh(beta * x);
    case CellFunction::kHardSigmoid: return std::clamp(alpha * x + beta, T{0}, T{1});
    case CellFunction::kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case CellFunction::kSoftsign: return x / (1 + std::abs(x));
    case CellFunction::kSoftplus: break;
  }
  return std::max(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
}

/// The parameters of one direction, and the step that they define.
template <typename T>
class Cell {
 public:
  /// `work` holds (gates + 1) * hidden numbers.
  Cell(const KernelContext& op, const SequenceParams& params, int64_t direction, T* work)
      : op_(op),
        p_(params),
        direction_(direction),
        activations_(
            &params.activations[direction * params.activations.size() / params.directions]),
        gates_(work),
        previous_(work + params.gates * params.hidden) {}

  /// Updates `hidden`, and for an LSTM `cell`, in place.
  void Step(const T* x, T* hidden, T* cell) {
    CopyPaced(hidden, p_.hidden, previous_);
    for (int64_t row = 0; row < p_.gates * p_.hidden; ++row) {
      gates_[row] = Product(In::kWeights, row, x) + Parameter(In::kBias, row);
    }
    if (op_.type() == OpType::kSequenceLstm) return StepLstm(hidden, cell);
    if (op_.type() == OpType::kSequenceGru) return StepGru(hidden);
    for (int64_t unit = 0; unit < p_.hidden; ++unit) hidden[unit] = Gate(0, Sum(unit));
  }

 private:
  void StepGru(T* hidden) {
    const int64_t units = p_.hidden;
    for (int64_t row = 0; row < 2 * units; ++row) gates_[row] = Gate(0, Sum(row));
    const T* reset = gates_ + units;
    if (!p_.variant) {
      for (int64_t unit = 0; unit < units; ++unit) previous_[unit] *= reset[unit];
    }
    for (int64_t unit = 0; unit < units; ++unit) {
      const int64_t row = 2 * units + unit;
      const T candidate = Gate(1, gates_[row] + Recurrent(row) * (p_.variant ? reset[unit] : 1));
      hidden[unit] = (1 - gates_[unit]) * candidate + gates_[unit] * hidden[unit];
    }
  }

  void StepLstm(T* hidden, T* cell) const {
    for (int64_t unit = 0; unit < p_.hidden; ++unit) {
      const auto gate = [&](int64_t index) {
        const int64_t row = index * p_.hidden + unit;
        const bool peeks = op_.has_input(In::kPeepholes);
        return Gate(0, Sum(row) + (peeks ? Parameter(In::kPeepholes, row) * cell[unit] : 0));
      };
      const T input = gate(0);
      const T forget = p_.variant ? 1 - input : gate(2);
      cell[unit] = forget * cell[unit] + input * Gate(1, Sum(3 * p_.hidden + unit));
      hidden[unit] = gate(1) * Activate(activations_[2], cell[unit]);
    }
  }

  T Gate(size_t activation, T x) const {
    return Activate(activations_[activation],
                    p_.clip > 0 ? std::clamp<T>(x, -p_.clip, p_.clip) : x);
  }
  T Sum(int64_t row) const { return gates_[row] + Recurrent(row); }
  T Recurrent(int64_t row) const {
    return Product(In::kRecurrentWeights, row, previous_) +
           Parameter(In::kBias, p_.gates * p_.hidden + row);
  }
  T Product(size_t input, int64_t row, const T* vector) const {
    const Shape& shape = op_.input(input).shape;
    const T* weights = op_.input(input).template as<T>() + (direction_ * shape[1] + row) * shape[2];
    T sum = 0;
    ForPaced(shape[2], [&](int64_t i) { sum += weights[i] * vector[i]; });
    return sum;
  }
  T Parameter(size_t input, int64_t index) const {
    if (!op_.has_input(input)) return 0;
    return op_.input(input).template as<T>()[direction_ * op_.input(input).shape[1] + index];
  }

  const KernelContext& op_;
  const SequenceParams& p_;
  int64_t direction_;
  const CellActivation* activations_;
  T* gates_;
  T* previous_;
};

/// Fills a state output with its initial value.
template <typename T>
T* StartState(const KernelContext& op, size_t input, size_t output) {
  const std::span<T> state = op.output(output).view<T>();
  if (op.has_input(input)) {
    CopyPaced(op.input(input).as<T>(), state.size(), state.data());
  } else {
    FillPaced(state.data(), state.size(), T{0});
  }
  return state.data();
}

template <typename T>
Status RunSequenceAs(const KernelContext& op) {
  NND_ASSIGN(const SequenceParams p, ParseSequence(op));
  NND_ASSIGN(const auto work, op.Scratch<T>((p.gates + 1) * p.hidden));
  const std::span<T> y = op.output(0).view<T>();
  FillPaced(y.data(), y.size(), T{0});
  T* const hidden = StartState<T>(op, In::kInitialHidden, 1);
  T* const cells = p.gates == 4 ? StartState<T>(op, In::kInitialCell, 2) : hidden;
  for (int64_t lane = 0; lane < p.directions * p.batch; ++lane) {
    const int64_t direction = lane / p.batch;
    const int64_t b = lane % p.batch;
    const int64_t length =
        op.has_input(In::kLengths) ? op.input(In::kLengths).as<int32_t>()[b] : p.steps;
    if (length < 0 || length > p.steps) {
      return BadData("input 4 holds the length {}, expected 0 to {}", length, p.steps);
    }
    const bool backwards = direction == 1 || p.direction == SequenceDirection::kReverse;
    Cell<T> cell(op, p, direction, work.data());
    T* const state = hidden + lane * p.hidden;
    for (int64_t step = 0; step < length; ++step) {
      Pace(64);
      const int64_t t = backwards ? length - 1 - step : step;
      cell.Step(op.input(0).as<T>() + (t * p.batch + b) * p.inputs, state, cells + lane * p.hidden);
      CopyPaced(state, p.hidden, &y[(t * p.directions * p.batch + lane) * p.hidden]);
    }
  }
  return {};
}

Status RunSequence(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return RunSequenceAs<T>(op); });
}

constexpr Kernel kSequenceCellKernels[] = {
    {OpType::kSequenceLstm, RunSequence, true},
    {OpType::kSequenceGru, RunSequence, true},
    {OpType::kSequenceRnn, RunSequence, true},
};

}  // namespace

std::span<const Kernel> SequenceCellKernels() { return kSequenceCellKernels; }

}  // namespace nnd
