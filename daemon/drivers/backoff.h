#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "nnd/deadline.h"

namespace nnd::daemon {

/// Decides for how long a driver that keeps failing is set aside. Thread-safe.
class Backoff {
 public:
  static constexpr uint32_t kFaultsInARow = 5;
  static constexpr uint64_t kFirstPauseNs = 1'000'000'000;
  static constexpr uint64_t kLongestPauseNs = 64 * kFirstPauseNs;

  /// Counts `faults` more. From kFaultsInARow on, each one outside a pause starts a pause, twice as
  /// long as the last. Returns whether this did.
  bool Failed(uint64_t now_ns, uint32_t faults = 1);
  /// The same for an error that one user's data may have caused. It does not count while the driver
  /// works for another user, from whom it could otherwise be kept at will.
  bool FailedFor(uint32_t uid, uint64_t now_ns);
  /// Forgives everything. Returns whether there was anything to forgive.
  bool Succeeded(uint32_t uid, uint64_t now_ns);

  /// When the latest pause ends, or ended.
  Deadline pause_end() const;

 private:
  mutable std::mutex mutex_;
  uint32_t faults_ = 0;
  uint64_t pause_ns_ = 0;
  uint64_t pause_end_ns_ = 0;
  /// By user: until when their latest execution, a good one, speaks for the driver.
  std::map<uint32_t, uint64_t> vouches_until_ns_;
};

}  // namespace nnd::daemon
