#pragma once

#include <memory>
#include <span>

#include "daemon/plan/plan.h"

namespace nnd::daemon {

/// Makes a graph of each step, and finds room for the tensors between them, which share it when
/// their lifetimes allow. Nothing is prepared yet, and `sole_drivers` and `report` are left empty.
/// `partition` refers to `devices`, which must outlive the plan.
std::unique_ptr<Plan> LayOutPlan(const Specialized& source, const Partition& partition,
                                 std::span<const UsableDevice> devices);

}  // namespace nnd::daemon
