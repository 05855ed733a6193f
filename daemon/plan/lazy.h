#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "nnd/status.h"

namespace nnd::daemon {

/// Something that is made once, when it is first needed. Thread-safe.
template <typename T>
class Lazy {
 public:
  /// Null until it is made.
  const T* get() const { return made_.load(std::memory_order_acquire); }

  /// `make` returns a Result of a smart pointer. After an error, the next call tries again.
  template <typename Make>
  Result<const T*> GetOrMake(const Make& make) const {
    if (const T* made = get()) return made;
    const std::scoped_lock lock(mutex_);
    if (!value_) {
      NND_ASSIGN(value_, make());
      made_.store(value_.get(), std::memory_order_release);
    }
    return value_.get();
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const T> value_;
  mutable std::atomic<const T*> made_ = nullptr;
};

}  // namespace nnd::daemon
