// A simulated accelerator: real results, with whatever abilities, delays and faults are asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "nnd/device.h"

namespace nnd {

/// The flags of nnd-driver-sim, whose --help describes them.
struct SimOptions {
  std::string ops;
  uint32_t feature_level = 8;
  float exec_time = 0.1F;
  float power = 0.1F;
  float float32_error = 0;
  uint32_t quantized_error_steps = 0;
  uint32_t call_us = 0;
  uint32_t compile_ms = 0;
  std::string version = "1";
  bool exclusive = false;
  bool takes_fences = false;
  bool takes_open_shapes = false;
  uint32_t tuned_threads = 0;
  std::string fail;
  uint32_t fail_after = 0;
};

Result<std::shared_ptr<Device>> CreateSimDevice(const SimOptions& options);

}  // namespace nnd
