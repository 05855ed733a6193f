#include <algorithm>
#include <cmath>
#include <numbers>

#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// `function` is called with `parameter`, which most functions have no use for.
template <typename T>
Status MapWith(const KernelContext& op, T (*function)(T, T), T parameter = 0) {
  NND_ASSIGN(const T* const in, WideInput<T>(op, 0));
  NND_ASSIGN(T* const out, WideStorage<T>(op, op.output(0)));
  std::transform(in, in + op.input(0).elements(), out, [=](T x) { return function(x, parameter); });
  StoreWide(out, op.output(0));
  return {};
}

template <auto kFunction>
Status MapReals(const KernelContext& op) {
  return MapWith<float>(op, [](float x, float /*parameter*/) -> float { return kFunction(x); });
}

template <auto kFunction>
Status MapNumbers(const KernelContext& op) {
  if (kRealTensors.contains(op.input(0).type())) return MapReals<kFunction>(op);
  return MapWith<int64_t>(op,
                          [](int64_t x, int64_t /*parameter*/) -> int64_t { return kFunction(x); });
}

template <int kMin, int kMax>
constexpr auto kClamp = []<typename T>(T x) { return std::clamp<T>(x, kMin, kMax); };
constexpr auto kRectify = []<typename T>(T x) { return std::max<T>(x, 0); };
constexpr auto kSignum = []<typename T>(T x) { return x > 0 ? T{1} : (x < 0 ? T{-1} : x); };
constexpr auto kNegate = []<typename T>(T x) { return WideMul(x, T{-1}); };
constexpr auto kMagnitude = []<typename T>(T x) { return std::signbit(x) ? kNegate(x) : x; };

float Logistic(float x) { return 1 / (1 + std::exp(-x)); }
float HardSwish(float x) { return x * (std::clamp(x + 3, 0.F, 6.F) / 6); }
float Rsqrt(float x) { return 1 / std::sqrt(x); }
float Softplus(float x) { return std::max(x, 0.F) + std::log1p(std::exp(-std::abs(x))); }

float ExactGelu(float x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<float>); }
float TanhGelu(float x) {
  constexpr float kSlope = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x / 2 * (1 + std::tanh(kSlope * (x + 0.044715F * x * x * x)));
}

Status Gelu(const KernelContext& op) {
  NND_ASSIGN(const bool approximate, op.Bool(1));
  return approximate ? MapReals<TanhGelu>(op) : MapReals<ExactGelu>(op);
}

Status Elu(const KernelContext& op) {
  NND_ASSIGN(const float alpha, op.Float(1));
  return MapWith<float>(
      op, [](float x, float a) { return std::max(x, 0.F) + (x < 0 ? a * std::expm1(x) : 0); },
      alpha);
}

constexpr Kernel kKernels[] = {
    {kRelu, MapNumbers<kRectify>},
    {kRelu1, MapNumbers<kClamp<-1, 1>>},
    {kRelu6, MapNumbers<kClamp<0, 6>>},
    {kAbs, MapNumbers<kMagnitude>},
    {kNeg, MapNumbers<kNegate>},
    {kSign, MapNumbers<kSignum>},
    {kElu, Elu},
    {kGelu, Gelu},
    {kLogistic, MapReals<Logistic>},
    {kHardSwish, MapReals<HardSwish>},
    {kRsqrt, MapReals<Rsqrt>},
    {kSoftplus, MapReals<Softplus>},
    {kTanh, MapReals<tanhf>},
    {kFloor, MapReals<floorf>},
    {kCeil, MapReals<ceilf>},
    {kRound, MapReals<nearbyintf>},
    {kExp, MapReals<expf>},
    {kLog, MapReals<logf>},
    {kSqrt, MapReals<sqrtf>},
    {kErf, MapReals<erff>},
    {kSin, MapReals<sinf>},
    {kCos, MapReals<cosf>},
    {kTan, MapReals<tanf>},
    {kAsin, MapReals<asinf>},
    {kAcos, MapReals<acosf>},
    {kAtan, MapReals<atanf>},
    {kSinh, MapReals<sinhf>},
    {kCosh, MapReals<coshf>},
    {kAsinh, MapReals<asinhf>},
    {kAcosh, MapReals<acoshf>},
    {kAtanh, MapReals<atanhf>},
};

}  // namespace

std::span<const Kernel> UnaryKernels() { return kKernels; }

}  // namespace nnd
