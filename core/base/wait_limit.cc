#include "core/base/wait_limit.h"

namespace nnd {
namespace {

constinit thread_local WaitLimit* innermost_limit = nullptr;

Status NoAnswerInTime() { return {Code::kMissedDeadlineTransient, "no answer came in time"}; }

}  // namespace

WaitLimit::WaitLimit(Deadline deadline, std::function<Status()> check)
    : outer_(innermost_limit), deadline_(deadline), check_(std::move(check)) {
  innermost_limit = this;
}

WaitLimit::~WaitLimit() { innermost_limit = outer_; }

Status WaitLimit::Reached() {
  for (const WaitLimit* limit = innermost_limit; limit != nullptr; limit = limit->outer_) {
    NND_TRY(Status(limit->status_));
  }
  return {};
}

Deadline WaitLimit::NextCheck(Deadline deadline) {
  for (const WaitLimit* limit = innermost_limit; limit != nullptr; limit = limit->outer_) {
    if (!limit->status_.ok()) return {0};
    deadline = deadline.OrEarlier(limit->deadline_);
    if (limit->check_) deadline = deadline.OrEarlier(Deadline::After(kCheckIntervalNs));
  }
  return deadline;
}

Status WaitLimit::Check(Deadline deadline) {
  // A poll that was never meant to block is not what a limit ended.
  if (deadline.ns == 0) return NoAnswerInTime();
  for (WaitLimit* limit = innermost_limit; limit != nullptr; limit = limit->outer_) {
    if (limit->status_.ok() && limit->deadline_.passed()) limit->status_ = NoAnswerInTime();
    if (limit->status_.ok() && limit->check_) limit->status_ = limit->check_();
    NND_TRY(Status(limit->status_));
  }
  return deadline.passed() ? NoAnswerInTime() : Status();
}

}  // namespace nnd
