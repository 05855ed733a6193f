#include "daemon/plan/planner.h"

#include <algorithm>
#include <numeric>

#include "core/base/errors.h"
#include "core/ops/op_table.h"
#include "daemon/placement/explain.h"
#include "daemon/plan/layout.h"

namespace nnd {
namespace {

bool HasDrivers(std::span<const Member> members) { return !members.back().is_cpu; }

bool IsOnDriver(const Stage& stage) { return stage.member != nullptr && !stage.member->is_cpu; }

const Stage* FirstOnDriver(const Plan& plan) {
  for (const Routine& routine : plan.routines) {
    const auto found = std::ranges::find_if(routine.stages, IsOnDriver);
    if (found != routine.stages.end()) return &*found;
  }
  return nullptr;
}

void FindHomes(Plan& plan) {
  const Routine& main = plan.main();
  plan.homes.resize(main.input_count + main.output_count);
  // Device memory is allocated for the models of the declared shapes alone.
  if (!plan.inputs.empty()) return;
  std::vector<bool> touched(plan.homes.size());
  for (const Stage& stage : main.stages) {
    for (const auto* list : {&stage.inputs, &stage.outputs}) {
      for (const uint32_t slot : *list) {
        if (slot >= touched.size()) continue;
        const bool alone = !touched[slot] || plan.homes[slot] == stage.member;
        plan.homes[slot] = alone && IsOnDriver(stage) ? stage.member : nullptr;
        touched[slot] = true;
      }
    }
  }
}

Result<std::unique_ptr<Plan>> Finish(Result<std::unique_ptr<Plan>> plan,
                                     std::span<const InputShape> inputs) {
  if (plan.ok()) {
    (*plan)->inputs.assign(inputs.begin(), inputs.end());
    FindHomes(**plan);
  }
  return plan;
}

bool HasUnsizedControlFlow(const Graph& graph) {
  return std::ranges::any_of(graph.main().operations, [&](const Operation& operation) {
    return IsControlFlow(operation.type) && HasUnknownSizes(graph, graph.main(), operation);
  });
}

/// The declared input shapes, with 1 for every unknown dimension.
std::vector<InputShape> SmallestInputs(const Subgraph& main) {
  std::vector<InputShape> inputs;
  for (const uint32_t index : main.inputs) {
    Shape& shape = inputs.emplace_back(InputShape{main.operands[index].shape}).shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kUnknownDim) shape[axis] = 1;
    }
  }
  return inputs;
}

}  // namespace

bool ReferenceMightSucceed(const Status& status) {
  return status.code() == Code::kOpFailed || status.code() == Code::kUnsupported;
}

Planner::Planner(std::shared_ptr<const Graph> graph, CompileRequest request)
    : graph_(std::move(graph)), roster_(std::move(request)) {}

bool Planner::specializes() const {
  return roster_.members().size() > 1 || !roster_.IsReference(roster_.members()[0]);
}

Specialized Planner::Unchanged() const {
  Specialized same{*graph_, std::vector<uint32_t>(graph_->main().operations.size())};
  std::iota(same.origins.begin(), same.origins.end(), 0);
  return same;
}

Result<Specialized> Planner::SpecializeFor(std::span<const InputShape> inputs,
                                           Deadline deadline) const {
  if (!specializes()) return Unchanged();
  SpecializeOptions options{
      .account = roster_.options().account, .deadline = deadline, .keep_quantized_weights = true};
  if (folded_) options.origins = folded_->origins;
  return Specialize(folded_ ? folded_->graph : *graph_, inputs, options);
}

Result<Specialized> Planner::ForDrivers(const Specialized& source, Deadline deadline) const {
  const std::shared_ptr<MemoryAccount>& account = roster_.options().account;
  Result<Specialized> result = Specialize(
      source.graph, {}, {.account = account, .deadline = deadline, .origins = source.origins});
  // A graph that is sure to fail can still be asked about.
  if (!result.ok() && !IsMissedDeadline(result.status().code())) result = source;
  if (result.ok()) NND_TRY(FreezeConstants(result->graph, account));
  return result;
}

Status Planner::CheckSupport(const Specialized& source, Deadline deadline) const {
  const auto check = [&](const Specialized& asked) -> Status {
    NND_ASSIGN(const auto candidates, roster_.Ask(roster_.members(), asked.graph));
    return PartitionGraph(asked.graph, candidates, Placement::kDeclared,
                          roster_.options().preference, asked.origins)
        .status();
  };
  if (!HasDrivers(roster_.members())) return check(source);
  NND_ASSIGN(const Specialized frozen, ForDrivers(source, deadline));
  return check(frozen);
}

Status Planner::Defer(Deadline deadline) {
  Result<Specialized> folded = FoldConstants(
      *graph_,
      {.account = roster_.options().account, .deadline = deadline, .keep_quantized_weights = true});
  if (IsMissedDeadline(folded.status().code())) return folded.status();
  folded_ = folded.ok() ? *std::move(folded) : Unchanged();
  if (HasDrivers(roster_.members())) {
    NND_TRY(FreezeConstants(folded_->graph, roster_.options().account));
  }
  Status status = CheckSupport(*folded_, deadline);
  if (status.code() != Code::kBadData) return status;
  // A device may refuse only because shapes are unknown, or refuse what known shapes fold away.
  const Result<Specialized> sample = SpecializeFor(SmallestInputs(graph_->main()), deadline);
  if (!sample.ok()) return status;
  // One sample does not show that a loop's state keeps its size, or that branches agree on theirs.
  if (!roster_.members()[0].is_cpu && HasUnsizedControlFlow(folded_->graph) &&
      sample->graph.subgraphs.size() > 1) {
    return status;
  }
  return CheckSupport(*sample, deadline).ok() ? Status() : status;
}

