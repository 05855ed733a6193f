// What keeps a caller's state usable in a forked child, where only the forking thread survives.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "nnd/status.h"

namespace nnd::ipc {

/// Rises in a forked child. Threads, sessions and work in flight belong to the generation that
/// started them. Costs no system call.
uint32_t ForkGeneration();

/// How often this process, and those that it descends from, have forked.
uint32_t ForkCount();

/// Guards state that threads share and a child goes on using. fork waits for it, so a child never
/// inherits it locked, or that state half changed. Hold it briefly: never block, make or destroy a
/// ProcessSocket, or drop the last reference to anything that might.
std::mutex& ProcessMutex();

/// The process's one T. It is never destroyed, since threads may use it during exit.
/// Requires: ProcessMutex is held.
template <typename T>
T& ProcessWide() {
  // Constant-initialized, so there is no initialization guard for fork to leave locked.
  static T* instance = nullptr;
  if (instance == nullptr) instance = new T;
  return *instance;
}

/// A lock that may be held for long, and released by any thread. A forked child finds it free.
class ProcessLock {
 public:
  bool held() const { return holder_.load(std::memory_order_acquire) == Self(); }
  bool try_lock() { return holder_.exchange(Self(), std::memory_order_acquire) != Self(); }
  /// Fails as WaitLimit::Wait does.
  Result<std::unique_lock<ProcessLock>> Acquire();
  void unlock() { holder_.store(0, std::memory_order_release); }

 private:
  static uint32_t Self() { return ForkGeneration() + 1; }

  std::atomic<uint32_t> holder_ = 0;
};

}  // namespace nnd::ipc
