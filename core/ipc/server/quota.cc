#include "core/ipc/server/quota.h"

#include <utility>

#include "core/base/errors.h"

namespace nnd::ipc {

Status Quota::Take() {
  const uint64_t limit = limit_.load(std::memory_order_relaxed);
  uint64_t held = used();
  do {
    if (held >= limit) {
      return Fail(Code::kResourceExhaustedTransient, "{} is {}, and all are in use", name_, limit);
    }
  } while (!used_.compare_exchange_weak(held, held + 1, std::memory_order_relaxed));
  Status status = parent_ ? parent_->Take() : Status();
  if (!status.ok()) used_.fetch_sub(1, std::memory_order_relaxed);
  return status;
}

void Quota::Return() {
  used_.fetch_sub(1, std::memory_order_relaxed);
  if (parent_) parent_->Return();
}

Result<Claim> Claim::Make(const std::shared_ptr<Quota>& quota) {
  if (quota) NND_TRY(quota->Take());
  Claim claim;
  claim.quota_ = quota;
  return claim;
}

Claim& Claim::operator=(Claim&& other) noexcept {
  std::swap(quota_, other.quota_);
  return *this;
}

Claim::~Claim() {
  if (quota_) quota_->Return();
}

}  // namespace nnd::ipc
