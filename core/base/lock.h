#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <tuple>

#include "core/base/wait_limit.h"

namespace nnd {

/// The result is false if `deadline`, or a WaitLimit, came first.
inline std::unique_lock<std::timed_mutex> LockBefore(Deadline deadline, std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  std::ignore = WaitLimit::Wait(deadline, [&](Deadline until) {
    // More would overflow the clock.
    const uint64_t wait_ns = std::min<uint64_t>(until.remaining_ns(), INT64_MAX / 2);
    return lock.try_lock_for(std::chrono::nanoseconds(wait_ns));
  });
  return lock;
}

}  // namespace nnd
