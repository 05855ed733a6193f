// The end of a compilation: gives each tensor a place, and each node a kernel.
#pragma once

#include "cpu_backend/tuned/ir/network.h"
#include "cpu_backend/tuned/options.h"

namespace nnd::tuned {

/// With Pass::kViews, blocks that a rearrangement would copy whole share their storage instead.
/// Requires: `network` has been through RunPasses.
Result<Program> Schedule(Network network, const Subgraph& source, const Target& target);

}  // namespace nnd::tuned
