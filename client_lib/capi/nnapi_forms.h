// Which forms of an operation the C API takes.
#pragma once

#include "nnd/graph.h"
#include "nnd/status.h"

namespace nnd::capi {

/// Fails unless Android would accept `operation`, of the main subgraph. It accepts a little more
/// than NNAPI documents; such forms are of level 9, so no driver meets one that it does not expect.
Status RequireNnapiForm(const Graph& graph, const Operation& operation);

}  // namespace nnd::capi
