#include "nnd/device_list.h"

#include "client_lib/runtime/session.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/admin.h"
#include "core/ipc/messages/runtime.h"

namespace nnd {
inline namespace api {

Result<std::vector<DeviceStatus>> ListDevices() {
  NND_ASSIGN(const auto connection, DaemonConnection());
  NND_ASSIGN(ipc::DeviceList list, connection->Call(ipc::kListDevices, {}));
  std::vector<DeviceStatus> devices;
  for (ipc::WireDeviceStatus& device : list.devices) {
    devices.push_back({std::move(device.info), std::move(device.state), device.compilations,
                       device.executions, device.fallbacks});
  }
  return devices;
}

Status WaitForDevice(std::string_view name, Deadline deadline) {
  NND_ASSIGN(const auto connection, DaemonConnection());
  return connection->Call(ipc::kWaitForDevice, {std::string(name)}, deadline).status();
}

}  // namespace api
}  // namespace nnd
