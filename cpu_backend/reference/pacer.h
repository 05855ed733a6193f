// Gives plain loops checkpoints. Work reports its steps with Pace, and every so many of them the
// thread passes the checkpoint of the RunPaced that it is in. A step is the work on one element:
// from a fraction of a nanosecond to a few dozen.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "nnd/status.h"

namespace nnd {

/// The state behind RunPaced and Pace.
class Pacer {
 public:
  static constexpr int64_t kStepsPerCheckpoint = 1 << 15;

  /// Thrown by a checkpoint that fails, and caught by RunPaced alone. Only this gets out of a sort.
  struct Interruption {
    Status status;
  };

  template <typename Checkpoint>
  explicit Pacer(const Checkpoint& checkpoint)
      : checkpoint_(&checkpoint),
        call_([](const void* self) -> Status { return (*static_cast<const Checkpoint*>(self))(); }),
        outer_(std::exchange(innermost, this)) {
    steps_left = kStepsPerCheckpoint;
  }
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;
  ~Pacer() { innermost = outer_; }

  static void Advance(int64_t steps) {
    steps_left -= steps;
    if (steps_left <= 0) [[unlikely]] {
      PassCheckpoint();
    }
  }

 private:
  static void PassCheckpoint();

  static inline constinit thread_local const Pacer* innermost = nullptr;
  static inline constinit thread_local int64_t steps_left = 0;

  const void* const checkpoint_;
  Status (*const call_)(const void*);
  const Pacer* const outer_;
};

/// Returns `work()`, or the error of a `checkpoint()`, which unwinds the work where it stands.
template <typename Checkpoint, typename Work>
Status RunPaced(const Checkpoint& checkpoint, const Work& work) {
  const Pacer pacer(checkpoint);
  try {
    return work();
  } catch (Pacer::Interruption& interruption) {
    return std::move(interruption.status);
  }
}

/// Does nothing outside RunPaced. Within it, this and all below may block or unwind: hold no lock.
inline void Pace(int64_t steps) { Pacer::Advance(steps); }

/// Calls `body(begin, end)` for consecutive ranges that cover [0, count).
template <typename Body>
void InPieces(int64_t count, Body body) {
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    end = std::min(count, begin + Pacer::kStepsPerCheckpoint);
    body(begin, end);
    Pace(end - begin);
  }
}

/// Calls `body(i)` for each i in [0, count).
template <typename Body>
[[gnu::always_inline]] inline void ForPaced(int64_t count, Body body) {
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    end = std::min(count, begin + Pacer::kStepsPerCheckpoint);
    for (int64_t i = begin; i < end; ++i) body(i);
    Pace(end - begin);
  }
}

/// Calls `body(element)` for each element of a span.
template <typename Span, typename Body>
[[gnu::always_inline]] inline void EachPaced(Span span, Body body) {
  auto* const data = span.data();
  ForPaced(std::ssize(span), [&](int64_t i) { body(data[i]); });
}

/// As std::copy_n.
template <typename From, typename To>
To* CopyPaced(const From* from, int64_t count, To* to) {
  InPieces(count,
           [=](int64_t begin, int64_t end) { std::copy(from + begin, from + end, to + begin); });
  return to + count;
}

/// As std::fill_n.
template <typename T>
void FillPaced(T* to, int64_t count, std::type_identity_t<T> value) {
  InPieces(count, [=](int64_t begin, int64_t end) { std::fill(to + begin, to + end, value); });
}

/// `function`, counting a step for each call: for the algorithms of the standard library.
template <typename Function>
auto Paced(Function function) {
  return [function](const auto&... arguments) {
    Pace(1);
    return function(arguments...);
  };
}

}  // namespace nnd
