// The execution provider that the driver hosts, and how sessions are set up for it.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "nnd/device.h"
#include "runtime.h"

namespace nnd::ort {

inline constexpr std::string_view kCpuProvider = "CPUExecutionProvider";

/// One line for each provider and device.
std::string ListProviders(const Runtime& runtime);

class Provider {
 public:
  struct Options {
    /// In any case, with or without "ExecutionProvider". If empty, the plugin's, or else the CPU.
    std::string name;
    uint32_t device = 0;               ///< Among those of this provider.
    std::vector<std::string> options;  ///< KEY=VALUE.
    uint32_t threads = 0;              ///< Of the CPU provider; 0 leaves it to ONNX Runtime.
  };

  static Result<std::shared_ptr<const Provider>> Choose(Runtime runtime, const Options& options);

  const Runtime& runtime() const { return runtime_; }
  const std::string& name() const { return name_; }
  bool is_cpu() const { return name_ == kCpuProvider; }
  DeviceType type() const;
  /// Whether it is safe to ask it for a compiled context.
  bool may_compile() const;
  /// What it takes but was seen to get wrong, as Exclusions::Add reads it.
  std::vector<std::string> KnownFaults() const;
  /// Changes with the library's version, the provider's, and the options.
  std::string Identity() const;

  /// Options for a session on this provider. `threads` is a further cap, unless it is 0.
  Result<Owned<OrtSessionOptions>> MakeSessionOptions(uint32_t threads) const;

  /// To be held while a session is made, run or freed. It locks nothing unless the provider's
  /// sessions share state that they do not guard.
  std::unique_lock<std::mutex> Lock() const;

 private:
  explicit Provider(Runtime runtime) : runtime_(std::move(runtime)) {}
  Status Find(const Options& options);
  Status Append(OrtSessionOptions* session) const;

  const Runtime runtime_;
  std::string name_;
  std::optional<ProviderDevice> device_;  ///< Only a plugin needs one.
  std::map<std::string, std::string> options_;
  std::map<std::string, std::string> session_settings_;
  uint32_t threads_ = 0;
  mutable std::mutex mutex_;
};

}  // namespace nnd::ort
