#pragma once

#include <cstdint>
#include <span>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/quantized.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {

/// Turns sums of products of inputs 0 and 1, less their zero points, into output 0: adds the bias,
/// rescales quantized sums as TFLite's reference kernels do, and applies the activation.
class OutputStage {
 public:
  /// `bias` may be null or omitted. `op` is borrowed.
  static Result<OutputStage> Create(const KernelContext& op, const Tensor* bias, int64_t channels,
                                    Activation activation);

  /// Writes the results of consecutive channels. Overwrites `sums`.
  void Store(std::span<double> sums, int64_t first_channel, Run run) const;

 private:
  OutputStage() = default;

  const Tensor* output_ = nullptr;
  std::span<double> bias_;
  std::span<FixedPointMultiplier> multipliers_;  // Empty for floats.
  Range<double> float_range_;
  Range<int32_t> stored_range_;
};

}  // namespace nnd
