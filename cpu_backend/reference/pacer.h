#pragma once

#include <cstdint>

#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// Calls KernelContext::Checkpoint about once a millisecond, going by the work reported to it.
class Pacer {
 public:
  explicit Pacer(const KernelContext& op) : op_(op) {}

  Status Advance(int64_t steps) {
    steps_ += steps;
    if (steps_ < kStepsPerCheckpoint) return {};
    steps_ = 0;
    return op_.Checkpoint();
  }

 private:
  static constexpr int64_t kStepsPerCheckpoint = 1 << 18;

  const KernelContext& op_;
  int64_t steps_ = 0;
};

}  // namespace nnd
