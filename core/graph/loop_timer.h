#pragma once

#include <algorithm>
#include <optional>

#include "nnd/request.h"

namespace nnd {

/// The timeout that a caller gets who asks for `asked_ns`.
inline uint64_t LoopTimeoutNs(uint64_t asked_ns, uint64_t if_zero_ns) {
  if (asked_ns == kNoLoopTimeout) return asked_ns;
  return asked_ns == 0 ? if_zero_ns : std::min(asked_ns, kMaxLoopTimeoutNs);
}

/// Keeps WHILE loops, nested ones included, to Request::loop_timeout_ns of running time. That
/// leaves out waits for a device and, for the one thread that uses this, for a core.
class LoopTimer {
 public:
  /// `request` is borrowed.
  explicit LoopTimer(const Request& request) : request_(request) {}

  /// Calls `iterate`, which is one WHILE and returns a Status.
  template <typename Iterate>
  Status Time(const Iterate& iterate) {
    const uint64_t outer_ns = end_ns_;
    const uint64_t start_ns = RunningNs();
    if (outer_ns == Deadline::kNever) {
      review_ns_ = start_ns + kReviewIntervalNs;
      core_wait_ns_.reset();
    }
    uint64_t own_ns = 0;
    if (!__builtin_add_overflow(start_ns, request_.loop_timeout_ns, &own_ns)) {
      end_ns_ = std::min(outer_ns, own_ns);
    }
    Status status = iterate();
    end_ns_ = outer_ns;
    return status;
  }

  /// Leaves out a wait that the request's control does not know of.
  void Discount(uint64_t waited_ns) { discounted_ns_ += waited_ns; }

  /// Request::Checkpoint, which also fails once a running loop is out of time.
  Status Checkpoint() const {
    return end_ns_ != Deadline::kNever && RunningNs() >= std::min(end_ns_, review_ns_)
               ? Review()
               : request_.Checkpoint();
  }

 private:
  /// Asking the kernel takes microseconds, which a short loop never pays.
  static constexpr uint64_t kReviewIntervalNs = 5'000'000;

  uint64_t RunningNs() const;
  /// Checkpoint, after discounting the wait for a core since the last review.
  Status Review() const;

  const Request& request_;
  uint64_t end_ns_ = Deadline::kNever;
  mutable uint64_t discounted_ns_ = 0;
  mutable uint64_t review_ns_ = 0;
  mutable std::optional<uint64_t> core_wait_ns_;
};

}  // namespace nnd
