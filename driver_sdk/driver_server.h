#pragma once

#include <filesystem>
#include <memory>

#include "core/ipc/messages/driver.h"
#include "core/ipc/server/endpoint.h"
#include "driver_sdk/limited_model.h"

namespace nnd {

/// Offers a Device to the daemon, as nnd/v1/driver.proto describes, until it is destroyed.
class DriverServer {
 public:
  /// `info` is the device's description, under the name to use. Fails if it is past a limit, or if
  /// a driver of that name is running.
  static Result<std::unique_ptr<DriverServer>> Start(const std::filesystem::path& runtime_dir,
                                                     std::shared_ptr<Device> device,
                                                     DeviceInfo info);

 private:
  using PrepareFunction = decltype(&Device::Prepare);

  DriverServer(const std::filesystem::path& runtime_dir, std::shared_ptr<Device> device,
               DeviceInfo info);
  ipc::EndpointOptions Options(const std::filesystem::path& runtime_dir);

  Result<std::vector<Support>> Ask(const Graph& graph);
  Result<CacheFiles> FindCache(const ipc::Session& session, const ipc::WireCacheFiles& wire,
                               std::vector<std::shared_ptr<ipc::ServedDescriptor>>& held) const;
  Result<ipc::PrepareReply> Prepare(ipc::Call& call, ipc::PrepareRequest& request,
                                    PrepareFunction prepare);

  const std::shared_ptr<Device> device_;
  const DeviceInfo info_;
  ExecutionSlots slots_;
  ipc::Endpoint endpoint_;  // Last, so that its models go before their device.
};

}  // namespace nnd
