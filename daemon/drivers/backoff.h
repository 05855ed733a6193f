#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "nnd/deadline.h"

namespace nnd {

/// Decides for how long a driver that keeps failing is set aside. Thread-safe.
class Backoff {
 public:
  static constexpr uint32_t kFaultsInARow = 5;
  static constexpr uint64_t kFirstPauseNs = 1'000'000'000;
  static constexpr uint64_t kLongestPauseNs = 64 * kFirstPauseNs;

  /// Counts `faults` more. From kFaultsInARow on, each one outside a pause starts a pause, twice as
  /// long as the last. Returns whether this did.
  bool Failed(uint64_t now_ns, uint32_t faults = 1);
  /// Forgives everything. Returns whether there was anything to forgive.
  bool Succeeded();

  /// When the latest pause ends, or ended.
  Deadline pause_end() const;

 private:
  mutable std::mutex mutex_;
  std::atomic<uint32_t> faults_ = 0;  // Read without the lock, after every execution.
  uint64_t pause_ns_ = 0;
  uint64_t pause_end_ns_ = 0;
};

}  // namespace nnd
