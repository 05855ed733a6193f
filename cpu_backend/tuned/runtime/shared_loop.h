// One loop, divided among threads.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "cpu_backend/tuned/runtime/team.h"

namespace nnd::tuned {

/// Each thread starts on its own part, so that successive kernels find their rows in that core's
/// cache. Parts are in proportion to speed. A thread on a big core then takes what the others have
/// left. One on a little core does not, and it takes shorter chunks: however slow it turns out to
/// be, the others wait for one of those at most.
class SharedLoop {
 public:
  struct Thread {
    double speed;  ///< At most 1.
    bool little;
  };

  /// Requires: the first thread is not little, and does call Work.
  SharedLoop(int64_t count, int64_t chunk, std::span<const Thread> threads, const void* body,
             Team::RangeFunction call)
      : threads_(static_cast<int>(threads.size())), body_(body), call_(call) {
    double speed = 0;
    for (const Thread& thread : threads) speed += thread.speed;
    // From the last one, which is the slowest, and rounded down.
    for (int i = threads_ - 1; i >= 0; --i) {
      const Thread& thread = threads[i];
      const auto share = static_cast<int64_t>(static_cast<double>(count) * (thread.speed / speed));
      const auto shorter = static_cast<int64_t>(static_cast<double>(chunk) * thread.speed / 2);
      parts_[i] = {.next = i == 0 ? 0 : count - share,
                   .end = count,
                   .chunk = thread.little ? std::max<int64_t>(shorter, 1) : chunk,
                   .takes_others = !thread.little};
      count = parts_[i].next;
      speed -= thread.speed;
    }
  }

  /// Runs chunks until none is left for this thread. `proceed` is asked after each.
  template <typename Proceed>
  void Work(int thread, const Proceed& proceed) {
    const int64_t chunk = parts_[thread].chunk;
    const int turns = parts_[thread].takes_others ? threads_ : 1;
    for (int turn = 0; turn < turns; ++turn) {
      Part& part = parts_[(thread + turn) % threads_];
      while (!abandoned_.load(std::memory_order_relaxed)) {
        const int64_t begin =
            std::atomic_ref(part.next).fetch_add(chunk, std::memory_order_relaxed);
        if (begin >= part.end) break;
        call_(body_, begin, std::min(begin + chunk, part.end), thread);
        if (!proceed()) abandoned_.store(true, std::memory_order_relaxed);
      }
    }
  }

 private:
  struct alignas(64) Part {
    int64_t next;
    int64_t end;
    int64_t chunk;
    bool takes_others;
  };
  const int threads_;
  const void* const body_;
  const Team::RangeFunction call_;
  std::atomic<bool> abandoned_ = false;
  std::array<Part, kMaxThreads> parts_;
};

}  // namespace nnd::tuned
