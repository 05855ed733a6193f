#include "daemon/services/admin_service.h"

#include "proto/messages/admin.h"

namespace nnd {
namespace {

DeviceList ListDevices(const ServiceContext& context) {
  const auto config = context.config.Get();
  DeviceList list;
  for (const auto& device : context.devices.All()) {
    ManagedDevice::Snapshot now = device->Current();
    const bool disabled = device->is_driver() && !config->EnablesDriver(device->name());
    if (device->is_driver()) {
      now.info.feature_level =
          std::min(now.info.feature_level, static_cast<FeatureLevel>(config->max_feature_level));
    }
    list.devices.push_back({.info = std::move(now.info),
                            .state = std::string(disabled ? "disabled" : Name(now.state)),
                            .compilations = device->compilations,
                            .executions = device->usage.executions,
                            .fallbacks = device->fallbacks});
  }
  return list;
}

}  // namespace

void AddAdminService(Endpoint& endpoint, ServiceContext& context) {
  endpoint.Handle(
      kListDevices, [&](Call&, Empty) { return ListDevices(context); }, Audience::kAnyone);
}

}  // namespace nnd
