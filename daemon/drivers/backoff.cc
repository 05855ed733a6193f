#include "daemon/drivers/backoff.h"

#include <algorithm>

namespace nnd::daemon {

bool Backoff::Failed(uint64_t now_ns, uint32_t faults) {
  const std::scoped_lock lock(mutex_);
  faults_ = std::min(faults_ + faults, kFaultsInARow);
  if (faults_ < kFaultsInARow || now_ns < pause_end_ns_) return false;
  pause_ns_ = std::clamp(2 * pause_ns_, kFirstPauseNs, kLongestPauseNs);
  pause_end_ns_ = now_ns + pause_ns_;
  return true;
}

bool Backoff::FailedFor(uint32_t uid, uint64_t now_ns) {
  {
    const std::scoped_lock lock(mutex_);
    vouches_until_ns_.erase(uid);
    std::erase_if(vouches_until_ns_, [&](const auto& user) { return user.second <= now_ns; });
    if (!vouches_until_ns_.empty()) return false;
  }
  return Failed(now_ns);
}

bool Backoff::Succeeded(uint32_t uid, uint64_t now_ns) {
  const std::scoped_lock lock(mutex_);
  vouches_until_ns_[uid] = now_ns + kLongestPauseNs;
  if (faults_ == 0) return false;
  faults_ = 0;
  pause_ns_ = 0;
  pause_end_ns_ = 0;
  return true;
}

Deadline Backoff::pause_end() const {
  const std::scoped_lock lock(mutex_);
  return {pause_end_ns_};
}

}  // namespace nnd::daemon
