#include "tools/random_graph/compare.h"

#include <algorithm>
#include <cmath>

#include "core/base/errors.h"

namespace nnd {
namespace {

/// Of a tensor's finite elements.
struct Spread {
  double root_mean_square = 0;
  double least = INFINITY;
  double most = -INFINITY;
};

Spread SpreadOf(OperandType type, const Bytes& bytes, size_t count) {
  Spread spread;
  double squares = 0;
  for (size_t i = 0; i < count; ++i) {
    const double value = ElementAt(type, bytes, i);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    spread.least = std::min(spread.least, value);
    spread.most = std::max(spread.most, value);
  }
  spread.root_mean_square = std::sqrt(squares / static_cast<double>(count));
  return spread;
}

/// 0 for what is not a float.
double RelativeTolerance(OperandType type, const Tolerance& tolerance) {
  using enum OperandType;
  if (type == kTensorFloat32 || type == kFloat32 || type == kTensorFloat64)
    return tolerance.float32;
  return type == kTensorFloat16 || type == kFloat16 ? tolerance.float16 : 0;
}

}  // namespace

Tolerance Tolerance::For(const Graph& graph) {
  const auto count = static_cast<double>(graph.main().operations.size());
  const Tolerance one;
  return {(graph.relaxed ? one.float16 : one.float32) * count, one.float16 * count,
          one.quantized * count};
}

Status CompareTensors(const Operand& operand, const TensorValue& expected,
                      const TensorValue& actual, const Tolerance& tolerance, ErrorSums* sums) {
  if (expected.shape != actual.shape || expected.bytes.size() != actual.bytes.size()) {
    return OpFailed("the shape is {}, expected {}", ToString(actual.shape),
                    ToString(expected.shape));
  }
  const OperandType type = operand.type;
  const auto count = static_cast<size_t>(expected.shape.elements());
  const double relative = RelativeTolerance(type, tolerance);
  const double steps = (operand.quantization.scale != 0 ? tolerance.quantized : 0) *
                       (ElementBytes(type) == 2 ? tolerance.quantized16_factor : 1);
  const Spread spread = SpreadOf(type, expected.bytes, count);
  size_t wrong = 0;
  size_t worst = 0;
  double worst_error = 0;
  for (size_t i = 0; i < count; ++i) {
    const double want = ElementAt(type, expected.bytes, i);
    const double got = ElementAt(type, actual.bytes, i);
    const double allowed = steps + relative * (1 + std::abs(want) + spread.root_mean_square);
    const bool clamped = want == got && (want == spread.least || want == spread.most);
    if (sums != nullptr && allowed > 0 && std::isfinite(got - want) && !clamped) {
      const double share = (got - want) / allowed;
      *sums = {sums->count + 1, sums->sum + share, sums->squares + share * share};
    }
    if (want == got || (std::isnan(want) && std::isnan(got))) continue;
    const double error = std::isfinite(want - got) ? std::abs(want - got) : INFINITY;
    if (std::isfinite(error) && error <= allowed) continue;
    ++wrong;
    if (error > worst_error) {
      worst = i;
      worst_error = error;
    }
  }
  if (wrong == 0) return {};
  return OpFailed("{} of {} elements are wrong; element {} is {:.7g}, expected {:.7g}", wrong,
                  count, worst, ElementAt(type, actual.bytes, worst),
                  ElementAt(type, expected.bytes, worst));
}

Status CompareOutputs(const Graph& graph, std::span<const TensorValue> expected,
                      std::span<const TensorValue> actual, const Tolerance& tolerance,
                      ErrorSums* sums) {
  for (size_t i = 0; i < graph.main().outputs.size(); ++i) {
    const Status status =
        CompareTensors(graph.main().output(i), expected[i], actual[i], tolerance, sums);
    if (!status.ok()) return status.Within(fmt::format("output {}", i));
  }
  return {};
}

}  // namespace nnd
