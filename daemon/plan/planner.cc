#include "daemon/plan/planner.h"

#include <algorithm>
#include <numeric>

#include "core/base/errors.h"
#include "core/ops/op_table.h"
#include "cpu_backend/shapes/graph_memory.h"
#include "daemon/cache/cache_key.h"
#include "daemon/cache/digest.h"
#include "daemon/lowering/lowering.h"
#include "daemon/placement/explain.h"
#include "daemon/placement/rivals.h"
#include "daemon/plan/layout.h"

namespace nnd::daemon {
namespace {

bool IsShortage(const Status& status) {
  return status.code() == Code::kResourceExhaustedTransient ||
         status.code() == Code::kResourceExhaustedPersistent;
}

bool HasDrivers(std::span<const UsableDevice> devices) { return !devices.back().is_cpu; }

bool IsOnDriver(const PreparedStep& step) { return step.device != nullptr && !step.device->is_cpu; }

const PreparedStep* FirstOnDriver(const Plan& plan) {
  for (const Routine& routine : plan.routines) {
    const auto found = std::ranges::find_if(routine.steps, IsOnDriver);
    if (found != routine.steps.end()) return &*found;
  }
  return nullptr;
}

void FindSoleDrivers(Plan& plan) {
  const Routine& main = plan.main();
  plan.sole_drivers.resize(main.input_count + main.output_count);
  // Device memory is allocated for the models of the declared shapes alone.
  if (!plan.inputs.empty()) return;
  std::vector<bool> touched(plan.sole_drivers.size());
  for (const PreparedStep& step : main.steps) {
    for (const auto* list : {&step.inputs, &step.outputs}) {
      for (const uint32_t tensor : *list) {
        if (tensor >= touched.size()) continue;
        const bool alone = !touched[tensor] || plan.sole_drivers[tensor] == step.device;
        plan.sole_drivers[tensor] = alone && IsOnDriver(step) ? step.device : nullptr;
        touched[tensor] = true;
      }
    }
  }
}

Result<std::unique_ptr<Plan>> Finish(Result<std::unique_ptr<Plan>> plan,
                                     std::span<const InputShape> inputs) {
  if (plan.ok()) {
    (*plan)->inputs.assign(inputs.begin(), inputs.end());
    if ((*plan)->stand_in == nullptr) FindSoleDrivers(**plan);
  }
  return plan;
}

bool HasUnsizedControlFlow(const Graph& graph) {
  return std::ranges::any_of(graph.main().operations, [&](const Operation& operation) {
    return IsControlFlow(operation.type) && HasUnknownSizes(graph, graph.main(), operation);
  });
}

/// The declared input shapes, with `size` for every unknown dimension but the first, which is 1.
std::vector<InputShape> SampleInputs(const Subgraph& main, int64_t size) {
  std::vector<InputShape> inputs;
  for (const uint32_t index : main.inputs) {
    Shape& shape = inputs.emplace_back(InputShape{main.operands[index].shape}).shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kUnknownDim) shape[axis] = axis == 0 ? 1 : size;
    }
  }
  return inputs;
}

}  // namespace

bool ReferenceMightSucceed(const Status& status) {
  return status.code() == Code::kOpFailed || status.code() == Code::kUnsupported;
}

Planner::Planner(std::shared_ptr<const Graph> graph, CompileRequest request)
    : graph_(std::move(graph)),
      device_set_(std::move(request)),
      open_plans_(device_set_.devices().size()) {}

bool Planner::specializes() const {
  return device_set_.devices().size() > 1 || !device_set_.IsReference(device_set_.devices()[0]);
}

bool Planner::takes_open_shapes() const {
  return std::ranges::all_of(device_set_.devices(), [](const UsableDevice& usable) {
    return usable.info.takes_open_shapes;
  });
}

Specialized Planner::Unchanged() const {
  Specialized same{*graph_, std::vector<uint32_t>(graph_->main().operations.size())};
  std::iota(same.origins.begin(), same.origins.end(), 0);
  return same;
}

Result<Specialized> Planner::Walk(
    SpecializeOptions options, Supervision supervision,
    const std::function<Result<Specialized>(const SpecializeOptions&)>& walk) const {
  options.account = device_set_.options().account;
  return device_set_.InCpuTurn(supervision, [&](Supervision turn) {
    options.supervision = turn;
    return walk(options);
  });
}

