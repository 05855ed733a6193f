#include "client_lib/runtime/dma_buf_registry.h"

#include "core/ipc/caller/fork.h"

namespace nnd {
namespace {

struct DmaBufList {
  std::vector<std::weak_ptr<const Pool>> pools;
};

}  // namespace

void RegisterDmaBuf(const std::shared_ptr<const Pool>& pool) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  auto& listed = ipc::ProcessWide<DmaBufList>().pools;
  std::erase_if(listed, [](const auto& entry) { return entry.expired(); });
  listed.push_back(pool);
}

MappedDmaBufs::MappedDmaBufs() {
  const std::scoped_lock lock(ipc::ProcessMutex());
  const auto& listed = ipc::ProcessWide<DmaBufList>().pools;
  // Nothing may throw later, and so drop a pool's last reference under the lock.
  pools_.reserve(listed.size());
  for (const auto& entry : listed) {
    if (auto pool = entry.lock()) pools_.push_back(std::move(pool));
  }
}

const Pool* MappedDmaBufs::Holding(const std::byte* address) const {
  for (const auto& pool : pools_) {
    const auto start = reinterpret_cast<uintptr_t>(pool->data());
    if (reinterpret_cast<uintptr_t>(address) - start < pool->size()) return pool.get();
  }
  return nullptr;
}

}  // namespace nnd
