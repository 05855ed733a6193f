#include "core/ipc/caller/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <vector>

#include "core/base/wait_limit.h"
#include "core/ipc/caller/process_socket.h"

namespace nnd::ipc {
namespace {

constinit std::mutex process_mutex;
/// Written only in a new child, which has one thread.
constinit uint32_t fork_generation = 0;
constinit std::atomic<uint32_t> fork_count = 0;

struct OpenSockets {
  std::vector<int> fds;
};

void StartChild() {
  std::vector<int>& inherited = ProcessWide<OpenSockets>().fds;
  for (const int fd : inherited) close(fd);
  inherited.clear();
  ++fork_generation;
  process_mutex.unlock();
}

[[gnu::constructor]] void WatchForks() {
  pthread_atfork(
      [] {
        process_mutex.lock();
        ++fork_count;
      },
      [] { process_mutex.unlock(); }, StartChild);
}

}  // namespace

uint32_t ForkGeneration() { return fork_generation; }

uint32_t ForkCount() { return fork_count; }

std::mutex& ProcessMutex() { return process_mutex; }

Result<std::unique_lock<ProcessLock>> ProcessLock::Acquire() {
  // Its holder is connecting or compiling, which is rare and takes far longer than a nap.
  NND_TRY(WaitLimit::Wait({}, [&](Deadline /*until*/) {
    if (try_lock()) return true;
    usleep(1000);
    return false;
  }));
  return std::unique_lock(*this, std::adopt_lock);
}

ProcessSocket::ProcessSocket(UniqueFd fd) : fd_(fd.Release()), generation_(ForkGeneration()) {
  const std::scoped_lock lock(process_mutex);
  ProcessWide<OpenSockets>().fds.push_back(fd_);
}

ProcessSocket::~ProcessSocket() {
  if (inherited()) return;
  const std::scoped_lock lock(process_mutex);
  std::erase(ProcessWide<OpenSockets>().fds, fd_);
  close(fd_);
}

}  // namespace nnd::ipc
