#include "cpu_backend/tuned/runtime/arena_pool.h"

#include <map>

namespace nnd::tuned {

std::shared_ptr<ArenaPool> ArenaPool::Join(uint32_t uid, uint64_t size_bytes) {
  struct Shared {
    explicit Shared(uint64_t bytes) : pool(bytes) {}
    ArenaPool pool;
    size_t members = 0;
  };
  struct Registry {
    std::mutex mutex;  // Taken before a pool's.
    std::map<std::pair<uint32_t, uint64_t>, Shared> pools;
  };
  static Registry& registry = *new Registry;  // Models may outlive static destructors.
  std::unique_lock lock(registry.mutex);
  const auto entry = registry.pools.try_emplace({uid, size_bytes}, size_bytes).first;
  ++entry->second.members;
  lock.unlock();
  return {&entry->second.pool, [entry](ArenaPool* pool) {
            std::vector<Buffer> freed;
            const std::scoped_lock leaving(registry.mutex);
            std::unique_lock idle(pool->mutex_);
            freed = pool->idle_.TakeAll();
            idle.unlock();
            if (--entry->second.members == 0) registry.pools.erase(entry);
          }};
}

Result<Buffer> ArenaPool::Take(const std::shared_ptr<MemoryAccount>& account) {
  std::unique_lock lock(mutex_);
  if (auto arena = idle_.Take()) return *std::move(arena);
  lock.unlock();
  return Buffer::Allocate(size_bytes_, account, "the tensors");
}

}  // namespace nnd::tuned
