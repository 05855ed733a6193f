// nnd-driver-onnxruntime: offers one of ONNX Runtime's execution providers as a device.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "hosted_device.h"
#include "nnd/driver.h"

int main(int argc, char** argv) {
  using namespace nnd;
  ort::Runtime::Options runtime_options{.library = "libonnxruntime.so.1"};
  ort::Provider::Options provider_options;
  ort::DeviceOptions device_options;
  bool list = false;
  const auto create = [&]() -> Result<std::shared_ptr<Device>> {
    NND_ASSIGN(ort::Runtime runtime, ort::Runtime::Load(runtime_options));
    if (list) std::fputs(ort::ListProviders(runtime).c_str(), stdout);
    if (!runtime_options.plugin.empty() &&
        std::ranges::none_of(runtime.devices(), &ort::ProviderDevice::from_plugin)) {
      return Status(Code::kUnavailableDevice,
                    "the plugin " + runtime_options.plugin +
                        " found no device to run on; --verbose shows its log");
    }
    if (list) {
      std::fflush(stdout);
      std::_Exit(0);
    }
    NND_ASSIGN(auto provider, ort::Provider::Choose(std::move(runtime), provider_options));
    return ort::CreateHostedDevice(std::move(provider), device_options);
  };
  return DriverMain(
      argc, argv, create,
      {{"--library", "libonnxruntime, or the folder of its Python package",
        &runtime_options.library},
       {"--plugin", "The library of a provider that is a plugin", &runtime_options.plugin},
       {"--provider", "Such as CPU, CUDA or OpenVINO; by default the plugin's, or else CPU",
        &provider_options.name},
       {"--option", "KEY=VALUE for the provider; may be repeated", &provider_options.options},
       {"--exclude", "OPERATION, TYPE or OPERATION:TYPE not to take; may be repeated",
        &device_options.excluded},
       {"--list", "Show the providers and their devices, and exit", &list},
       {"--plugin-device", "Which of the plugin's devices to use", &provider_options.device},
       {"--threads", "The most threads of one run on the CPU provider; 0 is one for each core",
        &provider_options.threads},
       {"--concurrency", "How many executions may run at once", &device_options.concurrency},
       {"--exec-time", "The time and power that it declares, relative to the CPU",
        &device_options.exec_time},
       {"--save-models", "A folder to write each prepared step to, as an ONNX file",
        &device_options.save_folder},
       {"--verbose", "Show ONNX Runtime's log", &runtime_options.verbose}});
}
