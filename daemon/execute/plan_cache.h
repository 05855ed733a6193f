#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "daemon/execute/contest.h"

namespace nnd::daemon {

std::vector<InputShape> ShapesOf(std::span<const Argument> inputs);

/// For devices that need static graphs, and for omitted inputs: the plans for the kMaxPlansPerModel
/// sets of input shapes that were used last. Thread-safe.
class PlanCache {
 public:
  /// `planner` is borrowed.
  explicit PlanCache(const Planner& planner) : planner_(planner) {}

  /// Looks only at the shapes of `inputs`, and at which are omitted. A hit allocates nothing.
  Result<std::shared_ptr<const Contest>> FindOrMake(std::span<const Argument> inputs,
                                                    Supervision supervision);

  std::vector<std::shared_ptr<const Contest>> plans() const;

 private:
  std::shared_ptr<const Contest> Find(std::span<const Argument> inputs);
  Result<std::unique_ptr<Contest>> Make(std::span<const Argument> inputs,
                                        Supervision supervision) const;
  /// Returns whether there was anything to drop.
  bool KeepNewest(size_t count);

  const Planner& planner_;
  /// Taken before `mutex_`, so that threads do not make the same plan twice.
  std::timed_mutex making_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Contest>> plans_;  // The most recently used first.
};

}  // namespace nnd::daemon
