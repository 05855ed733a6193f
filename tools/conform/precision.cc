#include "tools/conform/precision.h"

#include <algorithm>
#include <cmath>

#include "core/base/errors.h"
#include "core/ops/op_context.h"
#include "tools/random_graph/random_graph.h"

namespace nnd::conform {
namespace {

/// As shares of the tolerance.
struct MeanLimits {
  double bias;
  double mean_square;
};
// Rounding down or towards zero is a step off half the time. Breaking ties another way is so a
// quarter of the time at most.
constexpr MeanLimits kRoundsToNearest{0.3, 0.35};
constexpr MeanLimits kRoundsOtherwise{0.75, 0.75};

bool IsSolo(OpType type) {
  static const auto* const kForms = new std::vector<OpForm>(SoloOpForms());
  return std::ranges::find(*kForms, type, &OpForm::op) != kForms->end();
}

}  // namespace

Tolerance ToleranceFor(const DeviceInfo& device, const Graph& graph, int64_t wide_dim) {
  const std::vector<Operation>& operations = graph.main().operations;
  const auto count = static_cast<double>(operations.size());
  Tolerance tolerance = Tolerance::For(graph);
  tolerance.float32 = std::max(tolerance.float32, device.float32_error * count);
  tolerance.float16 = std::max(tolerance.float16, device.float32_error * count);
  tolerance.quantized = std::max(tolerance.quantized, device.quantized_error_steps * count);
  // The error of a sum grows with the root of its length.
  double factor = std::sqrt(std::max(1.0, static_cast<double>(wide_dim) / 16));
  if (IsSolo(operations.front().type)) {
    // A cell or a loop is several operations in a row.
    factor *= 2;
    tolerance.quantized *= 2;
    tolerance.quantized16_factor = 16;
  }
  tolerance.float32 *= factor;
  tolerance.float16 *= factor;
  return tolerance;
}

int Float32BitsOf(const DeviceInfo& device) {
  constexpr int kFloat16Bits = 11;
  constexpr int kBfloat16Bits = 8;
  if (device.float32_error == 0) return kFloat32Bits;
  return device.float32_error < 2 * Tolerance().float16 ? kFloat16Bits : kBfloat16Bits;
}

Status CheckBiasAndNoise(const DeviceInfo& device, OperandType type, const ErrorSums& sums) {
  if (sums.count == 0) return {};
  const bool declared = device.quantized_error_steps != 0 && kQuant8Tensors.contains(type);
  const MeanLimits limits = declared ? kRoundsOtherwise : kRoundsToNearest;
  // The mean of a few may be far out by chance.
  const double chance = 2 / std::sqrt(sums.count);
  const double bias = sums.sum / sums.count;
  const double mean_square = sums.squares / sums.count;
  if (std::abs(bias) > limits.bias + chance) {
    return OpFailed(
        "its results are biased: the mean error of {} elements is {:+.2f} of the tolerance, "
        "expected at most {}",
        sums.count, bias, limits.bias);
  }
  if (mean_square > limits.mean_square + chance) {
    return OpFailed(
        "its results are noisy: the mean square error of {} elements is {:.2f} of the tolerance's "
        "square, expected at most {}",
        sums.count, mean_square, limits.mean_square);
  }
  return {};
}

}  // namespace nnd::conform
