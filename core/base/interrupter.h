#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

#include "nnd/status.h"

namespace nnd {

/// Gives a time limit to a system call that has none, by sending the calling thread a signal at
/// intervals. Until this is destroyed, on the same thread, a call that blocks fails with EINTR.
class Interrupter {
 public:
  /// Takes the highest real-time signal that has no handler. Only servers do so: signals in a
  /// client's process are not ours. Where this has not been called, Start does nothing.
  static Status EnableInProcess();

  Interrupter() = default;
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter();

  /// Requires: it has not been started, and neither time is 0.
  Status Start(uint64_t first_ns, uint64_t interval_ns);

 private:
  std::optional<timer_t> timer_;
  sigset_t mask_before_{};
};

}  // namespace nnd
