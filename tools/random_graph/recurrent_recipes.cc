// Recurrent cells and sequences of them. Weights are small enough that an error dies away from step
// to step. Each recipe takes `x` to be a new input.
#include <cmath>

#include "tools/random_graph/draft.h"

namespace nnd {
namespace {

using OperandList = std::vector<uint32_t>;

void Extend(OperandList& list, const OperandList& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// Draws the sizes of a float operation, and then makes its operands.
class FloatCells {
 public:
  FloatCells(Draft& draft, uint32_t x)
      : d_(draft),
        data_(draft.at(x)),
        time_major_(data_.shape.rank() == 3 && draft.Int(0, 1) == 1),
        batches_(data_.shape[time_major_ ? 1 : 0]),
        units_(draft.Dim()),
        output_size_(units_) {}

  bool time_major() const { return time_major_; }
  OperandList Omitted(size_t count) { return OperandList(count, d_.Omitted(data_.type)); }

  /// The weights, the recurrent weights, the bias and the state.
  OperandList Rnn() {
    return {Matrix(units_, data_.shape.back()), Matrix(units_, units_), Vector(units_),
            State(units_)};
  }

  void ChooseLstm() {
    coupled_ = d_.Unusual();
    peephole_ = d_.Unusual();
    projects_ = d_.Unusual();
    if (projects_) output_size_ = d_.Dim();
  }

  /// The 17 from the input gate's weights to the projection's bias.
  OperandList LstmWeights() {
    OperandList list = ForGates([&] { return Matrix(units_, data_.shape.back()); });
    Extend(list, ForGates([&] { return Matrix(units_, output_size_); }));
    Extend(list, peephole_ ? ForGates([&] { return Vector(units_); }, 3) : Omitted(3));
    Extend(list, ForGates([&] { return Vector(units_); }));
    Extend(list, projects_ ? OperandList{Matrix(output_size_, units_), Vector(output_size_)}
                           : Omitted(2));
    return list;
  }

  OperandList LstmStates() { return {State(output_size_), State(units_)}; }

  /// TANH, and the clips of the cell and the projection.
  OperandList LstmScalars() {
    return {d_.Int32(4), d_.FloatFor(data_.type, d_.Unusual() ? 0.75F : 0),
            d_.FloatFor(data_.type, projects_ && d_.Unusual() ? 0.5F : 0)};
  }

  /// Standardizing a few values, which may be close, magnifies their errors without bound.
  OperandList LstmNorms() {
    if (units_ < 16 || !d_.Unusual()) return Omitted(4);
    return ForGates([&] { return Vector(units_); });
  }

  uint32_t Matrix(int64_t rows, int64_t depth) {
    const float bound = 1 / std::sqrt(static_cast<float>(depth + 1));
    return d_.RandomConstant({data_.type, {rows, depth}}, {-bound, bound});
  }
  uint32_t Vector(int64_t size) { return d_.RandomConstant({data_.type, {size}}, {-0.5F, 0.5F}); }
  uint32_t State(int64_t size) { return d_.RandomInput({data_.type, {batches_, size}}, {-1, 1}); }

 private:
  template <typename Make>
  OperandList ForGates(Make make, size_t count = 4) {
    OperandList list = Omitted(coupled_ ? 1 : 0);
    while (list.size() < count) list.push_back(make());
    return list;
  }

  Draft& d_;
  const Operand data_;
  const bool time_major_;
  const int64_t batches_;
  const int64_t units_;
  int64_t output_size_;
  bool coupled_ = false;  // With no input gate of its own.
  bool peephole_ = false;
  bool projects_ = false;
};

/// RELU or TANH.
uint32_t RnnActivation(Draft& d) { return d.Int32(d.Int(0, 1) == 0 ? 1 : 4); }

void SequenceRnn(Draft& d, OpType type, uint32_t x) {
  FloatCells cells(d, x);
  OperandList inputs{x};
  Extend(inputs, cells.Rnn());
  Extend(inputs, {RnnActivation(d), d.Int32(cells.time_major() ? 1 : 0)});
  d.Emit(type, inputs, d.at(x), d.Unusual() ? 2 : 1);
}

void BidirectionalRnn(Draft& d, OpType type, uint32_t x) {
  FloatCells cells(d, x);
  const bool merges = d.Unusual();
  OperandList inputs{x};
  for (const OperandList& more : {cells.Rnn(), cells.Rnn(), cells.Omitted(3)}) Extend(inputs, more);
  Extend(inputs, {RnnActivation(d), d.Bool(cells.time_major()), d.Bool(merges)});
  d.Emit(type, inputs, d.at(x), (merges ? 1 : 2) + (d.Unusual() ? 2 : 0));
}

void Lstm(Draft& d, OpType type, uint32_t x) {
  FloatCells cells(d, x);
  cells.ChooseLstm();
  OperandList inputs{x};
  for (const OperandList& more : {cells.LstmWeights(), cells.LstmStates(), cells.LstmScalars()}) {
    Extend(inputs, more);
  }
  if (type == OpType::kUnidirectionalSequenceLstm) {
    inputs.push_back(d.Bool(cells.time_major()));
    Extend(inputs, cells.LstmNorms());
    return d.Emit(type, inputs, d.at(x), d.Unusual() ? 3 : 1);
  }
  if (!d.plain && d.Int(0, 1) == 1) Extend(inputs, cells.LstmNorms());
  d.Emit(type, inputs, d.at(x), 4);
  d.MarkScratch(d.subgraph().operations.back().outputs[0]);
}

void BidirectionalLstm(Draft& d, OpType type, uint32_t x) {
  FloatCells cells(d, x);
  cells.ChooseLstm();
  const bool merges = d.Unusual();
  OperandList inputs{x};
  for (const OperandList& more :
       {cells.LstmWeights(), cells.LstmWeights(), cells.LstmStates(), cells.LstmStates(),
        cells.Omitted(9), cells.LstmScalars(),
        OperandList{d.Bool(merges), d.Bool(cells.time_major())}, cells.Omitted(8)}) {
    Extend(inputs, more);
  }
  d.Emit(type, inputs, d.at(x), (merges ? 1 : 2) + (d.Unusual() ? 4 : 0));
}

void Svdf(Draft& d, OpType type, uint32_t x) {
  FloatCells cells(d, x);
  const int32_t rank = d.Int(1, 2);
  const int64_t units = d.Dim();
  const int64_t filters = rank * units;
  const int64_t memory = d.Int(2, 5);
  d.Emit(type,
         {x, cells.Matrix(filters, d.at(x).shape[1]), cells.Matrix(filters, memory),
          cells.Vector(units), cells.State(filters * memory), d.Int32(rank), d.FusedActivation()},
         d.at(x), 2);
}

/// The weights of four gates, their recurrent weights, and their biases. All have one scale.
std::pair<OperandList, OperandList> QuantizedGates(Draft& d, const Operand& data, int64_t units,
                                                   OperandType type) {
  const float scale = 1 / (128 * std::sqrt(static_cast<float>(data.shape[1] + units)));
  const Quantization quantization{scale, type == OperandType::kTensorQuant8Asymm ? 128 : 0};
  OperandList weights;
  OperandList biases;
  for (int i = 0; i < 8; ++i) {
    weights.push_back(
        d.RandomConstant({type, {units, i < 4 ? data.shape[1] : units}, quantization}));
  }
  const Operand bias{OperandType::kTensorInt32, {units}, {scale * data.quantization.scale}};
  for (int i = 0; i < 4; ++i) biases.push_back(d.RandomConstant(bias, {-2000, 2000}));
  return {weights, biases};
}

void QuantizedCell(Draft& d, OpType type, uint32_t x) {
  using enum OperandType;
  const bool old = type == OpType::kQuantized16bitLstm;
  if (old) d.operand(x).quantization = {1.0F / 128, 128};
  const Operand data = d.at(x);
  const Shape state{data.shape[0], d.Dim()};
  const Operand hidden{data.type, state, {1.0F / 128, old ? 128 : 0}};
  const Operand cell{kTensorQuant16Symm, state, {1.0F / 2048}};
  const auto result = [&](const Operand& like) {
    return d.Temporary(like.type, like.shape, like.quantization);
  };
  const auto omitted = [&](size_t count, OperandType of) {
    return OperandList(count, d.Add({of, Shape::UnknownRank(), {1}, Lifetime::kOmitted}));
  };
  const auto [weights, biases] =
      QuantizedGates(d, data, state[1], old ? kTensorQuant8Asymm : kTensorQuant8Symm);
  OperandList inputs{x};
  Extend(inputs, weights);
  if (old) {
    Extend(inputs, biases);
    Extend(inputs, {d.RandomInput(cell), d.RandomInput(hidden)});
    return d.AddOperation(type, inputs, {result(cell), result(hidden)});
  }
  // No peepholes, projection, normalization or clipping.
  for (const OperandList& more :
       {omitted(3, kTensorQuant16Symm), biases, omitted(1, kTensorQuant8Symm),
        omitted(1, kTensorInt32), OperandList{d.RandomInput(hidden), d.RandomInput(cell)},
        omitted(4, kTensorQuant16Symm), OperandList(2, d.Float32(0)),
        OperandList(4, d.Float32(1.0F / 4096)),
        OperandList{d.Int32(0), d.Float32(hidden.quantization.scale)}}) {
    Extend(inputs, more);
  }
  d.AddOperation(type, inputs, {result(hidden), result(cell), result(hidden)});
}

constexpr Recipe kRecurrentRecipes[] = {
    {OpType::kUnidirectionalSequenceRnn, SequenceRnn, Numerics::kSmooth, 3, 3},
    {OpType::kBidirectionalSequenceRnn, BidirectionalRnn, Numerics::kSmooth, 3, 3},
    {OpType::kLstm, Lstm, Numerics::kSmooth, 2, 2},
    {OpType::kUnidirectionalSequenceLstm, Lstm, Numerics::kSmooth, 3, 3},
    {OpType::kBidirectionalSequenceLstm, BidirectionalLstm, Numerics::kSmooth, 3, 3},
    {OpType::kSvdf, Svdf, Numerics::kSmooth, 2, 2},
    {OpType::kQuantized16bitLstm, QuantizedCell, Numerics::kSensitive, 2, 2},
    {OpType::kQuantizedLstm, QuantizedCell, Numerics::kSensitive, 2, 2},
};

}  // namespace

std::span<const Recipe> RecurrentRecipes() { return kRecurrentRecipes; }

}  // namespace nnd
