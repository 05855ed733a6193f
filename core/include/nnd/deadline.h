#pragma once

#include <cstdint>

namespace nnd {

/// CLOCK_MONOTONIC, which all processes of a machine share.
uint64_t NowNs();

/// A moment on that clock. The default is never.
struct Deadline {
  static constexpr uint64_t kNever = UINT64_MAX;
  uint64_t ns = kNever;

  /// `duration_ns` from now; never, if that would overflow.
  static Deadline After(uint64_t duration_ns) {
    const uint64_t now = NowNs();
    return {duration_ns >= kNever - now ? kNever : now + duration_ns};
  }

  bool never() const { return ns == kNever; }
  bool passed() const { return !never() && NowNs() >= ns; }
  uint64_t remaining_ns() const {
    if (never()) return kNever;
    const uint64_t now = NowNs();
    return ns > now ? ns - now : 0;
  }
  Deadline OrEarlier(Deadline other) const { return other.ns < ns ? other : *this; }
};

}  // namespace nnd
