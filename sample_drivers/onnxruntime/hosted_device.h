// An execution provider as a Device.
#pragma once

#include "provider.h"

namespace nnd::ort {

struct DeviceOptions {
  /// What it declares, relative to the CPU.
  float exec_time = 0.5F;
  uint32_t concurrency = 1;
  /// If not empty, each step that is prepared is saved there as an ONNX file.
  std::string save_folder;
  /// See Exclusions::Add.
  std::vector<std::string> excluded;
};

Result<std::shared_ptr<Device>> CreateHostedDevice(std::shared_ptr<const Provider> provider,
                                                   const DeviceOptions& options);

}  // namespace nnd::ort
