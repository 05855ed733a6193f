#pragma once

#include <cstddef>

#include "daemon/placement/steps.h"

namespace nnd::daemon {

/// About ten milliseconds.
inline constexpr size_t kDefaultSearchEffort = 300'000;

/// The assignment with the least predicted time that can be found by evaluating about `effort`
/// operations, plus a few passes over the subgraph. That is the best there is for a small subgraph,
/// and never worse than giving everything to one assignee.
///
/// Requires: each operation has an assignee.
Assignment SearchAssignment(Dataflow& flow, const Costs& costs, size_t effort);

}  // namespace nnd::daemon
