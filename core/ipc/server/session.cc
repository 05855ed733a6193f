#include "core/ipc/server/session.h"

#include <algorithm>

namespace nnd::ipc {
namespace {

Status Closed() { return Fail(Code::kCancelled, "the session has ended"); }

}  // namespace

Result<uint64_t> Session::Add(Object object) {
  const uint64_t id = next_id_.fetch_add(2, std::memory_order_relaxed);
  NND_TRY(Insert(id, std::move(object)));
  return id;
}

Status Session::Insert(uint64_t id, Object object) {
  const std::scoped_lock lock(mutex_);
  if (closed()) return Closed();
  if (!objects_.try_emplace(id, std::move(object)).second) return BadData("id {} is in use", id);
  return {};
}

// Objects are destroyed outside the lock, since that can take long.
void Session::Release(uint64_t id) {
  decltype(objects_)::node_type released;
  const std::scoped_lock lock(mutex_);
  released = objects_.extract(id);
}

void Session::Close() {
  decltype(objects_) released;
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  released.swap(objects_);
}

Result<std::shared_ptr<const Pool>> Session::FindPool(uint64_t id) const {
  NND_ASSIGN(const auto served, Find<ServedPool>(id));
  // Such a pool has a claim of its own, and what is made from its constants is known by its owner.
  if (allowance_.frozen_pools && served->pool->frozen()) {
    return std::shared_ptr<const Pool>(served->pool);
  }
  // The pointer keeps the claim too, for as long as a graph holds the pool's descriptor.
  return std::shared_ptr<const Pool>(served, served->pool.get());
}

std::vector<std::pair<uint64_t, std::shared_ptr<ServedModel>>> Session::Models() const {
  std::vector<std::pair<uint64_t, std::shared_ptr<ServedModel>>> models;
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, object] : objects_) {
    if (const auto* model = std::get_if<std::shared_ptr<ServedModel>>(&object)) {
      models.emplace_back(id, *model);
    }
  }
  std::ranges::sort(models);
  return models;
}

Status Session::Missing(std::string_view noun, uint64_t id) const {
  return closed() ? Closed() : BadData("the session has no {} with id {}", noun, id);
}

}  // namespace nnd::ipc
