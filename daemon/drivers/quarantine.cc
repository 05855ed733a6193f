#include "daemon/drivers/quarantine.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/base/errors.h"

namespace nnd::daemon {
namespace {

/// A driver that owes this many answers more than it runs executions is hung, however recent they
/// are. Short deadlines could otherwise pile them up without bound.
constexpr size_t kMaxBacklog = 64;
constexpr std::chrono::microseconds kPollInterval(250);

}  // namespace

bool Quarantine::Entry::Threatens(std::span<const Argument> arguments) const {
  return std::ranges::any_of(arguments, [&](const Argument& argument) {
    return std::ranges::any_of(outputs, [&](const Region& region) {
      return argument.data < region.bytes.data() + region.bytes.size() &&
             region.bytes.data() < argument.data + argument.size_bytes;
    });
  });
}

void Quarantine::Add(std::shared_ptr<const DriverLink> link, ipc::RemoteExecution execution,
                     std::span<const Argument> outputs, Deadline due) {
  std::vector<Region> regions;
  for (const Argument& output : outputs) {
    if (output.pool == nullptr) continue;
    regions.push_back({output.pool->shared_from_this(), {output.data, output.size_bytes}});
  }
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::move(link), std::move(execution), std::move(regions), due});
  empty_ = false;
}

std::unique_lock<std::mutex> Quarantine::Sweep() {
  std::unique_lock lock(mutex_);
  entries_.remove_if([](const Entry& entry) { return entry.execution.done(); });
  empty_ = entries_.empty();
  return lock;
}

std::optional<Deadline> Quarantine::HungFrom(const DriverLink& link) {
  if (empty_) return std::nullopt;
  const auto lock = Sweep();
  size_t owed = 0;
  Deadline due;
  for (const Entry& entry : entries_) {
    if (entry.link.get() != &link) continue;
    ++owed;
    due = due.OrEarlier(entry.due);
  }
  if (owed == 0) return std::nullopt;
  return owed > link.info.max_concurrency + kMaxBacklog ? Deadline{0} : due;
}

Status Quarantine::AwaitRelease(const Request& request) {
  while (!empty_) {
    auto lock = Sweep();
    const auto threat = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.Threatens(request.inputs) || entry.Threatens(request.outputs);
    });
    if (threat == entries_.end()) break;
    if (threat->due.passed()) {
      return Fail(Code::kUnavailableDevice,
                  "driver {} has hung, and can still write to the memory of an argument",
                  threat->link->info.name);
    }
    lock.unlock();
    NND_TRY(request.Checkpoint());
    std::this_thread::sleep_for(kPollInterval);
  }
  return {};
}

}  // namespace nnd::daemon
