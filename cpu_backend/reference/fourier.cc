#include "core/ops/fourier.h"

#include <algorithm>
#include <complex>
#include <numbers>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {
namespace {

using Complex = std::complex<double>;

int64_t SmallestFactor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

/// Stockham's mixed-radix transform: each pass merges transforms of length `done` into ones that
/// are a prime factor longer, moving between the two buffers. Returns the one with the result.
std::span<Complex> Transform(std::span<const Complex> roots, std::span<Complex> data,
                             std::span<Complex> spare) {
  const auto length = static_cast<int64_t>(data.size());
  for (int64_t done = 1; done < length; std::swap(data, spare)) {
    const int64_t radix = SmallestFactor(length / done);
    const int64_t stride = length / done / radix;
    for (int64_t bin = 0; bin < done * radix; ++bin) {
      Complex* const sums = &spare[bin * stride];
      FillPaced(sums, stride, Complex());
      for (int64_t part = 0; part < radix; ++part) {
        const Complex root = roots[bin * part * stride % length];
        const Complex* terms = &data[(bin % done * radix + part) * stride];
        ForPaced(stride, [&](int64_t at) { sums[at] += root * terms[at]; });
      }
    }
    done *= radix;
  }
  return data;
}

/// Reads the signal at `first`, whose `size` samples of `parts` numbers lie `step` numbers apart.
template <typename T>
void LoadSignal(const DftParams& params, const T* first, int64_t size, int64_t parts, int64_t step,
                std::span<Complex> signal) {
  ForPaced(params.length, [&](int64_t at) {
    const bool mirrored = params.inverse && params.one_sided && at > params.length / 2;
    const int64_t index = mirrored ? params.length - at : at;
    const Complex value =
        index < size ? Complex(first[index * step], parts == 2 ? first[index * step + 1] : 0) : 0;
    signal[at] = mirrored ? std::conj(value) : value;
  });
}

template <typename T>
Status DftAs(const KernelContext& op) {
  NND_ASSIGN(const DftParams params, ParseDft(op));
  NND_ASSIGN(const auto roots, op.Scratch<Complex>(params.length));
  NND_ASSIGN(const auto signal, op.Scratch<Complex>(params.length));
  NND_ASSIGN(const auto spare, op.Scratch<Complex>(params.length));
  const auto length = static_cast<double>(params.length);
  const double turn = (params.inverse ? 2 : -2) * std::numbers::pi / length;
  ForPaced(roots.size(),
           [&](int64_t k) { roots[k] = std::polar(1.0, turn * static_cast<double>(k)); });

  const Shape& in = op.input(0).shape;
  const Shape& out = op.output(0).shape;
  const size_t axis = params.axis;
  const int64_t inner = in.elements(axis + 1, in.rank() - 1);
  for (int64_t line = 0; line < in.elements(0, axis) * inner; ++line) {
    const auto start = [&](const Shape& shape) {
      return (line / inner * shape[axis] * inner + line % inner) * shape.back();
    };
    LoadSignal(params, op.input(0).as<T>() + start(in), in[axis], in.back(), inner * in.back(),
               signal);
    const std::span<Complex> bins = Transform(roots, signal, spare);
    ForPaced(out[axis], [&](int64_t at) {
      T* result = op.output(0).as<T>() + start(out) + at * inner * out.back();
      const Complex value = params.inverse ? bins[at] / length : bins[at];
      result[0] = static_cast<T>(value.real());
      if (out.back() == 2) result[1] = static_cast<T>(value.imag());
    });
  }
  return {};
}

Status Dft(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return DftAs<T>(op); });
}

constexpr Kernel kFourierKernels[] = {{OpType::kDft, Dft, true}};

}  // namespace

std::span<const Kernel> FourierKernels() { return kFourierKernels; }

}  // namespace nnd
