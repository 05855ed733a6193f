#include "client_lib/capi/registry.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "core/base/errors.h"
#include "core/graph/operand_size.h"
#include "core/ipc/caller/fork.h"
#include "nnd/device_list.h"

struct ANeuralNetworksDevice {
  const nnd::DeviceInfo* info;
};

namespace nnd::capi {
namespace {

/// Keeps `prefix << 16` positive.
constexpr size_t kMaxExtensions = INT16_MAX;

/// Deques, because callers keep pointers into them.
struct Registry {
  std::deque<ANeuralNetworksDevice> devices;
  std::deque<DeviceInfo> descriptions;
  /// The name of prefix 1, then 2, and so on.
  std::vector<std::string> prefixes;

  void Record(const DeviceInfo& info);
  /// Null if no device has the extension, or two disagree about it.
  const Extension* FindExtension(std::string_view name) const;
};

bool LooksAlike(const DeviceInfo& a, const DeviceInfo& b) {
  return a.version == b.version && a.type == b.type && a.feature_level == b.feature_level &&
         a.extensions == b.extensions;
}

void Registry::Record(const DeviceInfo& info) {
  const auto known = std::ranges::find_if(
      devices, [&](const auto& device) { return device.info->name == info.name; });
  if (known == devices.end()) {
    devices.push_back({&descriptions.emplace_back(info)});
  } else if (!LooksAlike(*known->info, info)) {
    known->info = &descriptions.emplace_back(info);
  }
}

const Extension* Registry::FindExtension(std::string_view name) const {
  const Extension* found = nullptr;
  for (const ANeuralNetworksDevice& device : devices) {
    for (const Extension& extension : device.info->extensions) {
      if (extension.name != name) continue;
      if (found != nullptr &&
          !std::ranges::is_permutation(found->operand_types, extension.operand_types)) {
        return nullptr;
      }
      found = &extension;
    }
  }
  return found;
}

size_t KnownDevices() {
  const std::scoped_lock lock(ipc::ProcessMutex());
  return ipc::ProcessWide<Registry>().devices.size();
}

/// Has size 0 if there is none.
ExtensionOperandType FindOperandType(std::string_view name, OperandType type) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  const Extension* extension = ipc::ProcessWide<Registry>().FindExtension(name);
  return extension == nullptr ? ExtensionOperandType() : LayoutOf(type, name, {extension, 1});
}

}  // namespace

Result<uint32_t> RefreshDevices() {
  const Result<std::vector<DeviceStatus>> devices = ListDevices();
  const std::scoped_lock lock(ipc::ProcessMutex());
  auto& registry = ipc::ProcessWide<Registry>();
  // Known devices outlive the daemon.
  if (!devices.ok() && registry.devices.empty()) return devices.status();
  if (devices.ok()) {
    for (const DeviceStatus& device : *devices) {
      // A device that has been set aside still serves those who name it.
      if (device.ready() || device.state == "set-aside") registry.Record(device.info);
    }
  }
  return static_cast<uint32_t>(registry.devices.size());
}

Result<ANeuralNetworksDevice*> DeviceAt(uint32_t index) {
  if (KnownDevices() == 0) NND_TRY(RefreshDevices().status());
  const std::scoped_lock lock(ipc::ProcessMutex());
  auto& devices = ipc::ProcessWide<Registry>().devices;
  if (index >= devices.size()) return BadData("there is no device {} of {}", index, devices.size());
  return &devices[index];
}

const DeviceInfo& Describe(const ANeuralNetworksDevice& device) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  return *device.info;
}

bool SupportsExtension(const ANeuralNetworksDevice& device, std::string_view name) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  return std::ranges::count(device.info->extensions, name, &Extension::name) != 0 &&
         ipc::ProcessWide<Registry>().FindExtension(name) != nullptr;
}

Result<int32_t> ProcessExtensionType(std::string_view name, uint16_t code) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  std::vector<std::string>& prefixes = ipc::ProcessWide<Registry>().prefixes;
  const size_t index = std::ranges::find(prefixes, name) - prefixes.begin();
  if (index == kMaxExtensions) return BadData("the limit of {} extensions is reached", index);
  if (index == prefixes.size()) prefixes.emplace_back(name);
  return ExtensionType(static_cast<uint16_t>(index + 1), code);
}

Result<std::string> ExtensionNameOf(int32_t process_type) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  const std::vector<std::string>& prefixes = ipc::ProcessWide<Registry>().prefixes;
  const size_t prefix = ExtensionPrefix(process_type);
  if (prefix == 0 || prefix > prefixes.size()) {
    return BadData("type {:#x} is neither standard nor of a known extension", process_type);
  }
  return prefixes[prefix - 1];
}

Result<ExtensionOperandType> DescribeOperandType(std::string_view extension, OperandType type) {
  if (FindOperandType(extension, type).element_bytes == 0) NND_TRY(RefreshDevices().status());
  const ExtensionOperandType layout = FindOperandType(extension, type);
  if (layout.element_bytes != 0) return layout;
  return BadData("no device declares operand type {} of {}, or two disagree about that extension",
                 ExtensionCode(type), extension);
}

}  // namespace nnd::capi
