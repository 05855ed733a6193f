#include "core/graph/loop_timer.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include "core/base/errors.h"
#include "nnd/unique_fd.h"

namespace nnd {
namespace {

/// How long this thread has been ready to run while others had the cores, if the kernel says.
std::optional<uint64_t> CoreWaitNs() {
  const UniqueFd file(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
  char text[80];
  const char* const end = text + std::max<ssize_t>(read(file.get(), text, sizeof text), 0);
  const char* const space = std::find<const char*>(text, end, ' ');
  uint64_t wait_ns = 0;
  if (space == end || std::from_chars(space + 1, end, wait_ns).ec != std::errc())
    return std::nullopt;
  return wait_ns;
}

}  // namespace

uint64_t LoopTimer::RunningNs() const {
  const uint64_t queued_ns = request_.control != nullptr ? request_.control->queued_ns() : 0;
  return NowNs() - queued_ns - discounted_ns_;
}

Status LoopTimer::Review() const {
  const std::optional<uint64_t> wait_ns = CoreWaitNs();
  if (wait_ns && core_wait_ns_) discounted_ns_ += *wait_ns - *core_wait_ns_;
  core_wait_ns_ = wait_ns;
  const uint64_t running_ns = RunningNs();
  review_ns_ = running_ns + kReviewIntervalNs;
  if (running_ns < end_ns_) return request_.Checkpoint();
  return Fail(Code::kMissedDeadlineTransient, "the loop ran past its timeout of {} ms",
              request_.loop_timeout_ns / 1'000'000);
}

}  // namespace nnd
