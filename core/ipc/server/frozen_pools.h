#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "core/ipc/server/quota.h"
#include "core/memory/pool.h"

namespace nnd::ipc {

/// One user's pools that are sealed against writing, each kept once however many sessions send it.
/// Users must not share one: what a pool costs would tell one what weights another has.
/// Thread-safe.
class FrozenPools {
 public:
  /// As Pool::Import for reading, but returns a frozen pool that is in use already if it is the
  /// same region of the same file, or if both are whole files with the same contents. A new frozen
  /// pool takes over `claim`, since it holds its descriptor until the last session lets go.
  Result<std::shared_ptr<Pool>> Import(UniqueFd fd, uint64_t offset, uint64_t size_bytes,
                                       const std::shared_ptr<MemoryAccount>& account, Claim& claim);

 private:
  struct Kept;
  /// The offset, the size, and a hash of the first bytes.
  using Key = std::tuple<uint64_t, uint64_t, size_t>;

  std::mutex mutex_;
  std::multimap<Key, std::weak_ptr<const Kept>> kept_;
};

}  // namespace nnd::ipc
