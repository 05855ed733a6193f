#pragma once

#include <nnd/device.h>

#include <memory>

#include "runtime.h"

namespace nnd::opencl {

/// Puts the weights on the device, and gives the other tensors memory there. The model runs one
/// execution at a time. Requires: `runtime` has built its program.
Result<std::shared_ptr<PreparedModel>> PrepareModel(std::shared_ptr<Runtime> runtime,
                                                    std::shared_ptr<const Graph> graph);

}  // namespace nnd::opencl
