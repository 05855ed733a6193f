#include <algorithm>
#include <cmath>
#include <numbers>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// `function` is called with `parameter`, which most functions have no use for.
template <typename T>
Status MapWith(const KernelContext& op, T (*function)(T, T), T parameter = 0) {
  NND_ASSIGN(const T* const in, WideInput<T>(op, 0));
  NND_ASSIGN(T* const out, WideStorage<T>(op, op.output(0)));
  ForPaced(op.input(0).elements(), [&](int64_t i) { out[i] = function(in[i], parameter); });
  StoreWide(out, op.output(0));
  return {};
}

template <auto kFunction, typename T>
Status MapAs(const KernelContext& op) {
  return MapWith<T>(op, [](T x, T /*parameter*/) -> T { return kFunction(x); });
}

template <auto kFunction>
Status MapReals(const KernelContext& op) {
  return VisitFloat(op.input(0).type(), [&]<typename T>() { return MapAs<kFunction, T>(op); });
}

template <auto kFunction>
Status MapNumbers(const KernelContext& op) {
  return VisitWide(op.input(0).type(), [&]<typename T>() { return MapAs<kFunction, T>(op); });
}

/// For a function of the C library, which has a name for each precision.
template <float (*kSingle)(float), double (*kDouble)(double)>
Status MapLibrary(const KernelContext& op) {
  return op.input(0).type() == OperandType::kTensorFloat64 ? MapAs<kDouble, double>(op)
                                                           : MapAs<kSingle, float>(op);
}

template <int kMin, int kMax>
constexpr auto kClamp = []<typename T>(T x) { return std::clamp<T>(x, kMin, kMax); };
constexpr auto kRectify = []<typename T>(T x) { return std::max<T>(x, 0); };
constexpr auto kSignum = []<typename T>(T x) { return x > 0 ? T{1} : (x < 0 ? T{-1} : x); };
constexpr auto kNegate = []<typename T>(T x) { return WideMul(x, T{-1}); };
constexpr auto kMagnitude = []<typename T>(T x) { return std::signbit(x) ? kNegate(x) : x; };

constexpr auto kSigmoid = []<typename T>(T x) { return 1 / (1 + std::exp(-x)); };
constexpr auto kHardGate = []<typename T>(T x) { return x * (std::clamp<T>(x + 3, 0, 6) / 6); };
constexpr auto kInverseRoot = []<typename T>(T x) { return 1 / std::sqrt(x); };
constexpr auto kSmoothRectify = []<typename T>(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
};

constexpr auto kExactGelu = []<typename T>(T x) {
  return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>);
};
/// (1 + tanh(u)) / 2 is the sigmoid of 2u, which does not cancel for negative u.
constexpr auto kTanhGelu = []<typename T>(T x) {
  constexpr T kSlope = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return x * kSigmoid(kSlope * (x + static_cast<T>(0.044715) * x * x * x));
};

Status Gelu(const KernelContext& op) {
  NND_ASSIGN(const bool approximate, op.Bool(1));
  return approximate ? MapReals<kTanhGelu>(op) : MapReals<kExactGelu>(op);
}

Status Elu(const KernelContext& op) {
  NND_ASSIGN(const float alpha, op.Float(1));
  return VisitFloat(op.input(0).type(), [&]<typename T>() {
    return MapWith<T>(op, [](T x, T a) { return x < 0 ? a * std::expm1(x) : x; }, alpha);
  });
}

constexpr Kernel kUnaryKernels[] = {
    {kRelu, MapNumbers<kRectify>},
    {kRelu1, MapNumbers<kClamp<-1, 1>>},
    {kRelu6, MapNumbers<kClamp<0, 6>>},
    {kAbs, MapNumbers<kMagnitude>},
    {kNeg, MapNumbers<kNegate>},
    {kSign, MapNumbers<kSignum>},
    {kElu, Elu},
    {kGelu, Gelu},
    {kLogistic, MapReals<kSigmoid>},
    {kHardSwish, MapReals<kHardGate>},
    {kRsqrt, MapReals<kInverseRoot>},
    {kSoftplus, MapReals<kSmoothRectify>},
    {kTanh, MapLibrary<tanhf, tanh>},
    {kFloor, MapLibrary<floorf, floor>},
    {kCeil, MapLibrary<ceilf, ceil>},
    {kRound, MapLibrary<nearbyintf, nearbyint>},
    {kExp, MapLibrary<expf, exp>},
    {kLog, MapLibrary<logf, log>},
    {kSqrt, MapLibrary<sqrtf, sqrt>},
    {kErf, MapLibrary<erff, erf>},
    {kSin, MapLibrary<sinf, sin>},
    {kCos, MapLibrary<cosf, cos>},
    {kTan, MapLibrary<tanf, tan>},
    {kAsin, MapLibrary<asinf, asin>},
    {kAcos, MapLibrary<acosf, acos>},
    {kAtan, MapLibrary<atanf, atan>},
    {kSinh, MapLibrary<sinhf, sinh>},
    {kCosh, MapLibrary<coshf, cosh>},
    {kAsinh, MapLibrary<asinhf, asinh>},
    {kAcosh, MapLibrary<acoshf, acosh>},
    {kAtanh, MapLibrary<atanhf, atanh>},
};

}  // namespace

std::span<const Kernel> UnaryKernels() { return kUnaryKernels; }

}  // namespace nnd
