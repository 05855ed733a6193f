#include "client_lib/runtime/background.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>
#include <map>
#include <new>

#include "client_lib/runtime/event_impl.h"
#include "client_lib/runtime/pending_run.h"
#include "client_lib/runtime/timeouts.h"
#include "core/base/errors.h"
#include "core/base/timespec.h"
#include "core/base/wait_limit.h"

namespace nnd {
namespace {

/// Each run in the daemon takes a mailbox and a thread there, so a compilation's further runs queue
/// here. Those that wait for fences there count apart: they must not hold up the ones they wait
/// for.
constexpr int kMaxPendingRuns = 8;

struct Job {
  explicit Job(BackgroundRun started)
      : run(std::move(started)),
        give_up(GiveUpAfter(run.deadline)),
        times_dependencies(run.timeout_after_dependencies_ns != 0) {}

  /// Starts the timeout that follows the dependencies, if they have just happened.
  void WatchDependencies() {
    if (!times_dependencies) return;
    // One that failed ends the run, and so is as good as all of them.
    if (DropHappened(run.dependencies).ok() && !run.dependencies.empty()) return;
    times_dependencies = false;
    give_up = give_up.OrEarlier(GiveUpAfter(DeadlineFor(run.timeout_after_dependencies_ns)));
    if (pending) pending->GiveUpBy(give_up);
  }

  BackgroundRun run;
  Deadline give_up;
  bool times_dependencies;
  std::optional<PendingRun> pending;
  /// What the run counts against: a compilation, and whether it took fences along.
  std::pair<const Compilation::Impl*, bool> quota;
  bool has_waited = false;
  bool has_retried = false;
};

/// Whether the run can go ahead of its dependencies, for the daemon or a driver to wait on them.
bool CanTakeFences(const BackgroundRun& run) {
  const auto read_later = [](const Binding& input) {
    return input.kind == Binding::Kind::kInPlace || input.kind == Binding::Kind::kOmitted;
  };
  const auto foreign = [](const Event& event) { return event.impl().foreign(); };
  return run.dependencies.size() <= kMaxWaitFences &&
         std::ranges::all_of(run.dependencies, foreign) &&
         std::ranges::all_of(run.execution->inputs(), read_later);
}

class Worker {
 public:
  explicit Worker(UniqueFd bell) : bell_(std::move(bell)) {}

  /// Requires: ProcessMutex is held.
  static Result<Worker*> OfProcess();
  /// Moves the jobs out. Requires: ProcessMutex is held.
  void Take(std::list<Job>& jobs) { incoming_.splice(incoming_.end(), jobs); }
  void Ring() const { eventfd_write(bell_.get(), 1); }

 private:
  [[noreturn]] void Serve();
  /// Returns whether any job ended.
  bool AdvanceAll();
  /// These return the run's status once it has one.
  std::optional<Status> Advance(Job& job);
  std::optional<Status> TryLaunch(Job& job);
  bool AnyIsDue(const Job& launching);
  void Ground(Job& job);
  void Sleep();

  const UniqueFd bell_;
  const uint32_t generation_ = ipc::ForkGeneration();
  std::list<Job> incoming_;  // Guarded by ProcessMutex.
  std::list<Job> jobs_;      // In the order of starting.
  std::map<decltype(Job::quota), int> pending_runs_;
  /// Whether a launch had to be broken off in this round. The rest would wait as well.
  bool stalled_ = false;
};

Result<Worker*> Worker::OfProcess() {
  // Never destroyed: the thread outlives exit handlers, and a forked child has no thread to stop.
  static Worker* current = nullptr;
  if (current != nullptr && current->generation_ == ipc::ForkGeneration()) return current;
  UniqueFd bell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!bell.valid()) return SystemError(Code::kOpFailed, "cannot create an eventfd");
  auto worker = std::make_unique<Worker>(std::move(bell));
  // The host's signals are for the host's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, nullptr, [](void* self) -> void* { static_cast<Worker*>(self)->Serve(); },
      worker.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    return Fail(Code::kResourceExhaustedTransient, "cannot start a thread: {}", strerror(error));
  }
  pthread_detach(thread);
  return current = worker.release();
}

void Worker::Serve() {
  pthread_setname_np(pthread_self(), "nnd-client");
  while (true) {
    {
      const std::scoped_lock lock(ipc::ProcessMutex());
      jobs_.splice(jobs_.end(), incoming_);
    }
    // A job that ends may free one that comes before it.
    if (!AdvanceAll()) Sleep();
  }
}

bool Worker::AdvanceAll() {
  bool any_ended = false;
  stalled_ = false;
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    std::optional<Status> status;
    try {
      status = Advance(*job);
    } catch (const std::bad_alloc&) {
      status = Status(Code::kOutOfMemory, "out of memory");
    }
    if (!status) {
      ++job;
      continue;
    }
    Ground(*job);
    job->run.event.impl().Signal(job->run.execution->End(*std::move(status)));
    job = jobs_.erase(job);
    any_ended = true;
  }
  return any_ended;
}