Result<Specialized> Planner::SpecializeFor(std::span<const InputShape> inputs,
                                           Supervision supervision) const {
  if (!specializes()) return Unchanged();
  SpecializeOptions options{.keep_quantized_weights = true};
  if (folded_) options.origins = folded_->origins;
  return Walk(options, supervision, [&](const SpecializeOptions& all) {
    return Specialize(folded_ ? folded_->graph : *graph_, inputs, all);
  });
}

Result<Specialized> Planner::ForDrivers(const Specialized& source, Supervision supervision) const {
  const std::shared_ptr<MemoryAccount>& account = device_set_.options().account;
  Result<Specialized> result =
      Walk({.origins = source.origins}, supervision,
           [&](const SpecializeOptions& all) { return Specialize(source.graph, {}, all); });
  // A graph that is sure to fail can still be asked about.
  if (!result.ok() && !IsInterruption(result.status())) result = source;
  if (result.ok()) NND_TRY(FreezeConstants(result->graph, account));
  return result;
}

Result<std::optional<Specialized>> Planner::AskAndLower(const Specialized& source,
                                                        std::span<const UsableDevice> devices,
                                                        std::vector<Candidate>& candidates) const {
  NND_ASSIGN(candidates, device_set_.Ask(devices, source.graph));
  return LowerForDrivers(source, candidates, [&](Graph& graph) -> Result<std::vector<Candidate>> {
    NND_TRY(FreezeConstants(graph, device_set_.options().account));
    return device_set_.Ask(devices, graph);
  });
}

Status Planner::CheckSupport(const Specialized& source, Supervision supervision) const {
  const auto check = [&](const Specialized& given) -> Status {
    std::vector<Candidate> candidates;
    NND_ASSIGN(const auto lowered, AskAndLower(given, device_set_.devices(), candidates));
    const Specialized& asked = lowered ? *lowered : given;
    return PartitionGraph(asked.graph, candidates, Placement::kDeclared,
                          device_set_.options().preference, asked.origins)
        .status();
  };
  if (!HasDrivers(device_set_.devices())) return check(source);
  NND_ASSIGN(const Specialized frozen, ForDrivers(source, supervision));
  return check(frozen);
}

Status Planner::Defer(Supervision supervision) {
  Result<Specialized> folded =
      Walk({.keep_quantized_weights = true}, supervision,
           [&](const SpecializeOptions& all) { return FoldConstants(*graph_, all); });
  if (IsInterruption(folded.status()) || IsShortage(folded.status())) return folded.status();
  folded_ = folded.ok() ? *std::move(folded) : Unchanged();
  if (HasDrivers(device_set_.devices())) {
    NND_TRY(FreezeConstants(folded_->graph, device_set_.options().account));
  }
  Status status = CheckSupport(*folded_, supervision);
  if (status.code() != Code::kBadData) return status;
  // A device may refuse only because shapes are unknown, or refuse what known shapes fold away.
  // Ones suit sequences, whatever relates their lengths. Images need more.
  Result<Specialized> sample = SpecializeFor(SampleInputs(graph_->main(), 1), supervision);
  if (!sample.ok()) sample = SpecializeFor(SampleInputs(graph_->main(), 256), supervision);
  if (!sample.ok()) return status;
  NND_TRY(CheckSupport(*sample, supervision));
  // One sample does not show that a loop's state keeps its size, or that branches agree on theirs.
  if (!device_set_.devices()[0].is_cpu && HasUnsizedControlFlow(folded_->graph) &&
      sample->graph.subgraphs.size() > 1) {
    return status;
  }
  return {};
}

