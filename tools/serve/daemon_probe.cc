#include "tools/serve/daemon_probe.h"

#include "client_lib/runtime/session.h"
#include "core/base/errors.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/health.h"

namespace nnd::serve {
namespace {

Status CheckHealth(Deadline deadline) {
  NND_ASSIGN(const auto connection, DaemonConnection());
  const Status status = connection->Call(ipc::kCheckHealth, {}, deadline).status();
  return IsMissedDeadline(status.code()) ? DaemonProbe::Silence() : status;
}

}  // namespace

Status DaemonProbe::Silence() {
  return Fail(Code::kUnavailableDevice, "the daemon did not answer in {} ms",
              kPatienceNs / 1'000'000);
}

void DaemonProbe::Ask(Answer answer) {
  std::unique_lock lock(mutex_);
  if (overdue_.passed()) {
    lock.unlock();
    return answer(Silence());
  }
  waiting_.push_back(std::move(answer));
  if (waiting_.size() == 1) caller_.Submit([this] { CallDaemon(); });
}

void DaemonProbe::CallDaemon() {
  std::unique_lock lock(mutex_);
  const std::vector<Answer> answers = std::exchange(waiting_, {});
  const Deadline deadline = overdue_ = Deadline::After(kPatienceNs);
  lock.unlock();
  const Status status = CheckHealth(deadline);
  lock.lock();
  overdue_ = {};
  lock.unlock();
  for (const Answer& answer : answers) answer(status);
}

}  // namespace nnd::serve
