#include "cpu_backend/tuned/runtime/arena_pool.h"

#include <map>
#include <mutex>

#include "core/base/idle_list.h"
#include "nnd/request.h"

namespace nnd::tuned {

struct ArenaPool::Shared {
  /// Never destroyed: models may outlive static destructors.
  static Shared& Get() {
    static auto* const kShared = new Shared;
    return *kShared;
  }

  Shared() {
    MemoryAccount::SetReleaseIdle([](const MemoryAccount& full) {
      Get().Release([&](const Arena& arena) { return arena.account->IsWithin(full); });
    });
  }

  /// Under the lock, so that whoever is about to be refused finds their bytes refunded.
  bool Release(const auto& chosen) {
    const std::scoped_lock lock(mutex);
    bool any = false;
    while (idle.Take(chosen)) any = true;
    return any;
  }

  std::mutex mutex;
  IdleList<Arena> idle;
  std::map<std::pair<uint32_t, const MemoryAccount*>, std::weak_ptr<ArenaPool>> pools;
};

std::shared_ptr<ArenaPool> ArenaPool::For(uint32_t uid, std::shared_ptr<MemoryAccount> account) {
  if (account == nullptr) account = MemoryAccount::Process();
  Shared& shared = Shared::Get();
  const std::scoped_lock lock(shared.mutex);
  std::weak_ptr<ArenaPool>& known = shared.pools[{uid, account.get()}];
  std::shared_ptr<ArenaPool> pool = known.lock();
  if (pool == nullptr) known = pool = std::shared_ptr<ArenaPool>(new ArenaPool(uid, account));
  return pool;
}

ArenaPool::~ArenaPool() {
  Shared& shared = Shared::Get();
  shared.Release([](const Arena& arena) { return arena.payer.expired(); });
  const std::scoped_lock lock(shared.mutex);
  const auto known = shared.pools.find({uid_, account_.get()});
  if (known != shared.pools.end() && known->second.expired()) shared.pools.erase(known);
}

bool ArenaPool::ReleaseIdleSince(uint64_t time_ns) {
  return Shared::Get().Release([&](const Arena& arena) { return arena.idle_since_ns < time_ns; });
}

Result<ArenaPool::Arena> ArenaPool::Allocate(uint64_t size_bytes) {
  NND_ASSIGN(PagedBuffer buffer, PagedBuffer::Allocate(size_bytes, kHugePageBytes, MapHugePages,
                                                       account_, "the tensors"));
  return Arena{std::move(buffer), uid_, weak_from_this(), account_.get()};
}

Result<ArenaPool::Arena> ArenaPool::Take(uint64_t size_bytes) {
  const auto serves = [](uint64_t size, uint64_t need) {
    return need <= size && size / kMaxOversize <= need;
  };
  Shared& shared = Shared::Get();
  std::unique_lock lock(shared.mutex);
  uint64_t least_bytes = UINT64_MAX;
  for (const Arena& arena : shared.idle) {
    if (arena.uid == uid_ && serves(arena.buffer.size(), size_bytes)) {
      least_bytes = std::min<uint64_t>(least_bytes, arena.buffer.size());
    }
  }
  if (auto found = shared.idle.Take([&](const Arena& arena) {
        return arena.uid == uid_ && arena.buffer.size() == least_bytes;
      })) {
    return *std::move(found);
  }
  std::optional<Arena> outgrown = shared.idle.Take([&](const Arena& arena) {
    return arena.account == account_.get() && serves(size_bytes, arena.buffer.size());
  });
  lock.unlock();
  // A need that creeps up, as a decoder's does, gets room for its next calls too.
  const uint64_t roomy_bytes = outgrown ? outgrown->buffer.size() / 8 * 9 : 0;
  outgrown.reset();
  if (roomy_bytes > size_bytes) {
    if (Result<Arena> roomy = Allocate(roomy_bytes); roomy.ok()) return roomy;
  }
  return Allocate(size_bytes);
}

void ArenaPool::GiveBack(Arena arena) {
  arena.idle_since_ns = NowNs();
  Shared& shared = Shared::Get();
  const std::scoped_lock lock(shared.mutex);
  if (!arena.payer.expired()) shared.idle.Put(std::move(arena));
}

}  // namespace nnd::tuned
