#include "daemon/drivers/backoff.h"

#include <algorithm>

namespace nnd {

bool Backoff::Failed(uint64_t now_ns, uint32_t faults) {
  const std::scoped_lock lock(mutex_);
  faults_ = std::min(faults_ + faults, kFaultsInARow);
  if (faults_ < kFaultsInARow || now_ns < pause_end_ns_) return false;
  pause_ns_ = std::clamp(2 * pause_ns_, kFirstPauseNs, kLongestPauseNs);
  pause_end_ns_ = now_ns + pause_ns_;
  return true;
}

bool Backoff::Succeeded() {
  if (faults_.load(std::memory_order_relaxed) == 0) return false;
  const std::scoped_lock lock(mutex_);
  faults_ = 0;
  pause_ns_ = 0;
  pause_end_ns_ = 0;
  return true;
}

Deadline Backoff::pause_end() const {
  const std::scoped_lock lock(mutex_);
  return {pause_end_ns_};
}

}  // namespace nnd
