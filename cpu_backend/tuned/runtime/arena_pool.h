#pragma once

#include <memory>
#include <mutex>

#include "core/base/idle_list.h"
#include "core/memory/buffer.h"

namespace nnd::tuned {

/// Lends arenas of one size to one user's executions. An arena holds nothing between executions, so
/// many clients of a model need only as many as run at once, and find them still in the cache.
/// Thread-safe.
class ArenaPool {
 public:
  /// One for all programs of `uid` whose arenas have this size. Whenever one of them lets go of it,
  /// the idle arenas are freed, since they may be charged to that one's account.
  static std::shared_ptr<ArenaPool> Join(uint32_t uid, uint64_t size_bytes);

  explicit ArenaPool(uint64_t size_bytes) : size_bytes_(size_bytes) {}

  /// Calls `use` with an arena that no other execution has. A new one is charged to `account`.
  template <typename Use>
  Status Lend(const std::shared_ptr<MemoryAccount>& account, const Use& use) {
    NND_ASSIGN(Buffer arena, Take(account));
    Status status = use(arena.data());
    const std::scoped_lock lock(mutex_);
    idle_.Put(std::move(arena));
    return status;
  }

 private:
  Result<Buffer> Take(const std::shared_ptr<MemoryAccount>& account);

  const uint64_t size_bytes_;
  std::mutex mutex_;
  IdleList<Buffer> idle_;
};

}  // namespace nnd::tuned
