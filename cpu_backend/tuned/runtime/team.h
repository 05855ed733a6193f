// The threads of one execution, drawn from the process's one pool.
#pragma once

#include <cstdint>

#include "core/graph/loop_timer.h"

namespace nnd::tuned {

inline constexpr int kMaxThreads = 64;

/// The most threads that a Team can have under `cap`, which is PrepareOptions::threads.
int ThreadLimit(uint32_t cap);

/// Used by the thread that made it, and by no other. The pool's workers start at the first loop
/// that gains from them, wait actively for a moment after each, and then sleep.
class Team {
 public:
  Team(const Request& request, int max_threads) : request_(request), max_threads_(max_threads) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int max_threads() const { return max_threads_; }
  void set_max_threads(int threads) { max_threads_ = threads; }
  /// Whether a loop of this length may be divided among threads.
  static bool Shares(double total_ns) { return total_ns >= kMinSharedNs; }

  /// Calls `body(begin, end, thread)` for disjoint ranges that cover [0, count), and returns when
  /// all calls have. Concurrent calls differ in `thread`, which is below `max_threads()`.
  /// `item_ns` is a rough time for one item: a short loop is a single call on this thread. A long
  /// one passes checkpoints, and is cut short if one fails; the execution then ends with that error
  /// after the current kernel. Loops do not nest.
  template <typename Body>
  void For(int64_t count, double item_ns, const Body& body) {
    const double total_ns = static_cast<double>(count) * item_ns;
    if (!Shares(total_ns)) {
      body(int64_t{0}, count, 0);
      return;
    }
    Share(count, total_ns, &body, [](const void* self, int64_t begin, int64_t end, int thread) {
      (*static_cast<const Body*>(self))(begin, end, thread);
    });
  }

  /// Request::Checkpoint, and the timeout of the running WHILE. A failure is final.
  Status Checkpoint();
  bool interrupted() const { return !interruption_.ok(); }

  /// Keeps loops from passing checkpoints, which can block, while a kernel holds a lock.
  void set_holds_lock(bool holds) { holds_lock_ = holds; }

  const Request& request() const { return request_; }
  LoopTimer& loops() { return loops_; }

  using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end, int thread);

 private:
  /// Below this, handing work to another core and fetching its results costs more than it saves.
  static constexpr double kMinSharedNs = 8'000;

  void Share(int64_t count, double total_ns, const void* body, RangeFunction call);

  const Request& request_;
  int max_threads_;
  bool uses_pool_ = false;
  bool holds_lock_ = false;
  LoopTimer loops_{request_};
  Status interruption_;
};

}  // namespace nnd::tuned
