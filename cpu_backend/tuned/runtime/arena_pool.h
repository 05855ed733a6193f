#pragma once

#include <memory>

#include "cpu_backend/tuned/runtime/huge_pages.h"

namespace nnd::tuned {

/// Lends arenas to the executions of one account. An arena holds nothing between executions, so all
/// of a user's accounts draw on the same idle ones, need only as many as run at once, and find them
/// still in the cache. An idle arena is freed when a limit that it counts towards would refuse
/// something, and when the pool of its account goes. Thread-safe.
class ArenaPool : public std::enable_shared_from_this<ArenaPool> {
 public:
  /// An arena serves any need from its own size down to this fraction of it. A still smaller
  /// execution would keep it from a large one, which would then need a second.
  static constexpr uint64_t kMaxOversize = 4;

  /// A null account is MemoryAccount::Process().
  static std::shared_ptr<ArenaPool> For(uint32_t uid, std::shared_ptr<MemoryAccount> account);
  /// Frees every arena that has been idle since before `time_ns`. Returns whether there was any.
  static bool ReleaseIdleSince(uint64_t time_ns);

  ArenaPool(const ArenaPool&) = delete;
  ArenaPool& operator=(const ArenaPool&) = delete;
  ~ArenaPool();

  /// Calls `use` with at least `size_bytes` that no other execution has. If `use` is refused memory
  /// while it holds more than that, it is called again with exactly that.
  template <typename Use>
  Status Lend(uint64_t size_bytes, const Use& use) {
    NND_ASSIGN(Arena arena, Take(size_bytes));
    Status status = use(arena.buffer.data());
    if (status.code() == Code::kResourceExhaustedTransient && arena.buffer.size() > size_bytes) {
      arena = {};
      NND_ASSIGN(arena, Allocate(size_bytes));
      status = use(arena.buffer.data());
    }
    GiveBack(std::move(arena));
    return status;
  }

 private:
  struct Arena {
    PagedBuffer buffer;
    uint32_t uid = 0;
    std::weak_ptr<ArenaPool> payer;
    const MemoryAccount* account = nullptr;  // That of `payer`. `buffer` keeps it alive.
    uint64_t idle_since_ns = 0;
  };
  struct Shared;

  ArenaPool(uint32_t uid, std::shared_ptr<MemoryAccount> account)
      : uid_(uid), account_(std::move(account)) {}

  Result<Arena> Allocate(uint64_t size_bytes);
  Result<Arena> Take(uint64_t size_bytes);
  static void GiveBack(Arena arena);

  const uint32_t uid_;
  const std::shared_ptr<MemoryAccount> account_;
};

}  // namespace nnd::tuned
