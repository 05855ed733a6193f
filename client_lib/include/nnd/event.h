#pragma once

#include <memory>

#include "nnd/status.h"
#include "nnd/unique_fd.h"

namespace nnd {
inline namespace api {

/// The end of some work. Dropping an event neither waits for the work nor cancels it.
class Event {
 public:
  /// Happens when a duplicate of `fence` (a sync_file, an eventfd, a pipe, or another event's
  /// fence) becomes readable. Nothing is ever consumed from it.
  static Result<Event> FromFence(int fence);

  /// Blocks until the work has ended, and returns how. Any number of threads may wait, repeatedly.
  Status Wait() const;

  /// A new descriptor that becomes readable when the work ends, to poll or to pass to another
  /// process. The event of Execution::Start has none.
  Result<UniqueFd> DuplicateFence() const;

  class Impl;
  /// For the library's own use.
  explicit Event(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace api
}  // namespace nnd
