// Spans of time, for `nnctl trace`. While nobody records, a span costs one load.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/deadline.h"

namespace nnd {

struct TraceEvent {
  std::string category;
  std::string name;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint32_t thread = 0;
  /// The process that the work was for.
  uint32_t pid = 0;
  uint32_t uid = 0;
};

/// Collects the spans of all threads while it exists. Several may exist at once.
class TraceRecorder {
 public:
  static constexpr uint32_t kAllUsers = UINT32_MAX;
  static constexpr size_t kMaxEvents = 500'000;

  explicit TraceRecorder(uint32_t uid);
  TraceRecorder(const TraceRecorder&) = delete;
  TraceRecorder& operator=(const TraceRecorder&) = delete;
  ~TraceRecorder();

  /// Those that ended so far, up to the limit.
  std::vector<TraceEvent> Take();
  bool full() const;

  static bool active() { return count_.load(std::memory_order_relaxed) != 0; }
  /// Says whom the calling thread's spans are for.
  static void WorkFor(uint32_t uid, uint32_t pid);
  static void Record(std::string_view category, std::string_view name, uint64_t start_ns,
                     uint64_t end_ns);

 private:
  static inline std::atomic<uint32_t> count_ = 0;
  const uint32_t uid_;
  std::vector<TraceEvent> events_;
};

/// A span that lasts as long as this does. Both strings must last as long too.
class TraceSpan {
 public:
  TraceSpan(std::string_view category, std::string_view name)
      : category_(category), name_(name), start_ns_(TraceRecorder::active() ? NowNs() : 0) {}
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan() {
    if (start_ns_ != 0) TraceRecorder::Record(category_, name_, start_ns_, NowNs());
  }

 private:
  std::string_view category_;
  std::string_view name_;
  uint64_t start_ns_;
};

}  // namespace nnd
