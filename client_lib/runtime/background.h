// The library's one thread, which carries asynchronous and fenced runs through. The first such run
// of a process starts it.
#pragma once

#include <memory>
#include <vector>

#include "client_lib/runtime/execution_impl.h"
#include "nnd/event.h"

namespace nnd {

struct BackgroundRun {
  /// Has begun, and is fully bound.
  std::shared_ptr<Execution::Impl> execution;
  Deadline deadline;
  std::vector<Event> dependencies;
  uint64_t timeout_after_dependencies_ns = 0;
  /// Signalled once the execution has been ended.
  Event event;
};

/// Drops the dependencies that have happened. Fails if one of them has failed. Never blocks.
Status DropHappened(std::vector<Event>& dependencies);

/// Never blocks. After an error the execution is the caller's to end.
Status RunInBackground(BackgroundRun run);

}  // namespace nnd
