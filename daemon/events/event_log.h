#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/ipc/messages/diagnostics.h"
#include "core/ipc/socket.h"

namespace nnd::daemon {

/// Logs errors, fallbacks and demotions, and keeps the recent ones for diagnostics. Thread-safe.
class EventLog {
 public:
  static constexpr size_t kMaxEvents = 256;
  /// Lines past this are counted instead, so that a client cannot flood the journal.
  static constexpr uint64_t kMaxLinesPerSecond = 50;
  /// An event that repeats is logged again only after it has not happened for this long.
  static constexpr uint64_t kRepeatNs = 60'000'000'000;

  void Error(const ipc::Peer& peer, std::string_view action, const Status& cause);
  void Fallback(const ipc::Peer& peer, std::string_view device, const Status& cause);
  /// `peer` asked for high priority, and gets medium.
  void Demotion(const ipc::Peer& peer);

  /// Oldest first.
  std::vector<ipc::WireEvent> Recent() const;
  uint64_t errors() const { return errors_; }
  /// With false, events are only logged and counted.
  void set_keeping(bool keeping);

 private:
  void Add(std::string_view kind, const ipc::Peer& peer, std::string_view subject,
           const Status& cause);
  /// Requires `mutex_`. Notes that a line has been logged.
  void Remember(size_t line, uint64_t now_ns);

  std::atomic<uint64_t> errors_ = 0;
  mutable std::mutex mutex_;
  bool keeping_ = true;
  std::deque<ipc::WireEvent> events_;
  std::map<size_t, uint64_t> last_ns_;  // When each logged line, by its hash, last happened.
  uint64_t second_ = 0;
  uint64_t lines_in_second_ = 0;
};

}  // namespace nnd::daemon