Result<std::unique_ptr<Plan>> Planner::Draft(const Specialized& given,
                                             std::span<const UsableDevice> devices,
                                             const Goal& goal, Supervision supervision) const {
  const Placement placement = device_set_.placement();
  const Preference preference = device_set_.options().preference;
  std::vector<Candidate> candidates;
  NND_ASSIGN(const auto lowered, AskAndLower(given, devices, candidates));
  const Specialized& source = lowered ? *lowered : given;
  device_set_.Time(devices, candidates, supervision.deadline);
  std::optional<Graph> sized;
  // The daemon interprets only control flow whose sizes are known, which a sample would hide.
  if (!goal.sample.empty() && source.graph.subgraphs.size() == 1) {
    sized = WithInferredShapes(source.graph, goal.sample);
  }
  const Graph& costed = sized ? *sized : source.graph;
  NND_ASSIGN(Partition predicted,
             PartitionGraph(costed, candidates, placement, preference, source.origins));
  std::vector<Contender> contenders;
  if (devices.size() > 1 && device_set_.winners() != nullptr) {
    contenders = FindContenders(costed, candidates, std::move(predicted));
  } else {
    contenders.push_back({{}, std::move(predicted)});
  }
  auto chosen = std::ranges::find(contenders, goal.favourite, &Contender::favourite);
  if (chosen == contenders.end()) chosen = contenders.begin();
  const Partition& partition = chosen->partition;
  NND_ASSIGN(Reservation description,
             ReserveForGraph(source.graph, 2 * kGraphBytesPerItem, device_set_.options().account));
  std::unique_ptr<Plan> plan = LayOutPlan(source, partition, devices);
  plan->description = std::move(description);
  plan->report = ExplainPartition(costed, candidates, placement, preference, source.origins,
                                  partition, chosen != contenders.begin());
  plan->lowered = lowered.has_value();
  plan->favourite = chosen->favourite;
  for (const Contender& other : contenders) {
    if (&other != &*chosen) plan->rivals.push_back(other.favourite);
  }
  if (devices.size() == 1) plan->report.steps[0].reason = device_set_.lone_reason();
  return plan;
}

Status Planner::PrepareDriverSteps(Plan& plan, Supervision supervision) const {
  for (Routine& routine : plan.routines) {
    for (PreparedStep& step : routine.steps) {
      if (!IsOnDriver(step)) continue;
      auto model = device_set_.Prepare(*step.device, step.graph, supervision);
      if (!model.ok()) {
        const Status& cause = model.status();
        if (!device_set_.ShouldFallBack(cause) || !device_set_.CpuSupports(*step.graph))
          return cause;
        step.device->NoteFallback(cause);
        ipc::StepReport& report = plan.report.steps[step.number];
        report.reason = fmt::format("{} failed to compile: {}", report.device, cause.message());
        step.device = device_set_.cpu().data();
        report.device = step.device->info.name;
        continue;
      }
      step.model = *std::move(model);
      if (!device_set_.falls_back() || plan.sole_device() != nullptr) step.graph.reset();
    }
  }
  return {};
}

Status Planner::PrepareCpuSteps(Plan& plan, Supervision supervision) const {
  for (Routine& routine : plan.routines) {
    for (PreparedStep& step : routine.steps) {
      if (step.device == nullptr || !step.device->is_cpu) continue;
      NND_ASSIGN(step.model, device_set_.Prepare(*step.device, std::move(step.graph), supervision));
    }
  }
  return {};
}

Result<std::unique_ptr<Plan>> Planner::PlanWhole(const Specialized& source,
                                                 std::span<const UsableDevice> usable,
                                                 std::string_view reason,
                                                 Supervision supervision) const {
  NND_ASSIGN(std::unique_ptr<Plan> plan, Draft(source, usable, {}, supervision));
  plan->report.steps[0].reason = reason;
  const Status status = PrepareCpuSteps(*plan, supervision);
  if (status.ok()) return plan;
  if (!device_set_.falls_back() || !ReferenceMightSucceed(status) ||
      device_set_.IsReference(usable[0])) {
    return status;
  }
  usable[0].NoteFallback(status);
  return PlanWhole(Unchanged(), device_set_.reference(),
                   fmt::format("{} failed to compile: {}", usable[0].info.name, status.message()),
                   supervision);
}

