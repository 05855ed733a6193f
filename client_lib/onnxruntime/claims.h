// Chooses the nodes that nnd runs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "client_lib/onnxruntime/host_graph.h"

namespace nnd::provider {

struct Claims {
  /// Sorted indices of nodes. No path leaves a partition and comes back to it.
  std::vector<std::vector<size_t>> partitions;
  /// For each of the other nodes, why.
  std::vector<std::string> refusals;
};

/// With `devices`, only what they support. Only trouble with the daemon is an error.
Result<Claims> ChooseClaims(const HostGraph& graph, std::span<const std::string> devices);

}  // namespace nnd::provider
