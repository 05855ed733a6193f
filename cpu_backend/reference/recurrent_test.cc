// The LSTMs' expected values are the equations of NNAPI and ONNX, evaluated in double precision.
#include "tests/support/expect.h"
#include "tests/support/operation_cases.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

Operands Omitted(size_t count, OperandType type = kTensorFloat32, float scale = 0) {
  return Operands(count, {type, Shape::UnknownRank(), {scale}, Lifetime::kOmitted});
}

TestTensor One(float value) { return Floats({1, 1}, {value}); }
TestTensor Pair(float a, float b) { return Floats({1, 2}, {a, b}); }

/// state = 2 * x - state + 1, starting from 3.
Operands RnnLayer() { return {One(2), One(-1), Floats({1}, {1}), One(3)}; }

TEST(Rnn, CarriesItsStateAlongASequence) {
  const Operands steps = Operands{Floats({2, 1, 1}, {5, 2})} + RnnLayer();
  ExpectResults({
      {kRnn, Operands{One(5)} + RnnLayer() + IntScalar(3), {One(6), One(6)}},
      {kUnidirectionalSequenceRnn,
       steps + IntScalars({0, 1}),
       {Floats({2, 1, 1}, {8, -3}), One(-3)}},
      {kUnidirectionalSequenceRnn,
       With(steps, 4, Floats({2, 1}, {3, 0})) + IntScalars({0, 0}),
       {Floats({2, 1, 1}, {8, 5})}},
  });
  ExpectRefusals({
      {kUnidirectionalSequenceRnn, steps + IntScalars({5, 1}), "input 5 is 5"},
      {kUnidirectionalSequenceRnn, steps + IntScalars({0, 0}), "input 4 has shape [1, 1]"},
  });
}

TEST(Rnn, LinksBothDirectionsInEachWay) {
  const Operands layers = Operands{Floats({2, 1, 1}, {5, 2})} + RnnLayer() + RnnLayer();
  const TestTensor aux = Floats({2, 1, 1}, {10, 20});
  const Operands merged = {IntScalar(0), BoolScalar(true), BoolScalar(true)};
  ExpectResults({
      {kBidirectionalSequenceRnn,
       layers + Omitted(3) + With(merged, 2, BoolScalar(false)),
       {Floats({2, 1, 1}, {8, -3}), Floats({2, 1, 1}, {9, 2}), One(-3), One(9)}},
      {kBidirectionalSequenceRnn,
       layers + aux + Omitted(2) + merged,
       {Floats({2, 1, 2}, {8, -17, -3, 38})}},
      {kBidirectionalSequenceRnn,
       layers + aux + One(1) + One(-1) + merged,
       {Floats({2, 1, 2}, {18, 19, 7, -18})}},
  });
  ExpectLevels({
      {kBidirectionalSequenceRnn, layers + Omitted(3) + merged, FeatureLevel::k3},
      {kBidirectionalSequenceRnn, layers + aux + Omitted(2) + merged, FeatureLevel::k4},
  });
}

TEST(Svdf, ShiftsItsMemory) {
  const Operands inputs = Operands{One(2), Floats({2, 1}, {1, 3}), Floats({2, 2}, {1, 10, -1, 5}),
                                   Floats({1}, {100}), Pair(7, 4)} +
                          IntScalars({2, 0});
  ExpectResults({
      {kSvdf, inputs, {Pair(2, 6), One(153)}},
      {kSvdf,
       With(With(inputs, 3, Omitted(1)[0]), 4, Floats({1, 4}, {7, 9, 4, 9})),
       {Floats({1, 4}, {2, 0, 6, 0}), One(53)}},
  });
}

/// Inputs 1 to 17 of a layer of two units over one input, with no peepholes or projection.
Operands LstmWeights() {
  Operands weights;
  const auto add = [&](const Shape& shape, std::initializer_list<std::vector<float>> gates) {
    for (const std::vector<float>& values : gates) weights.push_back(Floats(shape, values));
  };
  add({2, 1}, {{0.5, -0.25}, {0.25, 0.75}, {-0.5, 0.5}, {0.75, 0.25}});
  add({2, 2}, {{0.25, 0, 0, 0.5}, {0, 0.25, 0.5, 0}, {0.5, 0.25, 0, -0.5}, {-0.25, 0, 0.25, 0.25}});
  weights = weights + Omitted(3);
  add({2}, {{0.125, 0}, {1, 1}, {0, -0.125}, {0, 0.25}});
  return weights + Omitted(2);
}

