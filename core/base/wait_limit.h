// Ends the waits of a thread, however deep in the library they are.
#pragma once

#include <functional>

#include "nnd/deadline.h"
#include "nnd/status.h"

namespace nnd {

/// While it exists, each Wait of its thread also ends at its deadline, or once `check` fails.
/// Limits nest.
class WaitLimit {
 public:
  static constexpr uint64_t kCheckIntervalNs = 50'000'000;

  /// `check` may be empty. It is called on this thread, only after a wait has lasted for a while.
  explicit WaitLimit(Deadline deadline, std::function<Status()> check = {});
  WaitLimit(const WaitLimit&) = delete;
  WaitLimit& operator=(const WaitLimit&) = delete;
  ~WaitLimit();

  /// Why it has ended a wait, if it has. Every later wait then ends at once.
  const Status& status() const { return status_; }
  /// That of any limit of this thread.
  static Status Reached();

  /// Calls `attempt(until)`, which blocks no longer than that, until it returns true. Fails with
  /// kMissedDeadlineTransient at `deadline`, and as a limit says.
  template <typename Attempt>
  static Status Wait(Deadline deadline, const Attempt& attempt) {
    while (!attempt(NextCheck(deadline))) NND_TRY(Check(deadline));
    return {};
  }

 private:
  static Deadline NextCheck(Deadline deadline);
  static Status Check(Deadline deadline);

  WaitLimit* const outer_;
  const Deadline deadline_;
  const std::function<Status()> check_;
  Status status_;
};

}  // namespace nnd
