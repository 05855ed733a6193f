// Fourier transforms and their windows.
#include <numbers>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

Value Dft(Value x, Value length, Value axis, bool inverse, bool one_sided) {
  Emitter& g = x.emitter();
  return Emit(kDft, {x, length, axis, BoolParameter(g, inverse), BoolParameter(g, one_sided)},
              x.Like(x.rank()));
}

Status LowerDft(Node& n) {
  const Value axis = n.Has(2) ? n.In(2) : Int64s(n.g(), {n.Int("axis", n.opset() < 20 ? 1 : -2)});
  return n.Return(Dft(n.In(0), n.Optional(1), axis, n.Flag("inverse"), n.Flag("onesided")));
}

Status LowerStft(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0).rank() == 2 ? Unsqueeze(n.In(0), {2}) : n.In(0);
  const auto count = [&](size_t index) { return Reshape(Cast(n.In(index), kTensorInt64), {1}); };
  const Value step = count(1);
  const Value length = n.Has(3) ? count(3) : n.Has(2) ? Dim(n.In(2), 0) : Dim(x, 1);
  const Value starts = Iota((Dim(x, 1) - length) / step + 1) * step;
  Value frames = Take(x, 1, Unsqueeze(starts, {1}) + Iota(length));
  if (n.Has(2)) frames = frames * Unsqueeze(n.In(2), {1});
  return n.Return(
      Dft(frames, Omitted(g, kTensorInt64), Int64s(g, {2}), false, n.Flag("onesided", true)));
}

/// a0 - a1 cos(t) + a2 cos(2t), over one period of t.
Status ReturnCosineWindow(Node& n, double a0, double a1, double a2 = 0) {
  const OperandType type = n.Type("output_datatype", kTensorFloat32);
  const OperandType real = type == kTensorFloat64 ? type : kTensorFloat32;
  const Value period = Cast(n.In(0), real) + (n.Flag("periodic", true) ? 0 : -1);
  const Value t = Cast(Iota(n.In(0)), real) * (2 * std::numbers::pi) / period;
  const Value window = Unary(kCos, t) * -a1 + Unary(kCos, t * 2) * a2 + a0;
  return n.Return(Cast(window, type));
}

Status LowerHannWindow(Node& n) { return ReturnCosineWindow(n, 0.5, 0.5); }
Status LowerBlackmanWindow(Node& n) { return ReturnCosineWindow(n, 0.42, 0.5, 0.08); }

Status LowerHammingWindow(Node& n) {
  if (n.opset() < 29) return ReturnCosineWindow(n, 25.0 / 46, 21.0 / 46);
  return ReturnCosineWindow(n, n.Float("alpha", 0.54F), n.Float("beta", 0.46F));
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", LowerBlackmanWindow, "output_datatype periodic"},
    {"DFT", LowerDft, "axis inverse onesided"},
    {"HammingWindow", LowerHammingWindow, "output_datatype periodic alpha beta"},
    {"HannWindow", LowerHannWindow, "output_datatype periodic"},
    {"STFT", LowerStft, "onesided"},
};

}  // namespace

std::span<const Operator> SignalOperators() { return kSignalOperators; }

}  // namespace nnd::onnx
