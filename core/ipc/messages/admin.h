// The device list of nnd/v1/admin.proto, which documents it. diagnostics.h has the rest.
#pragma once

#include "core/ipc/messages/session.h"

namespace nnd::ipc {

struct WireDeviceStatus {
  DeviceInfo info;
  std::string state;
  uint64_t compilations = 0;
  uint64_t executions = 0;
  uint64_t fallbacks = 0;
};
NND_MESSAGE(WireDeviceStatus) {
  field(1, "info", m.info);
  field(2, "state", m.state);
  field(3, "compilations", m.compilations);
  field(4, "executions", m.executions);
  field(5, "fallbacks", m.fallbacks);
}

struct DeviceList {
  std::vector<WireDeviceStatus> devices;
};
NND_MESSAGE(DeviceList) { field(1, "devices", m.devices); }

inline constexpr Method<Empty, DeviceList> kListDevices{"/nnd.v1.Admin/ListDevices"};

}  // namespace nnd::ipc
