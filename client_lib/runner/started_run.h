#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "core/ipc/caller/fork.h"
#include "nnd/deadline.h"
#include "nnd/event.h"

namespace nnd {

/// Blocking work on a thread of its own, after some events. It is for runs that take several trips
/// to the daemon or may be cancelled, which the library's shared thread does not carry.
class StartedRun {
 public:
  struct Plan {
    std::vector<Event> dependencies;
    Deadline deadline;
    std::stop_token stop;
    /// Its waits end when the run is cancelled.
    std::function<Status()> work;
  };

  static Result<std::unique_ptr<StartedRun>> Start(Plan plan);
  /// Cancels, and waits. Requires: `!lost()`.
  ~StartedRun();

  /// Happens just after `ended()` becomes true.
  const Event& event() const { return event_; }
  bool ended() const { return ended_.load(std::memory_order_acquire); }
  /// Whether its thread stayed behind in the process that this one was forked from.
  bool lost() const { return !ended() && generation_ != ipc::ForkGeneration(); }
  /// Requires: `!lost()`.
  Status Wait();

 private:
  StartedRun(Plan plan, Event event, UniqueFd signaller)
      : plan_(std::move(plan)), event_(std::move(event)), signaller_(std::move(signaller)) {}

  void Carry();
  Status AwaitAndWork() const;

  const Plan plan_;
  const Event event_;
  UniqueFd signaller_;
  const uint32_t generation_ = ipc::ForkGeneration();
  std::optional<pthread_t> thread_;
  std::atomic<bool> dropped_ = false;
  Status status_;
  std::atomic<bool> ended_ = false;  // Publishes status_, and all that the work wrote.
};

Status Cancelled();

}  // namespace nnd
