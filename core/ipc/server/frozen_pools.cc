#include "core/ipc/server/frozen_pools.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "core/memory/frozen_file.h"

namespace nnd::ipc {
namespace {

constexpr uint64_t kSampleBytes = 4096;

/// Unlike reading a mapping, this allocates none of a sparse file.
bool ReadRegion(int fd, uint64_t offset, uint64_t size_bytes, std::string& bytes) {
  bytes.resize(size_bytes);
  return pread(fd, bytes.data(), size_bytes, static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(size_bytes);
}

}  // namespace

struct FrozenPools::Kept {
  Claim claim;
  std::shared_ptr<Pool> pool;
  dev_t device;
  bool whole_file;
};

Result<std::shared_ptr<Pool>> FrozenPools::Import(UniqueFd fd, uint64_t offset, uint64_t size_bytes,
                                                  const std::shared_ptr<MemoryAccount>& account,
                                                  Claim& claim) {
  // Only a memfd has seals, so nothing after this calls into a file system that might be slow.
  constexpr int kFrozen = F_SEAL_WRITE | F_SEAL_SHRINK;
  const int seals = fcntl(fd.get(), F_GET_SEALS);
  struct stat file{};
  std::string sample;
  if (seals < 0 || (seals & kFrozen) != kFrozen || fstat(fd.get(), &file) != 0 ||
      !ReadRegion(fd.get(), offset, std::min(size_bytes, kSampleBytes), sample)) {
    return Pool::Import(std::move(fd), offset, size_bytes, Access::kRead, account);
  }
  // A driver is sent the descriptor, so another's file must hold nothing besides.
  const bool whole_file = offset == 0 && size_bytes == static_cast<uint64_t>(file.st_size) &&
                          (seals & F_SEAL_GROW) != 0;
  const Key key{offset, size_bytes, std::hash<std::string>()(sample)};

  // Held throughout, so that programs that start together find each other's. It holds up only this
  // user, for as long as it takes to read what their quota allows.
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = kept_.equal_range(key); entry != end; ++entry) {
    const std::shared_ptr<const Kept> kept = entry->second.lock();
    if (!kept) continue;
    Pool* const pool = kept->pool.get();
    if ((kept->device == file.st_dev && pool->inode() == file.st_ino) ||
        (whole_file && kept->whole_file && HaveEqualContents(fd.get(), pool->fd(), size_bytes))) {
      return std::shared_ptr<Pool>(kept, pool);
    }
  }
  NND_ASSIGN(auto pool, Pool::Import(std::move(fd), offset, size_bytes, Access::kRead, account));
  const auto kept = std::make_shared<const Kept>(
      Kept{std::move(claim), std::move(pool), file.st_dev, whole_file});
  std::erase_if(kept_, [](const auto& entry) { return entry.second.expired(); });
  kept_.emplace(key, kept);
  return std::shared_ptr<Pool>(kept, kept->pool.get());
}

}  // namespace nnd::ipc
