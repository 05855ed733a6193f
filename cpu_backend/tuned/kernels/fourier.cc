// DFT along the axis before the last, with one signal in each lane of the vectors.
#include "core/ops/fourier.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

/// Empty if `length` has too large a prime factor.
std::vector<int64_t> Radices(int64_t length) {
  std::vector<int64_t> radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int64_t radix = 2; radix <= kMaxFourierRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<int64_t>();
}

/// A thread's scratch holds two arrays of samples, which the passes go back and forth between.
class FourierKernel final : public PreparedKernel {
 public:
  FourierKernel(const KernelRequest& request, const DftParams& params, Buffer roots)
      : params_(params),
        radices_(Radices(params.length)),
        input_(request.input(0).shape),
        output_(request.output(0).shape),
        threads_(request.target.threads),
        kernels_(request.kernels()),
        roots_(std::move(roots)) {}

  std::string_view name() const override { return "fourier"; }
  uint64_t scratch_bytes() const override { return threads_ * 2 * array_floats() * sizeof(float); }

  Status Run(const Frame& frame) const override {
    const int64_t signals = input_.elements(0, params_.axis);
    const int64_t lanes = kernels_.lanes;
    frame.team().For((signals + lanes - 1) / lanes, 2.0 * params_.length * (2 + radices_.size()),
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t first = begin * lanes; first < end * lanes; first += lanes) {
                         Transform(frame, first, std::min(lanes, signals - first),
                                   frame.scratch<float>() + thread * 2 * array_floats());
                       }
                     });
    return {};
  }

 private:
  int64_t array_floats() const { return RoundUp(params_.length * 2 * kernels_.lanes, 16); }
  int64_t signal_floats(const Shape& shape) const { return shape[params_.axis] * shape.back(); }
  /// From one number of a signal to the next, in an array.
  int64_t number_stride(const Shape& shape) const { return 2 * kernels_.lanes / shape.back(); }

  void Copy(const Plane& plane, const float* from, float* to) const {
    kernels_.copy_plane(plane, sizeof(float))(plane, reinterpret_cast<const std::byte*>(from),
                                              reinterpret_cast<std::byte*>(to));
  }

  /// Fills in the upper half of the spectrum of a real signal.
  void Mirror(float* samples) const {
    const int64_t lanes = kernels_.lanes;
    for (int64_t bin = params_.length / 2 + 1; bin < params_.length; ++bin) {
      const float* const from = samples + (params_.length - bin) * 2 * lanes;
      float* const imaginary = std::copy_n(from, lanes, samples + bin * 2 * lanes);
      std::transform(from + lanes, from + 2 * lanes, imaginary, std::negate());
    }
  }

  void Transform(const Frame& frame, int64_t first, int64_t count, float* samples) const {
    float* spare = samples + array_floats();
    std::fill_n(samples, array_floats(), 0.0F);
    const int64_t given = std::min(input_[params_.axis], params_.length) * input_.back();
    Copy({given, count, 1, signal_floats(input_), number_stride(input_), 1},
         frame.input<float>(0) + first * signal_floats(input_), samples);
    if (params_.inverse && params_.one_sided) Mirror(samples);
    int64_t done = 1;
    for (const int64_t radix : radices_) {
      kernels_.fourier_pass(
          {radix, done, params_.length / done / radix, roots_.as<float>(), samples, spare});
      std::swap(samples, spare);
      done *= radix;
    }
    if (params_.inverse) {
      kernels_.span(Function::kAffine)(samples, nullptr, nullptr, samples, array_floats(),
                                       {.scale = 1.0F / params_.length});
    }
    Copy({count, signal_floats(output_), 1, number_stride(output_), signal_floats(output_), 1},
         samples, frame.output<float>(0) + first * signal_floats(output_));
  }

  const DftParams params_;
  const std::vector<int64_t> radices_;
  const Shape input_;
  const Shape output_;
  const int threads_;
  const VectorKernels& kernels_;
  const Buffer roots_;
};

}  // namespace

MadeKernel MakeFourierKernel(const KernelRequest& request) {
  // The reference computes in double precision, and is quick enough for short signals.
  constexpr int64_t kMinLength = 32;
  constexpr int64_t kMaxLength = 1 << 16;
  const Result<DftParams> params = ParseDft(*NodeOperation(request.network, request.node));
  const Shape& shape = request.input(0).shape;
  if (!params.ok() || !IsFloat32(request.input(0)) || params->length < kMinLength ||
      params->length > kMaxLength || Radices(params->length).empty() ||
      shape.elements(params->axis + 1, shape.rank() - 1) != 1) {
    return nullptr;
  }
  NND_ASSIGN(Buffer roots, Buffer::Allocate(2 * params->length * sizeof(float),
                                            request.target.account, "a table"));
  const double turn = (params->inverse ? 2 : -2) * std::numbers::pi / params->length;
  for (int64_t k = 0; k < params->length; ++k) {
    roots.as<float>()[2 * k] = static_cast<float>(std::cos(turn * k));
    roots.as<float>()[2 * k + 1] = static_cast<float>(std::sin(turn * k));
  }
  return std::make_unique<FourierKernel>(request, *params, std::move(roots));
}

}  // namespace nnd::tuned
