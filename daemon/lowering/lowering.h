// Rewrites what no driver takes into operations that one does, so that a model stays in one piece.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cpu_backend/shapes/specialize.h"
#include "daemon/placement/partition.h"

namespace nnd::daemon {

/// Returns the candidates for a graph, which it may move the constants of.
using AskDevices = std::function<Result<std::vector<Candidate>>(Graph&)>;

/// Rewrites operations of the main subgraph that are beyond NNAPI, where one driver supports all of
/// the result. `candidates` are those of `source`, and become those of the graph that is returned.
/// Nothing, if it would be the same.
Result<std::optional<Specialized>> LowerForDrivers(const Specialized& source,
                                                   std::vector<Candidate>& candidates,
                                                   const AskDevices& ask);

}  // namespace nnd::daemon