std::optional<Status> Worker::Advance(Job& job) {
  job.WatchDependencies();
  std::optional<Status> status = job.pending ? std::nullopt : TryLaunch(job);
  if (!status && job.pending && job.pending->done()) status = job.pending->Finish();
  if (!status || status->ok()) return status;
  if (job.pending && job.pending->deserves_retry() && !std::exchange(job.has_retried, true)) {
    Ground(job);
    return Advance(job);
  }
  // The deadline was still ahead when the caller started the run.
  if (job.has_waited && status->code() == Code::kMissedDeadlinePersistent) {
    return Status(Code::kMissedDeadlineTransient, std::string(status->message()));
  }
  return status;
}

std::optional<Status> Worker::TryLaunch(Job& job) {
  BackgroundRun& run = job.run;
  if (Status status = DropHappened(run.dependencies); !status.ok()) return status;
  if (job.give_up.passed() || (job.has_waited && run.deadline.passed())) {
    return Fail(Code::kMissedDeadlineTransient, "the deadline passed while the run was waiting");
  }
  const bool fenced = !run.dependencies.empty();
  job.quota = {&run.execution->compilation.impl(), fenced};
  if (stalled_ || (fenced && !CanTakeFences(run)) || pending_runs_[job.quota] == kMaxPendingRuns) {
    job.has_waited = true;
    return std::nullopt;
  }
  // The copy keeps the fences open, should some be dropped during the launch.
  const std::vector<Event> dependencies = run.dependencies;
  std::vector<int> fences;
  for (const Event& dependency : dependencies) fences.push_back(dependency.impl().fence());
  ++pending_runs_[job.quota];
  // While a stuck daemon keeps this thread waiting, the other runs' deadlines still hold.
  const WaitLimit limit({},
                        [&] { return AnyIsDue(job) ? Status(Code::kCancelled, {}) : Status(); });
  job.pending.emplace(*run.execution, run.deadline).GiveUpBy(job.give_up);
  Status status =
      job.pending->Submit(ipc::Wake::kDoorbell, fences, run.timeout_after_dependencies_ns);
  if (status.ok()) return std::nullopt;
  if (limit.status().ok()) return status;
  Ground(job);
  job.has_waited = stalled_ = true;
  Ring();
  return std::nullopt;
}

bool Worker::AnyIsDue(const Job& launching) {
  {
    const std::scoped_lock lock(ipc::ProcessMutex());
    // They are behind `launching`, so the round that is under way reaches them.
    jobs_.splice(jobs_.end(), incoming_);
  }
  return std::ranges::any_of(jobs_, [&](Job& job) {
    job.WatchDependencies();
    return job.give_up.passed() || (&job != &launching && job.pending && job.pending->done());
  });
}

void Worker::Ground(Job& job) {
  if (!job.pending) return;
  job.pending.reset();
  if (--pending_runs_[job.quota] == 0) pending_runs_.erase(job.quota);
}

void Worker::Sleep() {
  std::vector<pollfd> watched = {{bell_.get(), POLLIN, 0}};
  const auto watch = [&](int fd, short events) {
    if (std::ranges::count(watched, fd, &pollfd::fd) == 0) watched.push_back({fd, events, 0});
  };
  std::vector<ipc::Connection*> connections;
  Deadline until;
  for (const Job& job : jobs_) {
    until = until.OrEarlier(job.pending ? job.pending->give_up()
                                        : job.run.deadline.OrEarlier(job.give_up));
    if (job.pending) {
      ipc::Connection* const connection = &job.pending->connection();
      if (std::ranges::count(connections, connection) == 0) connections.push_back(connection);
      watch(connection->doorbell(), POLLIN);
      watch(connection->socket(), POLLRDHUP);
      if (!job.times_dependencies) continue;
    }
    // The process's own events happen on this thread.
    for (const Event& dependency : job.run.dependencies) {
      if (dependency.impl().foreign()) watch(dependency.impl().fence(), POLLIN);
    }
  }
  const timespec timeout = ToTimespec(until.remaining_ns());
  ppoll(watched.data(), watched.size(), until.never() ? nullptr : &timeout, nullptr);
  const auto reported = [&](int fd) {
    return std::ranges::find(watched, fd, &pollfd::fd)->revents != 0;
  };
  if (eventfd_t rings = 0; reported(bell_.get())) eventfd_read(bell_.get(), &rings);
  for (ipc::Connection* connection : connections) {
    if (reported(connection->doorbell())) connection->DrainDoorbell();
    if (reported(connection->socket())) connection->Probe();
  }
}

}  // namespace

Status DropHappened(std::vector<Event>& dependencies) {
  for (size_t i = dependencies.size(); i-- > 0;) {
    const Status status = dependencies[i].impl().Poll();
    if (status.code() == Code::kIncomplete) continue;
    // Its message is left out, since it would grow along a chain of runs.
    if (!status.ok()) return OpFailed("a dependency failed with {}", Name(status.code()));
    dependencies.erase(dependencies.begin() + static_cast<ptrdiff_t>(i));
  }
  return {};
}

Status RunInBackground(BackgroundRun run) {
  std::list<Job> job;
  job.emplace_back(std::move(run));
  std::unique_lock lock(ipc::ProcessMutex());
  NND_ASSIGN(Worker* const worker, Worker::OfProcess());
  worker->Take(job);
  lock.unlock();
  worker->Ring();
  return {};
}

}  // namespace nnd
