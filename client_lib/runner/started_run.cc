#include "client_lib/runner/started_run.h"

#include <poll.h>

#include <csignal>
#include <cstring>
#include <new>

#include "client_lib/runtime/event_impl.h"
#include "core/base/errors.h"
#include "core/base/timespec.h"
#include "core/base/wait_limit.h"

namespace nnd {
namespace {

/// How often an event that has no fence is looked at.
constexpr uint64_t kUnfencedIntervalNs = 200'000;

/// Blocks until all have happened, one has failed, or a WaitLimit says.
Status AwaitEvents(std::span<const Event> events, Deadline deadline) {
  Status failure;
  std::vector<pollfd> fences;
  const auto settled = [&](Deadline until) {
    fences.clear();
    for (const Event& event : events) {
      const Code code = event.impl().Poll().code();
      if (code == Code::kOk) continue;
      if (code != Code::kIncomplete) {
        failure = OpFailed("a dependency failed with {}", Name(code));
        return true;
      }
      fences.push_back({event.impl().fence(), POLLIN, 0});
      if (fences.back().fd < 0) until = until.OrEarlier(Deadline::After(kUnfencedIntervalNs));
    }
    if (fences.empty()) return true;
    const timespec timeout = ToTimespec(until.remaining_ns());
    ppoll(fences.data(), fences.size(), until.never() ? nullptr : &timeout, nullptr);
    return false;
  };
  const Status status = WaitLimit::Wait(deadline, settled);
  if (!IsMissedDeadline(status.code())) return status.ok() ? failure : status;
  return Fail(status.code(), "the deadline passed while the run was waiting for its dependencies");
}

}  // namespace

Status Cancelled() { return {Code::kCancelled, "the run was cancelled"}; }

Result<std::unique_ptr<StartedRun>> StartedRun::Start(Plan plan) {
  NND_ASSIGN(FencePair pair, CreateFence());
  // To the library's shared thread this is somebody else's fence, so it will watch for it.
  Event event(std::make_shared<Event::Impl>(FencePair{.fence = std::move(pair.fence)}));
  std::unique_ptr<StartedRun> run(
      new StartedRun(std::move(plan), std::move(event), std::move(pair.signaller)));
  const auto carry = [](void* self) -> void* {
    static_cast<StartedRun*>(self)->Carry();
    return nullptr;
  };
  // The host's signals are for the host's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, carry, run.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    return Fail(Code::kResourceExhaustedTransient, "cannot start a thread: {}", strerror(error));
  }
  run->thread_ = thread;
  return run;
}

StartedRun::~StartedRun() {
  dropped_ = true;
  if (thread_ && generation_ == ipc::ForkGeneration()) pthread_join(*thread_, nullptr);
}

Status StartedRun::Wait() {
  if (thread_ && generation_ == ipc::ForkGeneration()) pthread_join(*thread_, nullptr);
  thread_.reset();
  return status_;
}

Status StartedRun::AwaitAndWork() const {
  const auto check = [&] {
    return dropped_ || plan_.stop.stop_requested() ? Cancelled() : Status();
  };
  const WaitLimit limit({}, std::cref(check));
  NND_TRY(AwaitEvents(plan_.dependencies, plan_.deadline));
  NND_TRY(check());
  return plan_.work();
}

void StartedRun::Carry() {
  try {
    status_ = AwaitAndWork();
  } catch (const std::bad_alloc&) {
    status_ = Status(Code::kOutOfMemory, "out of memory");
  }
  const Code code = status_.code() == Code::kIncomplete ? Code::kOpFailed : status_.code();
  ended_.store(true, std::memory_order_release);
  SignalFence(std::move(signaller_), code);
}

}  // namespace nnd
