#include "nnd/driver_memory.h"

#include "core/memory/pool.h"

namespace nnd {
namespace {

MemoryLocation LocateInPool(const Pool* pool, const std::byte* data) {
  if (pool == nullptr || data == nullptr) return {};
  return {.kind = pool->is_dma_buf() ? MemoryKind::kDmaBuf : MemoryKind::kMemfd,
          .fd = pool->fd(),
          .offset = pool->offset() + static_cast<uint64_t>(data - pool->data()),
          .region_id = pool->serial(),
          .region_offset = pool->offset(),
          .region_bytes = pool->size(),
          .writable = pool->access() == Access::kReadWrite,
          .pool = pool};
}

}  // namespace

MemoryLocation LocationOf(const Argument& argument) {
  return LocateInPool(argument.pool, argument.data);
}

MemoryLocation LocationOf(const Bytes& constant) {
  return LocateInPool(constant.pool(), constant.data());
}

void OnRelease(const MemoryLocation& location, std::function<void()> released) {
  location.pool->OnDestruction(std::move(released));
}

}  // namespace nnd
