#include "driver_sdk/limited_model.h"

#include <chrono>

namespace nnd {

Status ExecutionSlots::Take(const Request& request) {
  constexpr std::chrono::milliseconds kCancelCheck(5);
  std::unique_lock lock(mutex_);
  while (free_ == 0) {
    NND_TRY(request.Checkpoint());
    returned_.wait_for(lock, kCancelCheck);
  }
  --free_;
  return {};
}

void ExecutionSlots::Return() {
  const std::scoped_lock lock(mutex_);
  ++free_;
  returned_.notify_one();
}

Status LimitedModel::Execute(const Request& request, Outcome& outcome) const {
  NND_TRY(slots_.Take(request));
  // The vendor's code may throw.
  const auto give_back = [](ExecutionSlots* slots) { slots->Return(); };
  const std::unique_ptr<ExecutionSlots, decltype(give_back)> slot(&slots_);
  return inner_->Execute(request, outcome);
}

}  // namespace nnd
