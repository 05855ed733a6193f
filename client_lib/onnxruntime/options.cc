#include "client_lib/onnxruntime/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/base/errors.h"
#include "nnd/device_list.h"

namespace nnd::provider {
namespace {

/// The host keeps a provider's options among the session's, under this prefix.
constexpr std::string_view kOptionPrefix = "ep.nndexecutionprovider.";

Status ApplyOption(std::string_view key, std::string_view value, CompileOptions& options) {
  if (key == "device") {
    for (size_t begin = 0; begin < value.size(); begin += options.devices.back().size() + 1) {
      options.devices.emplace_back(value.substr(begin, value.find(',', begin) - begin));
    }
  } else if (key == "threads") {
    const auto [end, error] = std::from_chars(value.begin(), value.end(), options.threads);
    if (error != std::errc() || end != value.end()) {
      return BadData("threads is '{}', expected a number", value);
    }
  } else if (key == "priority") {
    if (value != "low" && value != "medium" && value != "high") {
      return BadData("priority is '{}', expected low, medium or high", value);
    }
    if (value != "medium") options.priority = value == "low" ? Priority::kLow : Priority::kHigh;
  } else {
    return BadData("there is no option '{}'; there are device, priority and threads", key);
  }
  return {};
}

Status CheckDevices(const std::vector<std::string>& wanted) {
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  std::vector<std::string> ready;
  for (const DeviceStatus& device : devices) {
    if (device.ready()) ready.push_back(device.info.name);
  }
  for (const std::string& name : wanted) {
    if (std::ranges::count(ready, name) != 0) continue;
    return BadData("no device '{}' is ready; there are {}", name,
                   fmt::to_string(fmt::join(ready, ", ")));
  }
  return {};
}

}  // namespace

Result<CompileOptions> ReadOptions(const OrtSessionOptions* session) {
  OrtKeyValuePairs* pairs = nullptr;
  NND_ORT(GetSessionOptionsConfigEntries(session, &pairs));
  const std::shared_ptr<OrtKeyValuePairs> owner(pairs, ort->ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  ort->GetKeyValuePairs(pairs, &keys, &values, &count);
  CompileOptions options;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    if (!key.starts_with(kOptionPrefix)) continue;
    NND_TRY(ApplyOption(key.substr(kOptionPrefix.size()), values[i], options));
  }
  NND_TRY(CheckDevices(options.devices));
  return options;
}

}  // namespace nnd::provider
