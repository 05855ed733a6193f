#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/idle_list.h"
#include "daemon/drivers/remote_device.h"
#include "daemon/drivers/staging.h"

namespace nnd::daemon {

/// A model that a driver has prepared. Unlike others, it is usable after kDeadObject.
class RemoteModel final : public PreparedModel {
 public:
  /// The model in one run of the driver.
  struct Preparation {
    std::shared_ptr<const DriverLink> link;
    ipc::RemoteObject object;
  };
  using Bound = Result<std::shared_ptr<const Preparation>>;

  RemoteModel(std::shared_ptr<RemoteDevice> device, std::shared_ptr<const Graph> graph,
              PrepareOptions options, Preparation preparation);

  /// Returns at the request's deadline, or after the driver timeout, whatever the driver does.
  Status Execute(const Request& request, Outcome& outcome) const override;

  /// The current preparation, prepared again if it was lost. That goes on after `request` has
  /// stopped waiting for it, so that executions with short deadlines recover too.
  Bound Bind(const Request& request) const;

 private:
  Bound PrepareAgain() const;
  /// `staged` is `request` with all its arguments in shared memory.
  Status Run(const Preparation& preparation, const Request& request, const Request& staged,
             Outcome& outcome) const;
  std::unique_ptr<Staging> TakeStaging() const;

  const std::shared_ptr<RemoteDevice> device_;
  const std::shared_ptr<const Graph> graph_;
  PrepareOptions options_;

  mutable std::mutex mutex_;                                // Guards the rest.
  mutable std::shared_ptr<const Preparation> preparation_;  // Null once the driver has disowned it.
  mutable IdleList<std::unique_ptr<Staging>> idle_stagings_;
  mutable std::shared_future<Bound>
      next_preparation_;  // Last, since destroying it waits for its work.
};

/// Checks the shapes that a driver reported, with kOk or kOutputInsufficientSize, against the graph
/// and the lengths of the arguments.
Status CheckOutputShapes(const Graph& graph, const DeviceInfo& device,
                         std::span<const Argument> outputs, std::span<const OutputShape> shapes);

}  // namespace nnd::daemon
