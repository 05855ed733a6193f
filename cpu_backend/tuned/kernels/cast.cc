// The casts that chains do not have.
#include <algorithm>
#include <type_traits>

#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

/// A uint8_t is a boolean.
template <typename From, typename To>
void CastSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count,
              const SpanParams& /*params*/) {
  const auto* const from = static_cast<const From*>(a);
  std::transform(from, from + count, static_cast<To*>(out), [](From value) -> To {
    if constexpr (sizeof(From) == 1 || sizeof(To) == 1) return value != 0 ? 1 : 0;
    if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) return Saturate<To>(value);
    return static_cast<To>(value);
  });
}

/// Returns `visit(T())` for the type of such elements, or null.
SpanKernel WithElement(OperandType type, const auto& visit) {
  switch (type) {
    case OperandType::kTensorBool8: return visit(uint8_t{});
    case OperandType::kTensorInt32: return visit(int32_t{});
    case OperandType::kTensorInt64: return visit(int64_t{});
    case OperandType::kTensorFloat32: return visit(float{});
    default: return nullptr;
  }
}

SpanKernel FindCast(OperandType from, OperandType to, const VectorKernels& kernels) {
  using enum OperandType;
  if (from == to) return nullptr;
  if (from == kTensorFloat16 && to == kTensorFloat32) return kernels.from_halves;
  if (from == kTensorFloat32 && to == kTensorFloat16) return kernels.to_halves;
  return WithElement(from, [&]<typename From>(From) {
    return WithElement(to, []<typename To>(To) -> SpanKernel { return CastSpan<From, To>; });
  });
}

class CastKernel final : public PreparedKernel {
 public:
  CastKernel(const KernelRequest& request, SpanKernel cast)
      : count_(request.input(0).shape.elements()),
        from_bytes_(ElementBytes(request.input(0).type)),
        to_bytes_(ElementBytes(request.output(0).type)),
        cast_(cast) {}

  std::string_view name() const override { return "cast"; }

  Status Run(const Frame& frame) const override {
    frame.team().For(count_, 0.2, [&](int64_t begin, int64_t end, int) {
      cast_(frame.input(0) + begin * from_bytes_, nullptr, nullptr,
            frame.output(0) + begin * to_bytes_, end - begin, {});
    });
    return {};
  }

 private:
  const int64_t count_;
  const int64_t from_bytes_;
  const int64_t to_bytes_;
  const SpanKernel cast_;
};

}  // namespace

MadeKernel MakeCastKernel(const KernelRequest& request) {
  const SpanKernel cast =
      FindCast(request.input(0).type, request.output(0).type, request.kernels());
  if (cast == nullptr) return nullptr;
  return std::make_unique<CastKernel>(request, cast);
}

}  // namespace nnd::tuned
