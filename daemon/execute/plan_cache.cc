#include "daemon/execute/plan_cache.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/lock.h"

namespace nnd::daemon {

std::vector<InputShape> ShapesOf(std::span<const Argument> inputs) {
  std::vector<InputShape> shapes;
  for (const Argument& input : inputs) shapes.push_back({input.shape, input.omitted});
  return shapes;
}

std::shared_ptr<const Contest> PlanCache::Find(std::span<const Argument> inputs) {
  const auto same = [](const InputShape& planned, const Argument& bound) {
    return planned.omitted == bound.omitted && (bound.omitted || planned.shape == bound.shape);
  };
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      plans_, [&](const auto& plan) { return std::ranges::equal(plan->inputs(), inputs, same); });
  if (found == plans_.end()) return nullptr;
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front();
}

Result<std::unique_ptr<Contest>> PlanCache::Make(std::span<const Argument> inputs,
                                                 Supervision supervision) const {
  const std::vector<InputShape> shapes = ShapesOf(inputs);
  NND_ASSIGN(const Specialized source, planner_.SpecializeFor(shapes, supervision));
  return Contest::Open(planner_, source, {.fixed = shapes}, supervision);
}

bool PlanCache::KeepNewest(size_t count) {
  // Destroyed after the lock is released, since that may call a driver.
  std::vector<std::shared_ptr<const Contest>> dropped;
  const std::scoped_lock lock(mutex_);
  while (plans_.size() > count) {
    dropped.push_back(std::move(plans_.back()));
    plans_.pop_back();
  }
  return !dropped.empty();
}

Result<std::shared_ptr<const Contest>> PlanCache::FindOrMake(std::span<const Argument> inputs,
                                                             Supervision supervision) {
  if (auto plan = Find(inputs)) return plan;
  const auto making = LockBefore(supervision.deadline, making_);
  if (!making) {
    return Fail(Code::kMissedDeadlineTransient,
                "the deadline passed while the model was being compiled for new shapes");
  }
  if (auto plan = Find(inputs)) return plan;
  Result<std::unique_ptr<Contest>> made = Make(inputs, supervision);
  if (made.status().code() == Code::kResourceExhaustedTransient && KeepNewest(0)) {
    made = Make(inputs, supervision);
  }
  NND_ASSIGN(const std::shared_ptr<const Contest> plan, std::move(made));
  KeepNewest(kMaxPlansPerModel - 1);
  const std::scoped_lock lock(mutex_);
  plans_.insert(plans_.begin(), plan);
  return plan;
}

std::vector<std::shared_ptr<const Contest>> PlanCache::plans() const {
  const std::scoped_lock lock(mutex_);
  return plans_;
}

}  // namespace nnd::daemon
