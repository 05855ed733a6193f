#pragma once

#include <span>
#include <string>

#include "client_lib/delegate/host_graph.h"

namespace nnd::delegate {

/// The nodes to take from LiteRT: those that can be translated and, if `devices` are named, that
/// one of them supports. Control flow and resource variables stay with LiteRT, which offers each
/// subgraph in its turn.
Result<Indices> ClaimNodes(const HostGraph& graph, std::span<const std::string> devices);

}  // namespace nnd::delegate
