// Checks of a device's answers for one graph, or for one form of operation.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/conform/failure.h"
#include "tools/conform/subject.h"
#include "tools/random_graph/random_graph.h"

namespace nnd::conform {

inline constexpr size_t kInputSets = 3;

/// Whether the operation sums products with weights, where most faults of size and rounding lie.
bool IsLayer(OpType type);

/// Runs a subject in every mode of execution. An error names the mode.
Status RunInEveryMode(const DeviceInfo& device, const Subject& subject);

/// Runs a result of RandomGraph with `options` in every mode. Values that are also wrong in the
/// first synchronous run of a new compilation are blamed on the arithmetic, whichever mode met
/// them. Looks for a smaller failure for up to `shrink_ns`.
std::optional<Failure> CheckGraph(const DeviceInfo& device, const GraphCase& graph_case,
                                  const RandomGraphOptions& options, uint64_t shrink_ns);

/// Runs the one form of `options` at sizes around 32, 64, 128 and 256, and checks the bias and the
/// mean square error of all the results together.
std::optional<Failure> CheckSizes(const DeviceInfo& device, uint64_t seed,
                                  RandomGraphOptions options, uint64_t shrink_ns);

}  // namespace nnd::conform
