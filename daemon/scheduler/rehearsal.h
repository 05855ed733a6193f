#pragma once

#include <utility>

namespace nnd::daemon {

/// While it exists, what its thread does on devices is the daemon's own: it waits at low priority,
/// and counts as nobody's execution or fallback.
class Rehearsal {
 public:
  Rehearsal() : outer_(std::exchange(innermost, this)) {}
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { innermost = outer_; }

  /// Null outside one.
  static Rehearsal* Current() { return innermost; }

  /// Whether work was taken away from a device meanwhile.
  bool fell_back = false;

 private:
  static inline constinit thread_local Rehearsal* innermost = nullptr;
  Rehearsal* const outer_;
};

}  // namespace nnd::daemon
