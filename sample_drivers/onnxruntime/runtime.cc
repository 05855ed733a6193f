#include "runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <utility>

namespace nnd::ort {
namespace {

/// The first that tells which nodes a provider took.
constexpr uint32_t kApiVersion = 24;

std::string LibraryIn(const std::string& path) {
  std::error_code error;
  for (const std::filesystem::path& folder :
       {std::filesystem::path(path), std::filesystem::path(path) / "capi"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      if (entry.path().filename().string().starts_with("libonnxruntime.so")) return entry.path();
    }
  }
  return path;
}

/// Some calls fail with no message but the one that they log.
thread_local std::string last_logged_error;

/// Usually quiet: errors also come back from the calls, and a refusal is no cause for alarm.
void WriteLog(void* wanted, OrtLoggingLevel level, const char* /*category*/, const char* /*id*/,
              const char* /*place*/, const char* message) {
  if (level >= ORT_LOGGING_LEVEL_ERROR) last_logged_error = message;
  if (wanted != nullptr) std::fprintf(stderr, "onnxruntime: %s\n", message);
}

}  // namespace

Result<Runtime> Runtime::Load(const Options& options) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const std::string path = LibraryIn(options.library);
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return Status(
        Code::kUnavailableDevice,
        std::string("cannot load ONNX Runtime: ") + dlerror() +
            ". Install it with 'pip install onnxruntime', and give --library the package's folder");
  }
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  if (get_base == nullptr) {
    return Status(Code::kUnavailableDevice, path + " is not ONNX Runtime: it has no OrtGetApiBase");
  }
  Runtime runtime;
  runtime.version_ = get_base()->GetVersionString();
  runtime.api_ = get_base()->GetApi(kApiVersion);
  if (runtime.api_ == nullptr) {
    return Status(Code::kUnavailableDevice,
                  path + " is ONNX Runtime " + runtime.version_ + ", expected 1.24 or later");
  }
  NND_TRY(runtime.Check(runtime.api().CreateEnvWithCustomLogger(
      WriteLog, options.verbose ? stderr : nullptr,
      options.verbose ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_ERROR, "nnd", &runtime.env_)));
  NND_TRY(runtime.Check(runtime.api().DisableTelemetryEvents(runtime.env_)));
  NND_TRY(runtime.FindProviders(options.plugin));
  return runtime;
}

Status Runtime::FindProviders(const std::string& plugin) {
  char** names = nullptr;
  int count = 0;
  NND_TRY(Check(api_->GetAvailableProviders(&names, &count)));
  built_in_.assign(names, names + count);
  NND_TRY(Check(api_->ReleaseAvailableProviders(names, count)));
  NND_ASSIGN(devices_, FindDevices());
  if (plugin.empty()) return {};

  // The library would look for a relative path beside itself.
  const std::filesystem::path path = std::filesystem::absolute(plugin);
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    return {Code::kUnavailableDevice,
            "cannot load the plugin " + plugin + ": there is no such file"};
  }
  // Some plugins name their provider as they are registered, so libonnxruntime_providers_qnn.so
  // is QNNExecutionProvider.
  std::string name = path.stem();
  name.erase(0, name.rfind('_') + 1);
  for (char& letter : name)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  name += "ExecutionProvider";
  NND_TRY(Check(api_->RegisterExecutionProviderLibrary(env_, name.c_str(), path.c_str()))
              .Within("cannot load the plugin " + plugin));
  const std::vector<ProviderDevice> before = devices_;
  NND_ASSIGN(devices_, FindDevices());
  for (ProviderDevice& device : devices_) {
    device.from_plugin = std::ranges::count(before, device.handle, &ProviderDevice::handle) == 0;
  }
  return {};
}

Result<std::vector<ProviderDevice>> Runtime::FindDevices() const {
  const OrtEpDevice* const* handles = nullptr;
  size_t count = 0;
  NND_TRY(Check(api_->GetEpDevices(env_, &handles, &count)));
  std::vector<ProviderDevice> devices;
  for (const OrtEpDevice* handle : std::span(handles, count)) {
    const char* version = api_->GetKeyValue(api_->EpDevice_EpMetadata(handle), "version");
    devices.push_back({.provider = api_->EpDevice_EpName(handle),
                       .vendor = api_->EpDevice_EpVendor(handle),
                       .version = version != nullptr ? version : "",
                       .type = api_->HardwareDevice_Type(api_->EpDevice_Device(handle)),
                       .handle = handle});
  }
  return devices;
}

Status Runtime::Check(OrtStatus* status) const {
  if (status == nullptr) return {};
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  std::string message = api_->GetErrorMessage(status);
  if (message.empty()) message = std::exchange(last_logged_error, {});
  std::ranges::replace(message, '\n', ' ');
  return {Code::kOpFailed, std::move(message)};
}

}  // namespace nnd::ort
