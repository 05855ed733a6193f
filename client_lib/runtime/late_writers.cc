#include "client_lib/runtime/late_writers.h"

#include <unistd.h>

#include "core/base/wait_limit.h"

namespace nnd {

void LateWriters::Add(std::shared_ptr<const AbandonedRun> run) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  runs_.push_back(std::move(run));
  any_ = true;
}

Status LateWriters::Await() {
  if (!any_) return {};
  std::unique_lock lock(ipc::ProcessMutex());
  const std::vector<std::shared_ptr<const AbandonedRun>> runs = runs_;
  lock.unlock();
  for (const auto& run : runs) {
    NND_TRY(WaitLimit::Wait({}, [&](Deadline /*until*/) {
      if (!run->connection->Probe() || run->remote.done()) return true;
      usleep(1000);
      return false;
    }));
    lock.lock();
    std::erase(runs_, run);
    any_ = !runs_.empty();
    lock.unlock();
  }
  return {};
}

}  // namespace nnd
