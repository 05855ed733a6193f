#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "nnd/status.h"

namespace nnd::ipc {

/// Threads that end by themselves. Thread-safe.
class ThreadGroup {
 public:
  ~ThreadGroup() { Wait(); }

  /// `name`, of at most 15 characters, shows in `top -H`. Fails if the system has no room for it.
  Status Spawn(const char* name, std::function<void()> work);
  /// Until every `work` has returned and been destroyed.
  void Wait();

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable ended;
    size_t running = 0;
  };
  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace nnd::ipc
