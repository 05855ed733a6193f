#include "core/ipc/caller/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <vector>

#include "core/ipc/caller/process_socket.h"

namespace nnd::ipc {
namespace {

constinit std::mutex process_mutex;
/// Written only in a new child, which has one thread.
constinit uint32_t fork_generation = 0;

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
  pthread_atfork([] { process_mutex.lock(); }, [] { process_mutex.unlock(); }, StartChild);
}

}  // namespace

uint32_t ForkGeneration() { return fork_generation; }

std::mutex& ProcessMutex() { return process_mutex; }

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
