#include "client_lib/delegate/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <ranges>

#include "core/base/errors.h"
#include "nnd/device_list.h"

namespace nnd::delegate {
namespace {

constexpr uint32_t kMaxThreads = 1024;

Result<Priority> ReadPriority(std::string_view value) {
  if (value == "low") return Priority::kLow;
  if (value == "medium") return Priority::kMedium;
  if (value == "high") return Priority::kHigh;
  return BadData("priority is '{}', expected low, medium or high", value);
}

Result<uint32_t> ReadThreads(std::string_view value) {
  uint32_t threads = 0;
  const char* const end = std::to_address(value.end());
  if (std::from_chars(std::to_address(value.begin()), end, threads).ptr != end || threads < 1 ||
      threads > kMaxThreads) {
    return BadData("threads is '{}', expected a number from 1 to {}", value, kMaxThreads);
  }
  return threads;
}

Status ReadOption(std::string_view key, std::string_view value, CompileOptions& options) {
  if (key == "device") {
    for (const auto name : std::views::split(value, ',')) {
      options.devices.emplace_back(name.begin(), name.end());
    }
  } else if (key == "priority") {
    NND_ASSIGN(options.priority, ReadPriority(value));
  } else if (key == "threads") {
    NND_ASSIGN(options.threads, ReadThreads(value));
  } else {
    return BadData("there is no option '{}'; there are device, priority and threads", key);
  }
  return {};
}

}  // namespace

Result<CompileOptions> ReadOptions(std::span<const char* const> keys,
                                   std::span<const char* const> values) {
  CompileOptions options;
  for (size_t i = 0; i < keys.size(); ++i) NND_TRY(ReadOption(keys[i], values[i], options));
  return options;
}

Status CheckDevices(std::span<const std::string> names) {
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  std::vector<std::string> ready;
  for (const DeviceStatus& device : devices) {
    if (device.ready()) ready.push_back(device.info.name);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(ready, name) != 0) continue;
    return BadData("no device '{}' is ready; there are {}", name,
                   fmt::to_string(fmt::join(ready, ", ")));
  }
  return {};
}

}  // namespace nnd::delegate
