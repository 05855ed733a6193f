#pragma once

#include <functional>
#include <vector>

#include "nnd/device.h"

namespace nnd {

/// Answers Device::GetSupportedOperations from a verdict on single operations: IF and WHILE also
/// need everything in the subgraphs that they refer to. Requires: a valid graph.
std::vector<Support> SupportWithSubgraphs(
    const Graph& graph, const std::function<Support(const Subgraph&, const Operation&)>& judge);

}  // namespace nnd
