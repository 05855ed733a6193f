#pragma once

#include <span>

#include "core/ipc/plan_report.h"
#include "daemon/placement/partition.h"

namespace nnd::daemon {

/// Describes what PartitionGraph returned for the same arguments. The steps are those of
/// SubgraphsInUse, in order. With one candidate there was no choice, and no reason is given.
ipc::PlanReport ExplainPartition(const Graph& graph, std::span<const Candidate> candidates,
                                 Placement placement, Preference preference,
                                 std::span<const uint32_t> origins, const Partition& partition,
                                 bool by_trial = false);

}  // namespace nnd::daemon
