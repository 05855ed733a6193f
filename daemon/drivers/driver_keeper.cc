#include "daemon/drivers/driver_keeper.h"

#include <poll.h>

#include <algorithm>
#include <chrono>

#include "core/base/errors.h"
#include "core/base/log/log.h"
#include "core/graph/device_info.h"

namespace nnd::daemon {
namespace {

/// Each wait of a greeting is short, and repeated, so that the daemon can always stop promptly.
constexpr uint64_t kGreetingStepNs = 2'000'000'000;
constexpr uint64_t kFirstRetryNs = 50'000'000;
constexpr uint64_t kLongestRetryNs = 10'000'000'000;

}  // namespace

DriverKeeper::DriverKeeper(std::string name, std::string base, KeeperSettings settings, Waker waker)
    : name_(std::move(name)),
      base_(std::move(base)),
      settings_(std::move(settings)),
      waker_(std::move(waker)),
      device_(std::make_shared<RemoteDevice>(settings_.proxy, [copy = waker_] { copy.Wake(); })),
      thread_([this] { Run(); }) {}

DriverKeeper::~DriverKeeper() {
  stopping_ = true;
  waker_.Wake();
  thread_.join();
}

void DriverKeeper::Poke() {
  poked_ = true;
  waker_.Wake();
}

void DriverKeeper::AwaitFirstAttempt(Deadline deadline) const {
  first_attempt_ended_.wait_for(std::chrono::nanoseconds(deadline.remaining_ns()));
}

void DriverKeeper::EndAttempt() {
  if (first_attempt_) first_attempt_->set_value();
  first_attempt_.reset();
}

Result<std::shared_ptr<const DriverLink>> DriverKeeper::Greet() const {
  const auto step = [] { return Deadline::After(kGreetingStepNs); };
  NND_ASSIGN(auto connection, ipc::Connection::Open(base_, step()));
  NND_TRY(settings_.admit(connection->peer()));
  NND_ASSIGN(DeviceInfo info, connection->Call(ipc::kDescribe, {}, step()));
  NND_TRY(ValidateDeviceInfo(info));
  if (info.name != name_) return BadData("it calls itself {}, unlike its socket", info.name);
  while (true) {
    const Deadline deadline = step();
    const Status ready = connection->Call(ipc::kWaitUntilReady, {deadline}, deadline).status();
    if (ready.ok()) break;
    if (stopping_ || !deadline.passed()) return OpFailed("it is not ready: {}", ready.message());
  }
  return std::shared_ptr<const DriverLink>(new DriverLink{std::move(connection), std::move(info)});
}

Status DriverKeeper::Accompany(const std::shared_ptr<const DriverLink>& link) {
  device_->Attach(link);
  std::optional<DeviceState> reported;
  Status status;
  while (status.ok() && reported != DeviceState::kGone && !stopping_) {
    status = settings_.admit(link->connection->peer());
    if (!status.ok()) link->connection->Close();
    link->connection->Probe();
    const auto [state, holds_until] = device_->Examine();
    if (state != reported) {
      if (Status refusal = settings_.report(device_, state); !refusal.ok()) {
        status = std::move(refusal);
        break;
      }
      reported = state;
      listed_ = true;
      EndAttempt();
      Log(state == DeviceState::kReady ? LogLevel::kInfo : LogLevel::kWarning,
          "driver {} (version {}, process {}) is {}", name_, link->info.version,
          link->connection->peer().pid, Name(state));
    }
    if (!link->silent) {
      waker_.Wait(holds_until, link->connection->socket(), POLLRDHUP);
    } else if (link->connection->Call(ipc::kDescribe, {}, Deadline::After(kGreetingStepNs)).ok()) {
      link->silent = false;
    } else {
      waker_.Wait(Deadline::After(kFirstRetryNs));
    }
  }
  link->connection->Close();
  link->connection->DropIdle();
  return status;
}

void DriverKeeper::Run() {
  uint64_t retry_ns = 0;
  std::string last_complaint;
  while (!stopping_) {
    if (poked_.exchange(false)) retry_ns = 0;
    const auto link = Greet();
    const Status status = link.ok() ? Accompany(*link) : link.status();
    EndAttempt();
    const bool absent = status.code() == Code::kUnavailableDevice;
    if (!status.ok() && !absent && status.message() != last_complaint) {
      Log(LogLevel::kWarning, "driver {} is not used: {}", name_, status.message());
    }
    last_complaint = status.message();
    // With nobody listening, only a new socket is worth another attempt.
    retry_ns = std::clamp(2 * retry_ns, kFirstRetryNs, kLongestRetryNs);
    const Deadline retry = absent ? Deadline() : Deadline::After(retry_ns);
    while (!stopping_ && !poked_ && !retry.passed()) waker_.Wait(retry);
  }
}

}  // namespace nnd::daemon
