#include <algorithm>
#include <array>

#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"
#include "client_lib/capi/registry.h"
#include "core/base/errors.h"

using namespace nnd;
using namespace nnd::capi;

namespace {

int64_t ToFeatureLevelCode(FeatureLevel level) {
  constexpr std::array kCodes = {ANEURALNETWORKS_FEATURE_LEVEL_1, ANEURALNETWORKS_FEATURE_LEVEL_2,
                                 ANEURALNETWORKS_FEATURE_LEVEL_3, ANEURALNETWORKS_FEATURE_LEVEL_4,
                                 ANEURALNETWORKS_FEATURE_LEVEL_5, ANEURALNETWORKS_FEATURE_LEVEL_6,
                                 ANEURALNETWORKS_FEATURE_LEVEL_7, ANEURALNETWORKS_FEATURE_LEVEL_8};
  return kCodes[static_cast<size_t>(std::clamp(level, FeatureLevel::k1, FeatureLevel::k8)) - 1];
}

template <typename Value, typename Getter>
int GetProperty(const char* function, const ANeuralNetworksDevice* device, Value* value,
                Getter getter) {
  return Call(function, {device, static_cast<void*>(value)}, [&] {
    *value = getter(Describe(*device));
    return Status();
  });
}

}  // namespace

Result<std::vector<std::string>> capi::DeviceNames(
    std::span<const ANeuralNetworksDevice* const> devices) {
  if (devices.empty()) return BadData("the list of devices is empty");
  std::vector<std::string> names;
  for (const ANeuralNetworksDevice* device : devices) {
    if (device == nullptr) return UnexpectedNull();
    const std::string& name = Describe(*device).name;
    if (std::ranges::count(names, name) != 0) return BadData("device {} is listed twice", name);
    names.push_back(name);
  }
  return names;
}

int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return ANEURALNETWORKS_FEATURE_LEVEL_8; }

uint64_t ANeuralNetworks_getDefaultLoopTimeout() { return kDefaultLoopTimeoutNs; }

uint64_t ANeuralNetworks_getMaximumLoopTimeout() { return kMaxLoopTimeoutNs; }

int ANeuralNetworks_getDeviceCount(uint32_t* numDevices) {
  return Call(__func__, {numDevices}, [&]() -> Status {
    NND_ASSIGN(*numDevices, RefreshDevices());
    return {};
  });
}

int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device) {
  return Call(__func__, {static_cast<void*>(device)}, [&]() -> Status {
    NND_ASSIGN(*device, DeviceAt(devIndex));
    return {};
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return GetProperty(__func__, device, name, [](auto& info) { return info.name.c_str(); });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return GetProperty(__func__, device, version, [](auto& info) { return info.version.c_str(); });
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return GetProperty(__func__, device, type,
                     [](auto& info) { return static_cast<int32_t>(info.type); });
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel) {
  return GetProperty(__func__, device, featureLevel,
                     [](auto& info) { return ToFeatureLevelCode(info.feature_level); });
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return Call(__func__, {device}, [&] { return WaitForDevice(Describe(*device).name); });
}

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extensionName,
                                              bool* isExtensionSupported) {
  return Call(__func__, {device, extensionName, isExtensionSupported}, [&] {
    *isExtensionSupported = SupportsExtension(*device, extensionName);
    return Status();
  });
}
