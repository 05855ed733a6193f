#pragma once

#include <memory>

#include "nnd/deadline.h"
#include "nnd/unique_fd.h"

namespace nnd::daemon {

/// Lets any thread end one thread's wait on a descriptor. Copies refer to the same waker.
class Waker {
 public:
  static Result<Waker> Create();

  /// Ends the current wait, or else the next.
  void Wake() const;
  /// Waits for Wake, `deadline`, or one of `events` on `fd`, which is ignored if it is negative.
  void Wait(Deadline deadline, int fd = -1, short events = 0) const;

 private:
  explicit Waker(UniqueFd event) : event_(std::make_shared<UniqueFd>(std::move(event))) {}

  std::shared_ptr<const UniqueFd> event_;
};

}  // namespace nnd::daemon
