// RANDOM_MULTINOMIAL without a seed, where all classes weigh the same. ONNX's random numbers are
// made of that.
#include <sys/random.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

/// SplitMix64, which needs no state but a count.
uint64_t RandomBits(uint64_t count) {
  uint64_t x = count * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

class UniformKernel final : public PreparedKernel {
 public:
  UniformKernel(const KernelRequest& request, std::unique_ptr<PreparedKernel> weighted)
      : logits_(request.input(0).shape.elements()),
        classes_(request.input(0).shape[1]),
        samples_(request.output(0).shape.elements()),
        weighted_(std::move(weighted)) {}

  std::string_view name() const override { return "random classes"; }
  uint64_t scratch_bytes() const override { return weighted_->scratch_bytes(); }

  Status Run(const Frame& frame) const override {
    const auto* const logits = frame.input<float>(0);
    uint64_t seed = 0;
    if (!std::isfinite(logits[0]) ||
        std::memcmp(logits, logits + 1, (logits_ - 1) * sizeof(float)) != 0 ||
        getrandom(&seed, sizeof seed, GRND_INSECURE) != sizeof seed) {
      return weighted_->Run(frame);
    }
    frame.team().For(samples_, 1, [&](int64_t begin, int64_t end, int) {
      int32_t* const samples = frame.output<int32_t>(0);
      for (int64_t i = begin; i < end; ++i) {
        samples[i] = static_cast<int32_t>((RandomBits(seed + i) >> 24) * classes_ >> 40);
      }
    });
    return {};
  }

 private:
  const int64_t logits_;
  const uint64_t classes_;
  const int64_t samples_;
  const std::unique_ptr<PreparedKernel> weighted_;
};

}  // namespace

MadeKernel MakeUniformKernel(const KernelRequest& request) {
  const int64_t logits = request.input(0).shape.elements();
  if (!IsFloat32(request.input(0)) || logits == 0 || logits > (1 << 24) || !request.constant(2) ||
      std::ranges::count(request.input(2).value.as<int32_t>(), 0) != 2) {
    return nullptr;
  }
  NND_ASSIGN(auto weighted, MakeReferenceKernel(request));
  return std::make_unique<UniformKernel>(request, std::move(weighted));
}

}  // namespace nnd::tuned
