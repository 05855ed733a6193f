#include "daemon/events/event_log.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "core/base/errors.h"
#include "core/base/log/log.h"
#include "core/base/printable.h"

namespace nnd::daemon {
namespace {

/// The oldest of the user who has the most, so that nobody can push another's out.
void DropOne(std::deque<ipc::WireEvent>& events) {
  std::map<uint32_t, size_t> counts;
  for (const ipc::WireEvent& event : events) ++counts[event.uid];
  events.erase(std::ranges::max_element(
      events, {}, [&](const ipc::WireEvent& event) { return counts[event.uid]; }));
}

/// Equal for events that tell nothing new. A fallback tells of the device, whoever ran into it.
size_t LineOf(const ipc::WireEvent& event) {
  return std::hash<std::string>()(fmt::format("{} {} {} {} {}", event.kind, event.uid,
                                              event.kind == "fallback" ? 0 : event.pid,
                                              event.subject, event.message));
}

}  // namespace

void EventLog::Error(const ipc::Peer& peer, std::string_view action, const Status& cause) {
  // These are the caller's own doing, and are part of normal use.
  if (cause.code() == Code::kCancelled || cause.code() == Code::kOutputInsufficientSize) return;
  if (cause.code() == Code::kUnsupported && action == "Allocate") return;
  ++errors_;
  Add("error", peer, action, cause);
}

void EventLog::Fallback(const ipc::Peer& peer, std::string_view device, const Status& cause) {
  Add("fallback", peer, device, cause);
}

void EventLog::Demotion(const ipc::Peer& peer) {
  Add("demotion", peer, "Compile",
      Fail(Code::kPermissionDenied,
           "high priority became medium: uid {} is not in access.high_priority", peer.uid));
}

void EventLog::Remember(size_t line, uint64_t now_ns) {
  last_ns_[line] = now_ns;
  if (last_ns_.size() <= kMaxEvents) return;
  last_ns_.erase(
      std::ranges::min_element(last_ns_, {}, [](const auto& seen) { return seen.second; }));
}

void EventLog::Add(std::string_view kind, const ipc::Peer& peer, std::string_view subject,
                   const Status& cause) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const ipc::WireEvent event{.unix_ms = static_cast<uint64_t>(now / std::chrono::milliseconds(1)),
                             .kind = std::string(kind),
                             .uid = peer.uid,
                             .pid = static_cast<uint32_t>(peer.pid),
                             .subject = std::string(subject),
                             .code = cause.code(),
                             .message = Printable(cause.message().substr(0, ipc::kMaxErrorBytes))};
  const size_t line = LineOf(event);
  std::unique_lock lock(mutex_);
  if (keeping_) events_.push_back(event);
  if (events_.size() > kMaxEvents) DropOne(events_);
  const uint64_t now_ns = NowNs();
  if (const auto seen = last_ns_.find(line);
      seen != last_ns_.end() && now_ns - seen->second < kRepeatNs) {
    seen->second = now_ns;
    return;
  }
  const uint64_t second = event.unix_ms / 1000;
  const uint64_t earlier = second != second_ ? std::exchange(lines_in_second_, 0) : 0;
  second_ = second;
  if (++lines_in_second_ > kMaxLinesPerSecond) return;
  Remember(line, now_ns);
  lock.unlock();
  if (earlier > kMaxLinesPerSecond) {
    Log(LogLevel::kWarning, "{} events were not logged", earlier - kMaxLinesPerSecond);
  }
  Log(LogLevel::kWarning, "{} for pid {} of uid {}: {}: {}: {}", kind, event.pid, event.uid,
      event.subject, Name(event.code), event.message);
}

std::vector<ipc::WireEvent> EventLog::Recent() const {
  const std::scoped_lock lock(mutex_);
  return {events_.begin(), events_.end()};
}

void EventLog::set_keeping(bool keeping) {
  const std::scoped_lock lock(mutex_);
  keeping_ = keeping;
  if (!keeping) events_.clear();
}

}  // namespace nnd::daemon
