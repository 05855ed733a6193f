#include "cpu_backend/tuned/runtime/team.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "core/base/cores.h"
#include "cpu_backend/tuned/runtime/shared_loop.h"

namespace nnd::tuned {
namespace {

/// How long a worker stays awake for a running execution's next loop.
constexpr uint64_t kSpinNs = 200'000;
/// And for the next execution, letting anything else run first.
constexpr uint64_t kLingerNs = 100'000;
/// How often a busy worker offers its core, between loops, to a client that has woken up there.
constexpr uint64_t kOfferCoreNs = 250'000;
/// The work between two checkpoints of a long loop.
constexpr double kSliceNs = 2'000'000;
constexpr double kMinWorkPerThreadNs = 4'000;
constexpr int kChunksPerThread = 4;

/// free -(a team)-> claimed -(the team)-> offered -(worker)-> working -(worker)-> done
/// -(the team)-> free. The team takes back an offer that the worker was too late for, so nobody
/// ever waits for a thread to wake up. tests/ordering/team.pml is a model of this.
class alignas(64) Worker {
 public:
  /// Set before its thread starts.
  SharedLoop::Thread core{1, false};

  bool Claim() {
    State expected = kFree;
    return state_.compare_exchange_strong(expected, kClaimed);
  }

  void Offer(SharedLoop& loop, int thread) {
    loop_ = &loop;
    thread_ = thread;
    // Sequentially consistent: either Sleep sees this offer, or this sees it asleep.
    state_ = kOffered;
    if (asleep_ != 0 && asleep_.exchange(0) != 0) asleep_.notify_one();
  }

  /// Returns once the worker no longer touches the loop.
  void Dismiss() {
    State expected = kOffered;
    if (state_.compare_exchange_strong(expected, kFree)) return;
    const Deadline patience = Deadline::After(kSpinNs);
    while (state_ != kDone) {
      if (patience.passed()) state_.wait(kWorking);
      Relax();
    }
    state_ = kFree;
  }

  [[noreturn]] void Serve() {
    KeepThreadOn(core.little ? CoreKind::kLittle : CoreKind::kBig);
    uint64_t idle_since_ns = 0;
    uint64_t offered_ns = 0;
    while (true) {
      State expected = kOffered;
      if (state_ == kOffered && state_.compare_exchange_strong(expected, kWorking)) {
        loop_->Work(thread_, [] { return true; });
        state_ = kDone;
        state_.notify_one();
        idle_since_ns = NowNs();
        if (idle_since_ns - offered_ns > kOfferCoreNs) {
          sched_yield();
          offered_ns = idle_since_ns = NowNs();
        }
        continue;
      }
      const bool wanted = running_teams.load(std::memory_order_relaxed) != 0;
      if (NowNs() - idle_since_ns > (wanted ? kSpinNs : kLingerNs)) {
        Sleep();
        idle_since_ns = NowNs();
      } else if (wanted) {
        Relax();
      } else {
        sched_yield();
      }
    }
  }

  static inline std::atomic<int> running_teams = 0;

 private:
  enum State : int { kFree, kClaimed, kOffered, kWorking, kDone };

  void Sleep() {
    asleep_ = 1;
    if (state_ != kOffered) asleep_.wait(1);
    asleep_ = 0;
  }

  std::atomic<State> state_ = kFree;
  std::atomic<int> asleep_ = 0;
  SharedLoop* loop_ = nullptr;
  int thread_ = 0;
};

/// Never destroyed: the threads last as long as the process. A worker whose thread could not be
/// started accepts no offer, which costs only speed. The fastest core is left to a team's own
/// thread, and the workers have the others, by falling speed.
std::span<Worker> Workers() {
  static const std::span<Worker> kWorkers = [] {
    const auto count = static_cast<size_t>(ThreadLimit(0) - 1);
    const std::span<Worker> workers(new Worker[count], count);
    const Topology& topology = Topology::OfProcess();
    for (size_t core = 1; core < std::min(count + 1, topology.speeds().size()); ++core) {
      // A big one may be on any of the big cores.
      if (core >= topology.big_count()) workers[core - 1].core = {topology.speeds()[core], true};
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (Worker& worker : workers) {
      pthread_t thread{};
      const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->Serve(); };
      if (pthread_create(&thread, nullptr, serve, &worker) != 0) break;
      pthread_setname_np(thread, "nnd-cpu");
      pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return workers;
  }();
  return kWorkers;
}

}  // namespace

int ThreadLimit(uint32_t cap) {
  const uint32_t cores = std::min<uint32_t>(UsableCores(), kMaxThreads);
  return static_cast<int>(cap == 0 ? cores : std::min(cap, cores));
}

Team::~Team() {
  if (uses_pool_) --Worker::running_teams;
}

Status Team::Checkpoint() {
  if (!interrupted()) interruption_ = loops_.Checkpoint();
  return interruption_;
}

void Team::Share(int64_t count, double total_ns, const void* body, RangeFunction call) {
  if (interrupted()) return;
  int threads = static_cast<int>(
      std::min<double>({total_ns / kMinWorkPerThreadNs, 1.0 * count, 1.0 * max_threads_}));
  if (threads > 1 && request_.control != nullptr) {
    threads = 1 + std::clamp(request_.control->spare_cores(), 0, threads - 1);
  }
  const bool lengthy = total_ns > 2 * kSliceNs && !holds_lock_;
  if (threads <= 1 && !lengthy) {
    call(body, 0, count, 0);
    return;
  }
  std::array<Worker*, kMaxThreads> helpers;
  std::array<SharedLoop::Thread, kMaxThreads> cores;
  cores[0] = {1, false};
  int used = 1;
  if (threads > 1) {
    if (!std::exchange(uses_pool_, true)) ++Worker::running_teams;
    for (Worker& worker : Workers()) {
      if (used == threads) break;
      if (!worker.Claim()) continue;
      helpers[used] = &worker;
      cores[used++] = worker.core;
    }
  }
  const double chunks = std::max<double>(used * kChunksPerThread, total_ns / kSliceNs);
  const auto chunk = static_cast<int64_t>((static_cast<double>(count) - 1) / chunks) + 1;
  SharedLoop loop(count, chunk, std::span(cores).first(used), body, call);
  for (int thread = 1; thread < used; ++thread) helpers[thread]->Offer(loop, thread);
  loop.Work(0, [&] { return !lengthy || Checkpoint().ok(); });
  for (int thread = 1; thread < used; ++thread) helpers[thread]->Dismiss();
}

}  // namespace nnd::tuned
