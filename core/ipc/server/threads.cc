#include "core/ipc/server/threads.h"

#include <pthread.h>

#include <system_error>
#include <thread>

#include "core/base/errors.h"

namespace nnd::ipc {

Status ThreadGroup::Spawn(const char* name, std::function<void()> work) {
  const std::scoped_lock lock(state_->mutex);
  try {
    std::thread([name, state = state_, work = std::move(work)]() mutable {
      pthread_setname_np(pthread_self(), name);
      work();
      work = nullptr;
      const std::scoped_lock ending(state->mutex);
      if (--state->running == 0) state->ended.notify_all();
    }).detach();
  } catch (const std::system_error& error) {
    return Fail(Code::kResourceExhaustedTransient, "cannot start a thread: {}", error.what());
  }
  ++state_->running;
  return {};
}

void ThreadGroup::Wait() {
  std::unique_lock lock(state_->mutex);
  state_->ended.wait(lock, [&] { return state_->running == 0; });
}

}  // namespace nnd::ipc
