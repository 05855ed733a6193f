#pragma once

#include <compare>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

namespace nnd::serve {

/// Runs jobs on threads that come and go with the load. Thread-safe.
class Workers {
 public:
  /// A job's place in the queue. The least is first.
  struct Ticket {
    int rank = 0;
    uint64_t serial = 0;

    auto operator<=>(const Ticket&) const = default;
  };

  explicit Workers(uint32_t max_threads);
  /// Waits for every job.
  ~Workers();

  /// `job` must not throw.
  Ticket Submit(std::function<void()> job, int rank = 0);
  /// Takes a job out of the queue, unless it has begun.
  bool Withdraw(Ticket ticket);
  /// When a job last began.
  uint64_t last_start_ns() const;

 private:
  void AddThread();
  void Work();

  const uint32_t max_threads_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::map<Ticket, std::function<void()>> queue_;
  uint64_t serial_ = 0;
  uint64_t last_start_ns_ = 0;
  uint32_t threads_ = 0;
  uint32_t busy_ = 0;
  bool stopping_ = false;
};

}  // namespace nnd::serve
