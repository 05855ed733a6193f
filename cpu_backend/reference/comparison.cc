#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

template <typename T, typename Predicate>
void Test(const KernelContext& op, const T* a, const T* b, Predicate predicate) {
  const Tensor& out = op.output(0);
  MapPairs(LoopNest::Broadcasting(out.shape, {out.shape, op.input(0).shape, op.input(1).shape}),
           out.as<uint8_t>(), a, b, predicate);
}

Status Compare(const KernelContext& op) {
  return VisitWide(op.input(0).type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* const a, WideInput<T>(op, 0));
    NND_ASSIGN(const T* const b, WideInput<T>(op, 1));
    switch (op.type()) {
      case kEqual: Test(op, a, b, [](T x, T y) { return x == y; }); break;
      case kNotEqual: Test(op, a, b, [](T x, T y) { return x != y; }); break;
      case kLess: Test(op, a, b, [](T x, T y) { return x < y; }); break;
      case kLessEqual: Test(op, a, b, [](T x, T y) { return x <= y; }); break;
      case kGreater: Test(op, a, b, [](T x, T y) { return x > y; }); break;
      default: Test(op, a, b, [](T x, T y) { return x >= y; }); break;
    }
    return {};
  });
}

Status Connect(const KernelContext& op) {
  Test(op, op.input(0).as<uint8_t>(), op.input(1).as<uint8_t>(),
       [both = op.type() == kLogicalAnd](bool x, bool y) { return both ? x && y : x || y; });
  return {};
}

Status LogicalNot(const KernelContext& op) {
  auto* out = op.output(0).as<uint8_t>();
  EachPaced(op.input(0).view<uint8_t>(), [&](const uint8_t value) { *out++ = value == 0 ? 1 : 0; });
  return {};
}

Status Select(const KernelContext& op) {
  NND_ASSIGN(const std::byte* const if_true, RescaledInput(op, 1));
  NND_ASSIGN(const std::byte* const if_false, RescaledInput(op, 2));
  const auto* const conditions = op.input(0).as<uint8_t>();
  const Tensor& output = op.output(0);
  LoopNest nest = LoopNest::Broadcasting(output.shape,
                                         {op.input(0).shape, op.input(1).shape, op.input(2).shape});
  VisitElementSize(ElementBytes(output.type()), [&]<typename T>() {
    const auto* const a = reinterpret_cast<const T*>(if_true);
    const auto* const b = reinterpret_cast<const T*>(if_false);
    for (T* out = output.as<T>(); !nest.done(); nest.Next()) {
      ForPaced(nest.length(), [&](int64_t i) {
        const auto at = [&](size_t tensor) { return nest.offset(tensor) + i * nest.step(tensor); };
        *out++ = conditions[at(0)] != 0 ? a[at(1)] : b[at(2)];
      });
    }
  });
  return {};
}

constexpr Kernel kComparisonKernels[] = {
    {kEqual, Compare},      {kNotEqual, Compare},  {kLess, Compare},
    {kLessEqual, Compare},  {kGreater, Compare},   {kGreaterEqual, Compare},
    {kLogicalAnd, Connect}, {kLogicalOr, Connect}, {kLogicalNot, LogicalNot},
    {kSelect, Select},
};

}  // namespace

std::span<const Kernel> ComparisonKernels() { return kComparisonKernels; }

}  // namespace nnd
