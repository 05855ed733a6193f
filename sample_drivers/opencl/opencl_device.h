// A driver for any OpenCL 1.2 device, for the float32 operations of image classifiers.
#pragma once

#include <nnd/device.h>

#include <cstdint>
#include <memory>

namespace nnd::opencl {

/// Opens OpenCL device number `index`, counting GPUs and accelerators before the rest.
Result<std::shared_ptr<Device>> CreateDevice(uint32_t index);

}  // namespace nnd::opencl
