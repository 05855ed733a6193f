// ONNX Runtime's library, loaded at run time.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <vector>

#include "nnd/status.h"

namespace nnd::ort {

/// Owns one of the library's objects.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// A provider, with one of the devices that it has found.
struct ProviderDevice {
  std::string provider;
  std::string vendor;
  std::string version;  ///< May be empty.
  OrtHardwareDeviceType type{};
  bool from_plugin = false;
  const OrtEpDevice* handle = nullptr;
};

/// The library and its plugin stay loaded until the process ends: some leave threads behind.
class Runtime {
 public:
  struct Options {
    std::string library;  ///< The file, or a folder that holds it, or whose capi/ does.
    std::string plugin;   ///< Optional.
    bool verbose = false;
  };

  /// Turns telemetry off first. Requires: no other thread reads the environment meanwhile.
  static Result<Runtime> Load(const Options& options);

  const OrtApi& api() const { return *api_; }
  OrtEnv* env() const { return env_; }
  const std::string& version() const { return version_; }
  /// The providers that are part of the library, whether or not they have a device.
  const std::vector<std::string>& built_in() const { return built_in_; }
  const std::vector<ProviderDevice>& devices() const { return devices_; }

  /// Translates and frees what a call returned.
  Status Check(OrtStatus* status) const;

 private:
  Runtime() = default;
  Status FindProviders(const std::string& plugin);
  Result<std::vector<ProviderDevice>> FindDevices() const;

  const OrtApi* api_ = nullptr;
  OrtEnv* env_ = nullptr;
  std::string version_;
  std::vector<std::string> built_in_;
  std::vector<ProviderDevice> devices_;
};

}  // namespace nnd::ort
