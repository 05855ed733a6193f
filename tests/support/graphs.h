// Graphs for the tests of specialisation, placement and plans.
#pragma once

#include <cstdint>
#include <vector>

#include "nnd/op_type.h"
#include "tests/support/run_graph.h"
#include "tools/random_graph/graph_case.h"

namespace nnd {

/// A float32 input x, then each binary operation in turn, applied to the running value and x.
Graph Chain(const std::vector<OpType>& operations, const Shape& shape = {4});

/// Inputs i, limit and step, each of shape [1]; adds step to i while i < limit.
Graph CountingLoop();

/// Inputs x and a count; tiles x that often and doubles it, so that sizes depend on data.
Graph TileThenAdd();

/// The same results, from inside the branch of an IF that a new, last input chooses.
GraphCase InsideIf(GraphCase inner, bool condition);
/// The same results, from the body of a WHILE that runs `iterations` times, at least once.
/// Requires: the shapes of the outputs are known.
GraphCase InsideWhile(GraphCase inner, int32_t iterations);
/// The same results, with no shape declared that can be left out, and with vectors of integers as
/// inputs where they were constants, so that some shapes depend on data.
GraphCase WithUnknownShapes(GraphCase known);

/// A RandomGraph, put through up to three of the above.
GraphCase RandomNestedGraph(uint64_t seed);

std::vector<TestTensor> InputsOf(const GraphCase& graph_case);
/// Whether a run gave exactly what nnapi-reference does.
Status MatchesReference(const GraphCase& graph_case, const Result<std::vector<TestTensor>>& run);

}  // namespace nnd
