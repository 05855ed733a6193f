#pragma once

#include <cstdint>

#include "nnd/deadline.h"

namespace nnd {

/// A timeout of 0 is none.
inline Deadline DeadlineFor(uint64_t timeout_ns) {
  return timeout_ns == 0 ? Deadline() : Deadline::After(timeout_ns);
}

/// Deadlines are the daemon's to keep. This is when the client stops waiting for one that does not.
inline Deadline GiveUpAfter(Deadline deadline) {
  constexpr uint64_t kGraceNs = 500'000'000;
  return deadline.ns >= Deadline::kNever - kGraceNs ? Deadline() : Deadline{deadline.ns + kGraceNs};
}

}  // namespace nnd
