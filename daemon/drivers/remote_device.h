// The daemon's proxy for a driver, which it does not trust.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "core/ipc/messages/driver.h"
#include "daemon/devices/managed_device.h"
#include "daemon/drivers/backoff.h"
#include "daemon/drivers/driver_link.h"
#include "daemon/drivers/quarantine.h"

namespace nnd::daemon {

struct ProxySettings {
  /// How long a driver may take to answer anything.
  uint64_t timeout_ns = Deadline::kNever;
  std::shared_ptr<Quarantine> quarantine;
  /// Prepares a model on `device` again, after its driver has returned.
  std::function<Result<std::shared_ptr<PreparedModel>>(
      Device& device, std::shared_ptr<const Graph> graph, const PrepareOptions& options)>
      prepare_again;
};

/// Serves one name, across the driver's restarts; so do its models, which are prepared again when
/// next used. Calls fail with kDeadObject while the driver is gone, and with kUnavailableDevice if
/// it does not answer in time or still owes such an answer.
class RemoteDevice final : public Device, public std::enable_shared_from_this<RemoteDevice> {
 public:
  /// `on_change` is called, from any thread, when `Examine` may have a new answer.
  RemoteDevice(ProxySettings settings, std::function<void()> on_change)
      : settings_(std::move(settings)), on_change_(std::move(on_change)) {}

  /// Requires: the connection of any earlier link is dead. Comes before any other call.
  void Attach(std::shared_ptr<const DriverLink> link);

  struct Condition {
    DeviceState state = DeviceState::kGone;
    /// Unless the driver dies or `on_change` is called first.
    Deadline holds_until;
  };
  Condition Examine() const;

  /// As the driver last described itself. Never blocks.
  DeviceInfo Describe() const override;
  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override;
  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override;
  Result<std::shared_ptr<PreparedModel>> PrepareFromCache(std::shared_ptr<const Graph> graph,
                                                          const PrepareOptions& options) override;
  Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& operand,
                                                 std::span<const BufferRole> roles) override;
  Status WaitUntilReady(Deadline deadline) override;

 private:
  friend class RemoteModel;
  using Link = std::shared_ptr<const DriverLink>;

  Link link() const;
  /// Fails if the driver is gone or hung.
  Status CheckUsable(const DriverLink& link) const;
  /// Makes `calls` under the watchdog. They are to give up at the moment that they are passed.
  Status Watched(const DriverLink& link, uint32_t uid, Deadline deadline,
                 const std::function<Status(Deadline give_up)>& calls);
  Result<std::shared_ptr<PreparedModel>> PrepareBy(
      ipc::Method<ipc::PrepareRequest, ipc::PrepareReply> method,
      std::shared_ptr<const Graph> graph, const PrepareOptions& options);

  /// These keep the driver's record, and return the error to report.
  Status NoteTimeout(const DriverLink& link);
  Status NoteError(const DriverLink& link, uint32_t uid, Status error);
  void NoteGoodExecution(uint32_t uid);

  const ProxySettings settings_;
  const std::function<void()> on_change_;
  Backoff backoff_;
  mutable std::mutex mutex_;
  std::condition_variable attached_;
  Link link_;
};

}  // namespace nnd::daemon
