#include "core/graph/loop_timer.h"

#include "core/base/errors.h"

namespace nnd {

uint64_t LoopTimer::RunningNs() const {
  const uint64_t queued_ns = request_.control != nullptr ? request_.control->queued_ns() : 0;
  return NowNs() - queued_ns - discounted_ns_;
}

Status LoopTimer::TimedOut() const {
  return Fail(Code::kMissedDeadlineTransient, "the loop ran past its timeout of {} ms",
              request_.loop_timeout_ns / 1'000'000);
}

}  // namespace nnd
