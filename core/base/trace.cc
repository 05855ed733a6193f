#include "core/base/trace.h"

#include <unistd.h>

#include <mutex>
#include <utility>

namespace nnd {
namespace {

std::mutex mutex;  // Guards `recorders` and their events.
std::vector<TraceRecorder*> recorders;

thread_local uint32_t client_uid = TraceRecorder::kAllUsers;
thread_local uint32_t client_pid = 0;

}  // namespace

TraceRecorder::TraceRecorder(uint32_t uid) : uid_(uid) {
  const std::scoped_lock lock(mutex);
  recorders.push_back(this);
  ++count_;
}

TraceRecorder::~TraceRecorder() {
  const std::scoped_lock lock(mutex);
  std::erase(recorders, this);
  --count_;
}

std::vector<TraceEvent> TraceRecorder::Take() {
  const std::scoped_lock lock(mutex);
  return std::exchange(events_, {});
}

bool TraceRecorder::full() const {
  const std::scoped_lock lock(mutex);
  return events_.size() == kMaxEvents;
}

void TraceRecorder::WorkFor(uint32_t uid, uint32_t pid) {
  client_uid = uid;
  client_pid = pid;
}

void TraceRecorder::Record(std::string_view category, std::string_view name, uint64_t start_ns,
                           uint64_t end_ns) {
  thread_local const auto thread = static_cast<uint32_t>(gettid());
  const std::scoped_lock lock(mutex);
  for (TraceRecorder* recorder : recorders) {
    if (recorder->uid_ != kAllUsers && recorder->uid_ != client_uid) continue;
    if (recorder->events_.size() == kMaxEvents) continue;
    recorder->events_.push_back({std::string(category), std::string(name), start_ns, end_ns, thread,
                                 client_pid, client_uid});
  }
}

}  // namespace nnd
