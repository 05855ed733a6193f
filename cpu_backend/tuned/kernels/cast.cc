// The casts that chains do not have.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "core/base/half.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

template <typename From, typename To>
class CastKernel final : public PreparedKernel {
 public:
  explicit CastKernel(const KernelRequest& request) : count_(request.input(0).shape.elements()) {}

  std::string_view name() const override { return "cast"; }

  Status Run(const Frame& frame) const override {
    constexpr double kElementNs = std::is_same_v<From, Half> || std::is_same_v<To, Half> ? 2 : 0.3;
    frame.team().For(count_, kElementNs, [&](int64_t begin, int64_t end, int) {
      const From* const from = frame.input<From>(0);
      std::transform(from + begin, from + end, frame.output<To>(0) + begin,
                     [](From value) { return static_cast<To>(value); });
    });
    return {};
  }

 private:
  const int64_t count_;
};

}  // namespace

MadeKernel MakeCastKernel(const KernelRequest& request) {
  using enum OperandType;
  const std::pair types(request.input(0).type, request.output(0).type);
  if (types == std::pair(kTensorInt32, kTensorInt64)) {
    return std::make_unique<CastKernel<int32_t, int64_t>>(request);
  }
  if (types == std::pair(kTensorInt64, kTensorFloat32)) {
    return std::make_unique<CastKernel<int64_t, float>>(request);
  }
  if (types == std::pair(kTensorFloat16, kTensorFloat32)) {
    return std::make_unique<CastKernel<Half, float>>(request);
  }
  if (types == std::pair(kTensorFloat32, kTensorFloat16)) {
    return std::make_unique<CastKernel<float, Half>>(request);
  }
  return nullptr;
}

}  // namespace nnd::tuned
