// The Fourier transform of audio front ends, and what reads its complex results.
#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

using enum OpType;

Value Transform(const Node& n, Value x, Value length, int64_t axis, bool one_sided) {
  return Emit(kDft,
              {x, length, Number(n.g(), OperandType::kTensorInt64, static_cast<double>(axis)),
               n.Bool(false), n.Bool(one_sided)},
              x.Like(x.rank()));
}

Results RealFft2d(const Node& n) {
  const Value x = n.in(0);
  const Value lengths = n.in(1);
  const auto known = lengths.elements() == 2 ? lengths.ints() : std::nullopt;
  const auto length = [&](int64_t at) {
    return known ? Int64s(n.g(), {(*known)[at]}) : Slice(lengths, 0, at, at + 1);
  };
  if (n.result().type != TensorType::kComplex64) return n.Refuse("a result other than complex64");
  const Value rows = Transform(n, Unsqueeze(x, {-1}), length(1), -2, true);
  // The converter writes a transform of one dimension as one of a single row.
  if (known && known->front() == 1 && n.fixed_dim(0, -2) == 1) return rows;
  return Transform(n, rows, length(0), -3, false);
}

Value Complex(const Node& n) {
  if (n.tensor(0).type != TensorType::kComplex64) return n.Refuse("input other than complex64");
  return n.disguised(0);
}

Results RealPart(const Node& n) { return ComplexPart(n, 0); }
Results ImaginaryPart(const Node& n) { return ComplexPart(n, 1); }

Results Magnitude(const Node& n) {
  const Value z = Complex(n);
  return Unary(kSqrt, Reduce(kReduceSum, z * z, {-1}, false));
}

constexpr Operator kSignalOperators[] = {
    {.name = "RFFT2D", .lower = RealFft2d, .disguises = true},
    {"REAL", RealPart},
    {"IMAG", ImaginaryPart},
    {"COMPLEX_ABS", Magnitude},
};

}  // namespace

Value ComplexPart(const Node& n, int64_t part) {
  return Squeeze(Slice(Complex(n), -1, part, part + 1), {-1});
}

std::span<const Operator> SignalOperators() { return kSignalOperators; }

}  // namespace nnd::tflite
