#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "nnd/deadline.h"

namespace nnd {

/// The result is false if `deadline` came first.
inline std::unique_lock<std::timed_mutex> LockBefore(Deadline deadline, std::timed_mutex& mutex) {
  if (deadline.never()) return std::unique_lock(mutex);
  // More would overflow the clock.
  const uint64_t wait_ns = std::min<uint64_t>(deadline.remaining_ns(), INT64_MAX / 2);
  return {mutex, std::chrono::nanoseconds(wait_ns)};
}

}  // namespace nnd
