#pragma once

#include <string>
#include <string_view>

#include "core/ipc/plan_report.h"

namespace nnd::nnctl {

/// An SVG picture of the plan: a column and a colour for each device, and a row for each operation,
/// in running order. Its size is linear in that of the plan.
std::string DrawPlan(const ipc::PlanReport& plan, std::string_view title);

}  // namespace nnd::nnctl
