#include "core/memory/dma_buf_access.h"

#include <linux/dma-buf.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/base/errors.h"
#include "core/base/interrupter.h"
#include "core/base/timespec.h"

namespace nnd {
namespace {

constexpr uint64_t kCancelCheckNs = 20'000'000;
constexpr uint64_t kShortestWaitNs = 1'000'000;

/// Linux 5.10 hits a BUG if a dma-buf that was polled is closed before its fence signals, as it is
/// when a client gives up and leaves. 6.1 holds a reference until then.
bool PollingIsSafe() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "6.1") >= 0;
}

Status KeepWaiting(Deadline deadline, ExecutionControl* control) {
  if (control != nullptr) NND_TRY(control->Checkpoint());
  if (!deadline.passed()) return {};
  return Fail(Code::kMissedDeadlineTransient, "the deadline passed while a device used a dma-buf");
}

uint64_t NextWaitNs(Deadline deadline) {
  return std::clamp(deadline.remaining_ns(), kShortestWaitNs, kCancelCheckNs);
}

Status Poll(const Pool& pool, Access access, Deadline deadline, ExecutionControl* control) {
  pollfd entry{pool.fd(), access == Access::kRead ? short{POLLIN} : short{POLLOUT}, 0};
  while (true) {
    const timespec timeout = ToTimespec(NextWaitNs(deadline));
    if (ppoll(&entry, 1, &timeout, nullptr) > 0) return {};
    NND_TRY(KeepWaiting(deadline, control));
  }
}

/// The ioctl waits for fences without a limit, and one can be added just after a poll.
Status Sync(const Pool& pool, Access access, uint64_t half, Deadline deadline,
            ExecutionControl* control) {
  // A writer reads too, if only the rest of a cache line.
  dma_buf_sync sync{half | (access == Access::kRead ? DMA_BUF_SYNC_READ : DMA_BUF_SYNC_RW)};
  Interrupter interrupter;
  const Status limited = interrupter.Start(NextWaitNs(deadline), kCancelCheckNs);
  // What has begun must end, with a limit or without.
  if (half == DMA_BUF_SYNC_START && !limited.ok()) return limited;
  while (ioctl(pool.fd(), DMA_BUF_IOCTL_SYNC, &sync) != 0) {
    if (errno != EINTR && errno != EAGAIN) {
      return SystemError(Code::kOpFailed, "cannot synchronize a dma-buf");
    }
    NND_TRY(KeepWaiting(deadline, control));
  }
  return {};
}

Status SyncEnd(const Pool& pool, Access access) {
  // Few exporters wait here, and only for work that a device was given during the access.
  constexpr uint64_t kLongestEndNs = 100'000'000;
  Status status = Sync(pool, access, DMA_BUF_SYNC_END, Deadline::After(kLongestEndNs), nullptr);
  if (!IsMissedDeadline(status.code())) return status;
  return OpFailed("a device began to use a dma-buf while the CPU had it");
}

}  // namespace

void DmaBufAccess::Insert(const Pool* pool, Access access, bool touched) {
  if (pool == nullptr || !pool->is_dma_buf()) return;
  // Two pools can be parts of one buffer, and the ioctl covers all of it.
  const auto same = std::ranges::find(entries_, pool->inode(),
                                      [](const Entry& entry) { return entry.pool->inode(); });
  if (same == entries_.end()) {
    entries_.push_back({pool, access, touched});
    return;
  }
  if (access == Access::kReadWrite) *same = {pool, access, same->touched};
  same->touched |= touched;
}

Status DmaBufAccess::Begin(Deadline deadline, ExecutionControl* control) {
  if (entries_.empty()) return {};
  const bool polls = PollingIsSafe();
  for (Entry& entry : entries_) {
    if (polls) NND_TRY(Poll(*entry.pool, entry.access, deadline, control));
    if (polls && !entry.touched) continue;
    NND_TRY(Sync(*entry.pool, entry.access, DMA_BUF_SYNC_START, deadline, control));
    entry.begun = entry.touched;
    if (!entry.touched) NND_TRY(SyncEnd(*entry.pool, entry.access));
  }
  return {};
}

Status DmaBufAccess::End() {
  Status first_error;
  for (Entry& entry : entries_) {
    if (!std::exchange(entry.begun, false)) continue;
    Status status = SyncEnd(*entry.pool, entry.access);
    if (first_error.ok()) first_error = std::move(status);
  }
  return first_error;
}

}  // namespace nnd
