// A dma-buf carries the fences of the devices that are using it, and may not be coherent with the
// CPU's caches. So the CPU touches it only between the two halves of DMA_BUF_IOCTL_SYNC.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/memory/pool.h"
#include "nnd/request.h"

namespace nnd {

inline bool IsInDmaBuf(const Argument& argument) {
  return argument.pool != nullptr && argument.pool->is_dma_buf();
}

inline bool HasDmaBuf(const Request& request) {
  return std::ranges::any_of(request.inputs, IsInDmaBuf) ||
         std::ranges::any_of(request.outputs, IsInDmaBuf);
}

/// One stretch of access to any number of dma-bufs. Without any, it makes no system call and
/// allocates nothing.
///
/// Beginning may discard what the CPU has cached of a whole buffer. So end a stretch in which it
/// wrote before another begins, be that in another process.
class DmaBufAccess {
 public:
  DmaBufAccess() = default;
  DmaBufAccess(const DmaBufAccess&) = delete;
  DmaBufAccess& operator=(const DmaBufAccess&) = delete;
  ~DmaBufAccess() { std::ignore = End(); }

  /// Memory that this process will touch. It must outlive this. Null, and any pool that is not a
  /// dma-buf, are ignored.
  void Add(const Pool* pool, Access access) { Insert(pool, access, /*touched=*/true); }
  /// The same for memory that another process will touch, so that Begin only waits for it.
  void AddForPeer(const Pool* pool, Access access) { Insert(pool, access, /*touched=*/false); }

  /// Blocks while a device writes to any of the memory, or reads what is to be written. Hold
  /// nothing that others need meanwhile. `control` may be null. It and `deadline` can be relied on
  /// only after Interrupter::EnableInProcess.
  Status Begin(Deadline deadline = {}, ExecutionControl* control = nullptr);
  /// Makes what was written visible to devices.
  Status End();

 private:
  struct Entry {
    const Pool* pool;
    Access access;
    bool touched;
    bool begun = false;
  };
  void Insert(const Pool* pool, Access access, bool touched);

  std::vector<Entry> entries_;
};

}  // namespace nnd