Operands LstmStates() { return {Pair(0.5, -0.25), Pair(1, -0.5)}; }
Operands TanhUnclipped() { return {IntScalar(4), FloatScalar(0), FloatScalar(0)}; }
Operands LstmStep() { return Operands{One(0.5)} + LstmWeights() + LstmStates() + TanhUnclipped(); }

Result<Operands> RunLstm(const Operands& inputs) {
  return RunOperation(kLstm, inputs, Operands(4, OutputOf(kTensorFloat32)));
}

Status CheckLstm(const Operands& inputs, const std::vector<double>& hidden,
                 const std::vector<double>& cell) {
  const Result<Operands> outputs = RunLstm(inputs);
  NND_TRY(CompareValues(outputs, {1, 2}, hidden, 1e-5, 1));
  NND_TRY(CompareValues(outputs, {1, 2}, cell, 1e-5, 2));
  return CompareValues(outputs, {1, 2}, hidden, 1e-5, 3);
}

TEST(Lstm, HasEachOptionalPart) {
  EXPECT_OK(CheckLstm(LstmStep(), {0.341297, -0.182847}, {0.704315, -0.310511}));
  EXPECT_OK(
      CheckLstm(With(LstmStep(), 21, FloatScalar(0.5)), {0.259791, -0.182847}, {0.5, -0.310511}));
  EXPECT_OK(CheckLstm(LstmStep() + Operands(4, Floats({2}, {0.5, 1})), {0.193475, -0.078904},
                      {0.321457, -0.251089}));

  Operands coupled = LstmStep();
  coupled[1] = coupled[5] = Omitted(1)[0];
  EXPECT_ERROR(RunLstm(coupled), Code::kBadData, "inputs 1 and 12 must both be given");
  coupled[12] = coupled[1];
  EXPECT_OK(CheckLstm(coupled, {0.349286, -0.219056}, {0.727137, -0.377449}));

  Operands peeping = LstmStep();
  peeping[9] = Floats({2}, {0.5, 0.25});
  peeping[10] = Floats({2}, {-0.5, 0.25});
  peeping[11] = Floats({2}, {0.25, -0.25});
  EXPECT_OK(CheckLstm(peeping, {0.317570, -0.187494}, {0.591399, -0.309024}));

  Operands projected = With(LstmStep(), 22, FloatScalar(0.4));
  projected[16] = Floats({2, 2}, {1, 2, -1, 0.5});
  projected[17] = Floats({2}, {0.25, 0});
  EXPECT_OK(CheckLstm(projected, {0.225604, -0.4}, {0.704315, -0.310511}));
}

TEST(Lstm, RunsAlongASequenceInBothDirections) {
  const Operands start = Operands{Floats({2, 1, 1}, {0.5, -1})} + LstmWeights();
  const TestTensor forward = Floats({2, 1, 2}, {0.341297, -0.182847, 0.184492, -0.215463});
  ExpectResults({
      {kUnidirectionalSequenceLstm,
       start + LstmStates() + TanhUnclipped() + BoolScalar(true) + Omitted(4),
       {forward, Pair(0.184492, -0.215463), Pair(0.708680, -0.450802)}},
      {kBidirectionalSequenceLstm,
       start + LstmWeights() + LstmStates() + LstmStates() + Omitted(9) + TanhUnclipped() +
           BoolScalar(false) + BoolScalar(true) + Omitted(8),
       {forward, Floats({2, 1, 2}, {0.296154, -0.195576, 0.214473, -0.260663})}},
  });
}

TestTensor Quantized(const TestTensor& real, OperandType type, float scale) {
  if (real.lifetime == Lifetime::kOmitted) return Omitted(1, type, scale)[0];
  std::vector<double> values = Numbers(real);
  for (double& value : values) value /= scale;
  return Stored(type, real.shape, values, {scale});
}

