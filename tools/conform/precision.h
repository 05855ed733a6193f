// What a device's declared precision allows it.
#pragma once

#include "nnd/device.h"
#include "tools/random_graph/compare.h"

namespace nnd::conform {

/// For a result of RandomGraph with `wide_dim`.
Tolerance ToleranceFor(const DeviceInfo& device, const Graph& graph, int64_t wide_dim = 0);

/// RandomGraphOptions::float32_bits, such that the device holds its inputs exactly.
int Float32BitsOf(const DeviceInfo& device);

/// Fails if errors that are each within tolerance lean one way, or are too often large. They are of
/// results of `type`.
Status CheckBiasAndNoise(const DeviceInfo& device, OperandType type, const ErrorSums& sums);

}  // namespace nnd::conform