Result<std::unique_ptr<Plan>> Planner::Draft(const Specialized& source,
                                             std::span<const Member> members,
                                             Deadline deadline) const {
  const Placement placement = roster_.placement();
  const Preference preference = roster_.options().preference;
  NND_ASSIGN(std::vector<Candidate> candidates, roster_.Ask(members, source.graph));
  roster_.Time(members, candidates, deadline);
  NND_ASSIGN(const Partition partition,
             PartitionGraph(source.graph, candidates, placement, preference, source.origins));
  std::unique_ptr<Plan> plan = LayOutPlan(source, partition, members);
  plan->report =
      ExplainPartition(source.graph, candidates, placement, preference, source.origins, partition);
  if (members.size() == 1) plan->report.steps[0].reason = roster_.lone_reason();
  return plan;
}

Status Planner::PrepareDriverStages(Plan& plan, Deadline deadline) const {
  for (Routine& routine : plan.routines) {
    for (Stage& stage : routine.stages) {
      if (!IsOnDriver(stage)) continue;
      auto model = roster_.Prepare(*stage.member, stage.graph, deadline);
      if (!model.ok()) {
        const Status& cause = model.status();
        if (!roster_.ShouldFallBack(cause) || !roster_.CpuSupports(*stage.graph)) return cause;
        stage.member->NoteFallback(cause);
        StepReport& report = plan.report.steps[stage.number];
        report.reason = fmt::format("{} failed to compile: {}", report.device, cause.message());
        stage.member = roster_.cpu().data();
        report.device = stage.member->info.name;
        continue;
      }
      stage.model = *std::move(model);
      if (!roster_.falls_back() || plan.sole_member() != nullptr) stage.graph.reset();
    }
  }
  return {};
}

Status Planner::PrepareCpuStages(Plan& plan, Deadline deadline) const {
  for (Routine& routine : plan.routines) {
    for (Stage& stage : routine.stages) {
      if (stage.member == nullptr || !stage.member->is_cpu) continue;
      NND_ASSIGN(stage.model, roster_.Prepare(*stage.member, std::move(stage.graph), deadline));
    }
  }
  return {};
}

Result<std::unique_ptr<Plan>> Planner::PlanWhole(const Specialized& source,
                                                 std::span<const Member> member,
                                                 std::string_view reason, Deadline deadline) const {
  NND_ASSIGN(std::unique_ptr<Plan> plan, Draft(source, member, deadline));
  plan->report.steps[0].reason = reason;
  const Status status = PrepareCpuStages(*plan, deadline);
  if (status.ok()) return plan;
  if (!roster_.falls_back() || !ReferenceMightSucceed(status) || roster_.IsReference(member[0])) {
    return status;
  }
  member[0].NoteFallback(status);
  return PlanWhole(Unchanged(), roster_.reference(),
                   fmt::format("{} failed to compile: {}", member[0].info.name, status.message()),
                   deadline);
}

Result<std::unique_ptr<Plan>> Planner::PlanAcross(const Specialized& source,
                                                  Deadline deadline) const {
  NND_ASSIGN(const Specialized frozen, ForDrivers(source, deadline));
  NND_ASSIGN(std::unique_ptr<Plan> plan, Draft(frozen, roster_.members(), deadline));
  const Member* const chosen = plan->sole_member();
  if (chosen != nullptr && chosen->is_cpu) {
    // The CPU does better with `source`, which still has its quantized weights.
    NND_ASSIGN(auto whole, PlanWhole(source, {chosen, 1}, {}, deadline));
    if (whole->sole_member() == chosen) whole->report = std::move(plan->report);
    return whole;
  }
  const Stage* const first = FirstOnDriver(*plan);
  NND_TRY(PrepareDriverStages(*plan, deadline));
  if (first != nullptr && FirstOnDriver(*plan) == nullptr) {
    return PlanWhole(source, roster_.cpu(), plan->report.steps[first->number].reason, deadline);
  }
  const Status status = PrepareCpuStages(*plan, deadline);
  if (status.ok()) return plan;
  if (!roster_.ShouldFallBack(status) || !roster_.CpuSupports(source.graph)) return status;
  roster_.cpu()[0].NoteFallback(status);
  return PlanWhole(source, roster_.cpu(),
                   fmt::format("a step failed to compile: {}", status.message()), deadline);
}

Result<std::unique_ptr<Plan>> Planner::MakePlan(const Specialized& source,
                                                std::span<const InputShape> inputs,
                                                Deadline deadline) const {
  const std::span<const Member> members = roster_.members();
  const bool alone = members.size() == 1 && !HasDrivers(members);
  return Finish(alone ? PlanWhole(source, members, roster_.lone_reason(), deadline)
                      : PlanAcross(source, deadline),
                inputs);
}

Result<std::unique_ptr<Plan>> Planner::MakeSubstitute(const Plan& failed, Deadline deadline) const {
  constexpr std::string_view kReason = "the first plan failed while it ran";
  const Member* const sole = failed.sole_member();
  if (sole != nullptr && sole->is_cpu) {
    return Finish(PlanWhole(Unchanged(), roster_.reference(), kReason, deadline), failed.inputs);
  }
  NND_ASSIGN(const Specialized source, SpecializeFor(failed.inputs, deadline));
  return Finish(PlanWhole(source, roster_.cpu(), kReason, deadline), failed.inputs);
}

}  // namespace nnd
