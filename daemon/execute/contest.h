// Keeps the fastest plan of a model in use.
//
// A plan that has rivals is timed against them in a trial, on a thread of its own: once when it is
// made, and again whenever real runs take longer than a rival did. Clients see nothing of that but
// a change of plan.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "daemon/execute/trial.h"
#include "daemon/plan/planner.h"

namespace nnd::daemon {

/// Thread-safe.
class Contest final : private ExecutionControl {
 public:
  /// Starts with the plan that won last time, or else the one predicted best. `planner` is
  /// borrowed, and `source` is what it specialised for `goal`.
  static Result<std::unique_ptr<Contest>> Open(const Planner& planner, const Specialized& source,
                                               Planner::Goal goal, Supervision supervision);
  ~Contest() override;

  std::shared_ptr<const Plan> plan() const;
  /// What its plans are specialised for.
  std::span<const InputShape> inputs() const { return fixed_; }
  /// Whether the plan may yet change. If not, the methods below do nothing.
  bool open() const { return open_.load(std::memory_order_acquire); }

  /// Unless a winner is known, holds a trial on made-up inputs, and gives it a few seconds to end.
  void HoldFirstTrial(Supervision supervision) const;
  /// Call it before a run. One that is not urgent lets a turn of a trial finish.
  void GiveWay(const Request& request) const;
  /// Call it after a run that succeeded. `running_ns` leaves out time spent queued.
  void Learn(const Request& request, uint64_t start_ns, uint64_t running_ns) const;
  /// Returns the plan, which from now on stays.
  const Plan& Close() const;

 private:
  /// How many real runs are judged together.
  static constexpr size_t kWindow = 9;

  Contest(const Planner& planner, const Planner::Goal& goal);

  Status Checkpoint() override;
  /// Requires `mutex_`. `real_ns` is what real runs take, or 0.
  void StartTrial(const std::function<Result<TrialArguments>()>& arguments, uint64_t real_ns,
                  uint64_t rest_ns) const;
  Status HoldTrial(const TrialArguments& arguments, uint64_t real_ns, uint64_t rest_ns) const;
  Status WhenIdle(uint64_t real_ns, const std::function<void()>& turn) const;

  const Planner& planner_;
  const std::vector<InputShape> fixed_;
  const std::vector<InputShape> sample_;
  std::string key_;
  mutable std::atomic<bool> open_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::shared_ptr<const Plan> plan_;
  mutable uint64_t doubt_ns_ = 0;  // As in Winner. 0 until there has been a trial.
  mutable bool in_trial_ = false;
  mutable Deadline turn_end_ = Deadline::After(0);
  mutable Deadline next_trial_ = Deadline::After(0);
  mutable uint64_t backoff_ns_ = 0;
  // Of the latest real runs.
  mutable std::array<uint64_t, kWindow> times_ns_{};
  mutable std::array<uint64_t, kWindow> rests_ns_{};
  mutable size_t runs_ = 0;
  mutable uint64_t last_end_ns_ = 0;
  mutable std::thread thread_;
};

}  // namespace nnd::daemon
