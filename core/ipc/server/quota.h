// Limits on how many of something a caller holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "core/memory/buffer.h"
#include "nnd/status.h"

namespace nnd::ipc {

/// A limit on a count, within that of an optional parent. Thread-safe.
class Quota {
 public:
  /// `name` is what errors call the limit.
  Quota(std::string name, uint64_t limit, std::shared_ptr<Quota> parent = nullptr)
      : name_(std::move(name)), parent_(std::move(parent)), limit_(limit) {}

  uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  void set_limit(uint64_t limit) { limit_.store(limit, std::memory_order_relaxed); }

 private:
  friend class Claim;
  Status Take();
  void Return();

  const std::string name_;
  const std::shared_ptr<Quota> parent_;
  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> used_ = 0;
};

/// One unit of a quota, until this is destroyed.
class Claim {
 public:
  Claim() = default;
  Claim(Claim&&) noexcept = default;
  Claim& operator=(Claim&& other) noexcept;
  ~Claim();

  /// Fails with kResourceExhaustedTransient, naming the limit. A null quota has no limit.
  static Result<Claim> Make(const std::shared_ptr<Quota>& quota);

 private:
  std::shared_ptr<Quota> quota_;
};

class FrozenPools;

/// What one session may hold. Null members set no limit.
struct Allowance {
  std::shared_ptr<MemoryAccount> memory;
  std::shared_ptr<Quota> descriptors;  ///< Pools, fences, cache files and device buffers.
  std::shared_ptr<Quota> models;
  std::shared_ptr<Quota> executions;  ///< Those that are queued or running.
  std::shared_ptr<Quota> mailboxes;
  std::shared_ptr<FrozenPools> frozen_pools;  ///< Its user's. With none, each pool is its own.
  Claim seat;                                 ///< The session's own place among its user's.
  Reservation overhead;                       ///< For its thread and its connections.
  std::shared_ptr<void> attachment;           ///< Whatever else the server keeps for the session.
};

}  // namespace nnd::ipc
