// Running totals of executions. Thread-safe, though a reader may see one update in part.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace nnd::daemon {

struct Usage {
  void Add(bool succeeded, uint64_t queued, uint64_t running) {
    executions.fetch_add(1, std::memory_order_relaxed);
    running_ns.fetch_add(running, std::memory_order_relaxed);
    if (!succeeded) failures.fetch_add(1, std::memory_order_relaxed);
    if (queued != 0) queued_ns.fetch_add(queued, std::memory_order_relaxed);
  }

  std::atomic<uint64_t> executions = 0;
  std::atomic<uint64_t> failures = 0;
  std::atomic<uint64_t> queued_ns = 0;
  std::atomic<uint64_t> running_ns = 0;
};

struct LatencyHistogram {
  static constexpr std::array<uint64_t, 12> kBoundsNs = {
      10'000,     30'000,     100'000,     300'000,     1'000'000,     3'000'000,
      10'000'000, 30'000'000, 100'000'000, 300'000'000, 1'000'000'000, 3'000'000'000};

  void Add(uint64_t latency_ns) {
    const auto bucket = std::ranges::lower_bound(kBoundsNs, latency_ns) - kBoundsNs.begin();
    counts[bucket].fetch_add(1, std::memory_order_relaxed);
    total_ns.fetch_add(latency_ns, std::memory_order_relaxed);
  }

  /// The last is for what is past every bound.
  std::array<std::atomic<uint64_t>, kBoundsNs.size() + 1> counts{};
  std::atomic<uint64_t> total_ns = 0;
};

}  // namespace nnd::daemon
