#pragma once

#include <cstdint>

#include "tools/random_graph/graph_case.h"

namespace nnd {

/// A seeded graph of floats from one input of [?, ?, ?, channels], in which sizes are computed from
/// shapes and from data. The case's input has values to repeat, and no meaningful shape.
GraphCase RandomOpenGraph(uint64_t seed);

}  // namespace nnd
