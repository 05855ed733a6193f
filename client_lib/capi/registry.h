// The devices and extensions that this process has heard of. Both lists only grow. Thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "android/NeuralNetworksTypes.h"
#include "nnd/device.h"

namespace nnd::capi {

/// Adds the daemon's usable devices, and returns how many are known.
Result<uint32_t> RefreshDevices();

Result<ANeuralNetworksDevice*> DeviceAt(uint32_t index);

/// The latest description. It is never destroyed, even once a newer one replaces it.
const DeviceInfo& Describe(const ANeuralNetworksDevice& device);

/// False for every device if two of them describe the extension differently.
bool SupportsExtension(const ANeuralNetworksDevice& device, std::string_view name);

/// The type that stands for `code` of the named extension in this process.
Result<int32_t> ProcessExtensionType(std::string_view name, uint16_t code);

/// The name of the extension that such a type belongs to.
Result<std::string> ExtensionNameOf(int32_t process_type);

/// Fails unless a device declares the type, in an extension that is not disabled.
Result<ExtensionOperandType> DescribeOperandType(std::string_view extension, OperandType type);

}  // namespace nnd::capi