TEST(QuantizedLstm, FollowsTheFloatOne) {
  constexpr float kStep = 1.0F / 128;
  Operands inputs = LstmStep();
  inputs.resize(20);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const bool bias = (index >= 12 && index <= 15) || index == 17;
    const bool wide = (index >= 9 && index <= 11) || index == 19;
    const OperandType narrow = index % 18 == 0 ? kTensorQuant8AsymmSigned : kTensorQuant8Symm;
    inputs[index] = bias   ? Quantized(inputs[index], kTensorInt32, kStep * kStep)
                    : wide ? Quantized(inputs[index], kTensorQuant16Symm, 1.0F / 2048)
                           : Quantized(inputs[index], narrow, kStep);
  }
  inputs = inputs + Omitted(4, kTensorQuant16Symm, 1) + FloatScalars({0, 0, 0, 0, 0, 0}) +
           IntScalar(0) + FloatScalar(kStep);
  const TestTensor hidden = OutputOf(kTensorQuant8AsymmSigned, {kStep});
  const Operands outputs = {hidden, OutputOf(kTensorQuant16Symm, {1.0F / 2048}), hidden};

  const Result<Operands> step = RunOperation(kQuantizedLstm, inputs, outputs);
  EXPECT_OK(CompareValues(step, {1, 2}, {0.341297 * 128, -0.182847 * 128}, 1, 0));
  EXPECT_OK(CompareValues(step, {1, 2}, {0.704315 * 2048, -0.310511 * 2048}, 2, 1));

  inputs[0] = Stored(kTensorQuant8AsymmSigned, {2, 1, 1}, {64, -128}, {kStep});
  EXPECT_OK(CompareValues(RunOperation(kIntegerSequenceLstm, inputs + BoolScalar(true), outputs),
                          {2, 1, 2}, {43.7, -23.4, 23.6, -27.6}, 1, 2));
}

TEST(QuantizedLstm, KeepsFourIntegerBitsInTheOlderCell) {
  // Both inputs are 0.5, so the gates' sums are 0, 1, 0.5 and -1.
  const auto byte = [](double value) {
    return Stored(kTensorQuant8Asymm, {1, 1}, {128 + 128 * value}, {1.0F / 128, 128});
  };
  Operands inputs = {byte(0.5)};
  for (const double weight : {0.5, 0.5, 0.25, -0.5, -0.5, 0.5, 0.75, -0.5}) {
    inputs.push_back(byte(weight));
  }
  for (const double bias : {0.0, 0.5, 0.0, -0.5}) {
    inputs.push_back(Stored(kTensorInt32, {1}, {bias * 16384}, {1.0F / 16384}));
  }
  const TestTensor cell = Stored(kTensorQuant16Symm, {1, 1}, {2048}, {1.0F / 2048});
  const Result<Operands> outputs = RunOperation(
      kQuantized16bitLstm, inputs + cell + byte(0.5),
      {OutputOf(cell.type, cell.quantization), OutputOf(kTensorQuant8Asymm, {1.0F / 128, 128})});
  EXPECT_OK(CompareValues(outputs, {1, 1}, {1970.4}, 1.5, 0));
  EXPECT_OK(CompareValues(outputs, {1, 1}, {153.7}, 1, 1));
}

/// One step of one unit, from x = 1 and a hidden state of 0.5.
Operands SequenceStep(const std::vector<float>& weights, const std::vector<float>& recurrent,
                      const std::vector<int32_t>& activations, bool variant) {
  const Shape shape{1, std::ssize(weights), 1};
  return {Floats({1, 1, 1}, {1}),
          Floats(shape, weights),
          Floats(shape, recurrent),
          OmittedTensor(kTensorFloat32),
          IntList({1}),
          Floats({1, 1, 1}, {0.5}),
          IntScalar(0),
          FloatScalar(0),
          IntList(activations),
          Filled(kTensorFloat32, {2 * std::ssize(activations)}, 0),
          BoolScalar(variant)};
}

TEST(SequenceCell, UsesTheGateOrderOfOnnx) {
  const auto hidden = [](float value) {
    return Operands{Floats({1, 1, 1, 1}, {value}), Floats({1, 1, 1}, {value})};
  };
  const auto gru = [](bool reset_after) {
    return With(SequenceStep({0.5, -0.5, 1}, {0.25, 0.5, -1}, {0, 1}, reset_after), 3,
                Floats({1, 6}, {0, 0, 0, 0, 0, 0.25}));
  };
  const Operands rnn = SequenceStep({2}, {3}, {2}, false);
  ExpectResults({
      {kSequenceRnn, rnn, hidden(3.5)},
      {kSequenceRnn, With(rnn, 4, IntList({0})), {hidden(0)[0], hidden(0.5)[1]}},
      {kSequenceGru, gru(false), hidden(0.595649)},
      {kSequenceGru, gru(true), hidden(0.573795)},
      {kSequenceLstm,
       SequenceStep({0.5, -0.5, 1, 0.25}, {0.25, 0.5, -1, 1}, {0, 1, 1}, false) +
           Floats({1, 1, 1}, {2}) + Omitted(1),
       hidden(0.407190) + Floats({1, 1, 1}, {1.658626})},
  });
}

}  // namespace
}  // namespace nnd
