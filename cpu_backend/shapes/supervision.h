#pragma once

#include "core/base/errors.h"
#include "nnd/request.h"

namespace nnd {

/// What can end a compilation, or make it give way to more urgent work.
struct Supervision {
  Deadline deadline;
  ExecutionControl* control = nullptr;  ///< Borrowed; may be null.

  static Supervision Of(const Request& request) { return {request.deadline, request.control}; }

  /// May block, so no lock may be held.
  Status Checkpoint() const {
    if (control != nullptr) NND_TRY(control->Checkpoint());
    if (!deadline.passed()) return {};
    return {Code::kMissedDeadlineTransient, "the deadline passed during the compilation"};
  }
};

/// Whether `status` ended the work from outside, rather than saying something of the graph.
inline bool IsInterruption(const Status& status) {
  return IsMissedDeadline(status.code()) || status.code() == Code::kCancelled;
}

}  // namespace nnd
