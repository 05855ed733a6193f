#include "cpu_backend/tuned/runtime/team.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "core/base/cores.h"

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

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// One parallel loop. Each thread starts on its own part, so that successive kernels find their
/// rows in that core's cache, and then takes what the others have left.
class Job {
 public:
  Job(int64_t count, int64_t chunk, int threads, const void* body, Team::RangeFunction call)
      : chunk_(chunk), threads_(threads), body_(body), call_(call) {
    for (int thread = 0; thread < threads; ++thread) {
      parts_[thread].next = count * thread / threads;
      parts_[thread].end = count * (thread + 1) / threads;
    }
  }

  /// Runs chunks until none is left. `proceed` is asked after each.
  template <typename Proceed>
  void Work(int thread, const Proceed& proceed) {
    for (int turn = 0; turn < threads_; ++turn) {
      Part& part = parts_[(thread + turn) % threads_];
      while (!abandoned_.load(std::memory_order_relaxed)) {
        const int64_t begin =
            std::atomic_ref(part.next).fetch_add(chunk_, std::memory_order_relaxed);
        if (begin >= part.end) break;
        call_(body_, begin, std::min(begin + chunk_, part.end), thread);
        if (!proceed()) abandoned_.store(true, std::memory_order_relaxed);
      }
    }
  }

 private:
  struct alignas(64) Part {
    int64_t next;
    int64_t end;
  };
  const int64_t chunk_;
  const int threads_;
  const void* const body_;
  const Team::RangeFunction call_;
  std::atomic<bool> abandoned_ = false;
  std::array<Part, kMaxThreads> parts_;
};

/// free -(a team)-> claimed -(the team)-> offered -(worker)-> working -(worker)-> done
/// -(the team)-> free. The team takes back an offer that the worker was too late for, so nobody
/// ever waits for a thread to wake up.
class alignas(64) Worker {
 public:
  bool Offer(Job& job, int thread) {
    State expected = kFree;
    if (!state_.compare_exchange_strong(expected, kClaimed)) return false;
    job_ = &job;
    thread_ = thread;
    // Sequentially consistent: either Sleep sees this offer, or this sees it asleep.
    state_ = kOffered;
    if (asleep_ != 0 && asleep_.exchange(0) != 0) asleep_.notify_one();
    return true;
  }

  /// Returns once the worker no longer touches the job.
  void Dismiss() {
    State expected = kOffered;
    if (state_.compare_exchange_strong(expected, kFree)) return;
    const Deadline patience = Deadline::After(kSpinNs);
    while (state_ != kDone) {
      if (patience.passed()) state_.wait(kWorking);
      Pause();
    }
    state_ = kFree;
  }

  [[noreturn]] void Serve() {
    uint64_t idle_since_ns = 0;
    uint64_t offered_ns = 0;
    while (true) {
      State expected = kOffered;
      if (state_ == kOffered && state_.compare_exchange_strong(expected, kWorking)) {
        job_->Work(thread_, [] { return true; });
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
        Pause();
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
  Job* job_ = nullptr;
  int thread_ = 0;
};

/// Never destroyed: the threads last as long as the process. A worker whose thread could not be
/// started accepts no offer, which costs only speed.
std::span<Worker> Workers() {
  static const std::span<Worker> kWorkers = [] {
    const auto count = static_cast<size_t>(ThreadLimit(0) - 1);
    const std::span<Worker> workers(new Worker[count], count);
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
  const double chunks = std::max<double>(threads * kChunksPerThread, total_ns / kSliceNs);
  const auto chunk = static_cast<int64_t>((static_cast<double>(count) - 1) / chunks) + 1;
  Job job(count, chunk, threads, body, call);

  std::array<Worker*, kMaxThreads> helpers;
  int helper_count = 0;
  if (threads > 1) {
    if (!std::exchange(uses_pool_, true)) ++Worker::running_teams;
    for (Worker& worker : Workers()) {
      if (helper_count + 1 == threads) break;
      if (worker.Offer(job, helper_count + 1)) helpers[helper_count++] = &worker;
    }
  }
  job.Work(0, [&] { return !lengthy || Checkpoint().ok(); });
  for (int i = 0; i < helper_count; ++i) helpers[i]->Dismiss();
}

}  // namespace nnd::tuned
