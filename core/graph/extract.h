// Makes graphs out of parts of other graphs, in time proportional to the part.
#pragma once

#include <cstdint>
#include <span>

#include "nnd/graph.h"

namespace nnd {

/// Appends `operations` of `source`, and the operands that they use, to `target`. The operands
/// `inputs` and `outputs` become its next inputs and outputs. References to subgraphs are copied
/// as they are.
///
/// Requires: `operations` are in running order, `inputs` hold all that they read but do not write,
/// constants aside, and they write all of `outputs`.
void AppendOperations(const Subgraph& source, std::span<const uint32_t> operations,
                      std::span<const uint32_t> inputs, std::span<const uint32_t> outputs,
                      Subgraph& target);

/// A graph like `source` whose main subgraph is `main`. It has copies of just those subgraphs of
/// `source` that `main` refers to, directly or not.
Graph WithMain(const Graph& source, Subgraph main);

}  // namespace nnd