Result<std::unique_ptr<Plan>> Planner::PlanAcross(const Specialized& source,
                                                  std::span<const UsableDevice> devices,
                                                  const Goal& goal, Supervision supervision) const {
  NND_ASSIGN(const Specialized frozen, ForDrivers(source, supervision));
  NND_ASSIGN(std::unique_ptr<Plan> plan, Draft(frozen, devices, goal, supervision));
  const UsableDevice* const chosen = plan->sole_device();
  if (chosen != nullptr && chosen->info.takes_open_shapes && folded_ && !goal.fixed.empty() &&
      std::ranges::none_of(goal.fixed, &InputShape::omitted)) {
    const Result<const Plan*> shared = OpenPlanOn(*chosen, supervision);
    if (IsInterruption(shared.status())) return shared.status();
    if (shared.ok()) {
      plan->routines = std::vector<Routine>();
      plan->stand_in = *shared;
      return plan;
    }
  }
  if (chosen != nullptr && chosen->is_cpu) {
    // The CPU does better with `source`, which still has its quantized weights.
    NND_ASSIGN(auto whole, PlanWhole(source, {chosen, 1}, {}, supervision));
    if (whole->sole_device() == chosen) {
      whole->report.steps[0].reason = plan->report.steps[0].reason;
      if (!plan->lowered) whole->report = std::move(plan->report);
      whole->favourite = std::move(plan->favourite);
      whole->rivals = std::move(plan->rivals);
    }
    return whole;
  }
  const PreparedStep* const first = FirstOnDriver(*plan);
  NND_TRY(PrepareDriverSteps(*plan, supervision));
  if (first != nullptr && FirstOnDriver(*plan) == nullptr) {
    return PlanWhole(source, device_set_.cpu(), plan->report.steps[first->number].reason,
                     supervision);
  }
  const Status status = PrepareCpuSteps(*plan, supervision);
  if (status.ok()) return plan;
  if (!device_set_.ShouldFallBack(status) || !device_set_.CpuSupports(source.graph)) return status;
  device_set_.cpu()[0].NoteFallback(status);
  return PlanWhole(source, device_set_.cpu(),
                   fmt::format("a step failed to compile: {}", status.message()), supervision);
}

Result<std::unique_ptr<Plan>> Planner::PlanOn(const Specialized& source,
                                              std::span<const UsableDevice> devices,
                                              const Goal& goal, Supervision supervision) const {
  const bool alone = devices.size() == 1 && !HasDrivers(devices);
  return Finish(alone ? PlanWhole(source, devices, device_set_.lone_reason(), supervision)
                      : PlanAcross(source, devices, goal, supervision),
                goal.fixed);
}

Result<const Plan*> Planner::OpenPlanOn(const UsableDevice& usable, Supervision supervision) const {
  return open_plans_[&usable - device_set_.devices().data()].GetOrMake(
      [&]() -> Result<std::unique_ptr<Plan>> {
        NND_ASSIGN(const Specialized source, SpecializeFor({}, supervision));
        NND_ASSIGN(std::unique_ptr<Plan> plan, PlanOn(source, {&usable, 1}, {}, supervision));
        plan->report.steps[0].reason = "it runs the whole model for these shapes, and takes any";
        return plan;
      });
}

Result<std::unique_ptr<Plan>> Planner::MakePlan(const Specialized& source, const Goal& goal,
                                                Supervision supervision) const {
  return PlanOn(source, device_set_.devices(), goal, supervision);
}

std::string Planner::WinnerKey(std::span<const InputShape> inputs) const {
  const auto digest = digest_.GetOrMake([&]() -> Result<std::unique_ptr<CacheToken>> {
    return std::make_unique<CacheToken>(CacheKey({}, *graph_, device_set_.options(), nullptr));
  });
  Hasher hasher;
  hasher.AddRange(**digest);
  for (const UsableDevice& usable : device_set_.devices()) {
    hasher.AddRange(usable.info.name);
    hasher.AddRange(usable.info.version);
  }
  for (const InputShape& input : inputs) {
    hasher.Add(input.omitted);
    hasher.AddRange(input.shape.dims());
  }
  return ToHex(hasher.Finish());
}

Result<ipc::PlanReport> Planner::Explain(std::span<const InputShape> inputs) const {
  NND_ASSIGN(const Specialized source, SpecializeFor(inputs, {}));
  NND_ASSIGN(const std::unique_ptr<Plan> plan, Draft(source, device_set_.cpu(), {}, {}));
  return plan->report;
}

Result<std::unique_ptr<Plan>> Planner::MakeSubstitute(const Plan& failed,
                                                      Supervision supervision) const {
  constexpr std::string_view kReason = "the first plan failed while it ran";
  const UsableDevice* const sole = failed.sole_device();
  if (sole != nullptr && sole->is_cpu) {
    return Finish(PlanWhole(Unchanged(), device_set_.reference(), kReason, supervision),
                  failed.inputs);
  }
  NND_ASSIGN(const Specialized source, SpecializeFor(failed.inputs, supervision));
  return Finish(PlanWhole(source, device_set_.cpu(), kReason, supervision), failed.inputs);
}

}  // namespace nnd::daemon
