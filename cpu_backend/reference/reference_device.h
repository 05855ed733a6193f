#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cpu_backend/reference/kernel.h"
#include "nnd/device.h"

namespace nnd {

inline constexpr std::string_view kReferenceDeviceName = "nnapi-reference";

/// The interpreter as a device. `kernels` must outlive it.
std::shared_ptr<Device> CreateReferenceDevice(const KernelTable& kernels = KernelTable::Standard());

/// What a device that runs on this machine's cores says of itself.
DeviceInfo DescribeCpuDevice(std::string_view name);

/// Which operations of the main subgraph the interpreter can run with `kernels`.
std::vector<Support> SupportedByKernels(const Graph& graph, const KernelTable& kernels);

}  // namespace nnd
