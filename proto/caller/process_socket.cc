#include "proto/caller/process_socket.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace nnd {
namespace {

std::atomic<uint32_t> fork_generation = 0;

struct Registry {
  std::mutex mutex;
  std::vector<int> fds;
};

Registry& TheRegistry() {
  // Never destroyed: sockets may close while the process exits.
  static Registry* const kRegistry = [] {
    pthread_atfork([] { TheRegistry().mutex.lock(); }, [] { TheRegistry().mutex.unlock(); },
                   [] {
                     for (const int fd : TheRegistry().fds) close(fd);
                     TheRegistry().fds.clear();
                     fork_generation.fetch_add(1, std::memory_order_relaxed);
                     TheRegistry().mutex.unlock();
                   });
    return new Registry;
  }();
  return *kRegistry;
}

// Counts forks from when the library loads, whether or not a socket exists by then.
[[maybe_unused]] const Registry& kInstalled = TheRegistry();

}  // namespace

uint32_t ForkGeneration() { return fork_generation.load(std::memory_order_relaxed); }

ProcessSocket::ProcessSocket(UniqueFd fd) : fd_(fd.Release()), generation_(ForkGeneration()) {
  const std::scoped_lock lock(TheRegistry().mutex);
  TheRegistry().fds.push_back(fd_);
}

ProcessSocket::~ProcessSocket() {
  if (inherited()) return;
  const std::scoped_lock lock(TheRegistry().mutex);
  std::erase(TheRegistry().fds, fd_);
  close(fd_);
}

}  // namespace nnd
