#include "daemon/execute/compilation.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/memory/fence.h"
#include "cpu_backend/shapes/graph_memory.h"
#include "daemon/execute/placed_buffer.h"
#include "daemon/execute/plan_cache.h"
#include "daemon/execute/plan_run.h"
#include "daemon/execute/trial.h"
#include "daemon/scheduler/rehearsal.h"

namespace nnd::daemon {
namespace {

void Prefer(const DeviceInfo& device, MemoryPreference& preference) {
  preference.alignment_bytes = std::max(preference.alignment_bytes, device.alignment_bytes);
  preference.padding_bytes = std::max(preference.padding_bytes, device.padding_bytes);
}

bool HasKnownInputs(const Subgraph& main) {
  return std::ranges::all_of(main.inputs,
                             [&](uint32_t input) { return main.operands[input].shape.known(); });
}

class Compilation final : public PlannedModel {
 public:
  Compilation(std::shared_ptr<const Graph> graph, CompileRequest request)
      : planner_(std::move(graph), std::move(request)), cache_(planner_) {}

  Status Start() {
    const PrepareOptions& options = planner_.device_set().options();
    const Supervision supervision{options.deadline, options.control};
    if (options.deadline.passed()) {
      return Fail(Code::kMissedDeadlinePersistent, "the deadline passed before the compilation");
    }
    NND_ASSIGN(description_, ReserveForGraph(graph(), kGraphBytesPerItem, options.account));
    const std::span<const UsableDevice> devices = planner_.device_set().devices();
    const bool fixed = !planner_.specializes() || HasKnownInputs(graph().main());
    if (fixed || (devices.size() == 1 && planner_.takes_open_shapes())) {
      // If this fails, inputs that the executions omit may yet make the graph sound.
      const Result<Specialized> source = planner_.SpecializeFor({}, supervision);
      if (source.ok()) {
        const Status status =
            declared_.GetOrMake([&] { return Contest::Open(planner_, *source, {}, supervision); })
                .status();
        // A driver may lack only the operations that known shapes fold away.
        if (fixed || status.code() != Code::kBadData) NND_TRY(status);
      }
    }
    if (declared_.get() == nullptr) {
      NND_TRY(planner_.Defer(supervision));
      const bool takes_all =
          devices.size() > 1 && devices[0].is_cpu && planner_.takes_open_shapes();
      planning_ = takes_all && !fixed ? Planning::kAtFirstRun : Planning::kForEachShape;
    } else {
      declared_.get()->HoldFirstTrial(supervision);
    }
    FindPreferences();
    return {};
  }

  Status Execute(const Request& request, Outcome& outcome) const override {
    if (UsesDeclaredPlan(request)) return RunAndLearn(*declared_.get(), request, outcome);
    const bool late = request.deadline.passed();
    NND_ASSIGN(const auto contest, ContestFor(request.inputs, Supervision::Of(request)));
    if (!late && request.deadline.passed()) return request.Checkpoint();
    return RunAndLearn(*contest, request, outcome);
  }

  const Graph& graph() const override { return planner_.graph(); }
  MemoryPreference InputPreference(size_t index) const override { return preferences_[index]; }
  MemoryPreference OutputPreference(size_t index) const override {
    return preferences_[graph().main().inputs.size() + index];
  }

  std::vector<ipc::PlanReport> DescribePlans() const override {
    std::vector<ipc::PlanReport> reports;
    if (const Contest* contest = declared_.get()) reports.push_back(contest->plan()->report);
    for (const auto& contest : cache_.plans()) reports.push_back(contest->plan()->report);
    return reports;
  }

  Result<ipc::PlanReport> DescribePlan(std::span<const Shape> input_shapes) const override {
    const Subgraph& main = graph().main();
    if (input_shapes.size() != main.inputs.size()) {
      return BadData("there are {} input shapes, expected {}", input_shapes.size(),
                     main.inputs.size());
    }
    std::vector<Argument> inputs;
    for (const Shape& shape : input_shapes) {
      const Shape& declared = main.input(inputs.size()).shape;
      if (!shape.known() || !shape.CompatibleWith(declared)) {
        return BadData("input {} has the shape {}, expected a known one that fits {}",
                       inputs.size(), ToString(shape), ToString(declared));
      }
      inputs.push_back({.shape = shape});
    }
    if (planning_ == Planning::kAtOnce) {
      const std::shared_ptr<const Plan> plan = declared_.get()->plan();
      const UsableDevice* const sole = plan->sole_device();
      const bool sizes_help = sole != nullptr && sole->is_cpu && !HasKnownInputs(main) &&
                              !planner_.device_set().IsReference(*sole);
      return sizes_help ? planner_.Explain(ShapesOf(inputs)) : plan->report;
    }
    NND_ASSIGN(const auto contest, ContestFor(inputs, {}));
    contest->HoldFirstTrial({});
    return contest->plan()->report;
  }

  Result<ipc::PlanReport> Rehearse(std::span<const Shape> input_shapes) const override {
    constexpr uint64_t kLongestNs = 5'000'000'000;
    NND_ASSIGN(const auto arguments,
               TrialArguments::ZerosIn(graph().main(), input_shapes,
                                       planner_.device_set().options().account));
    const Request request{.inputs = arguments.inputs(),
                          .outputs = arguments.outputs(),
                          .deadline = Deadline::After(kLongestNs),
                          .loop_timeout_ns = kLongestNs};
    std::shared_ptr<const Plan> plan;
    if (UsesDeclaredPlan(request)) {
      plan = declared_.get()->plan();
    } else {
      NND_ASSIGN(const auto contest, ContestFor(request.inputs, Supervision::Of(request)));
      plan = contest->plan();
    }
    const UsableDevice* const sole = plan->runnable().sole_device();
    if (sole == nullptr || !sole->is_cpu) {
      return BadState("only a plan that is all on one CPU device is rehearsed");
    }
    const Rehearsal rehearsal;
    ipc::PlanReport report;
    // The first run may compile, and touches new pages.
    for (int turn = 0; turn < 2; ++turn) {
      std::vector<OutputShape> shapes(request.outputs.size());
      Outcome outcome{.output_shapes = shapes};
      Stopwatch stopwatch;
      const uint64_t start_ns = NowNs();
      NND_TRY(PlanRun(plan->runnable(), planner_.device_set(), request, outcome, &stopwatch).Run());
      report = std::move(stopwatch).Report(NowNs() - start_ns);
    }
    return report;
  }

  void StartProfile() override {
    const std::scoped_lock lock(profile_mutex_);
    fastest_.reset();
    profiling_ = true;
  }

  Result<ipc::PlanReport> StopProfile() override {
    const std::scoped_lock lock(profile_mutex_);
    const bool started = profiling_.exchange(false);
    if (!started || !fastest_) return BadState("no execution has been profiled");
    return *std::move(fastest_);
  }

  /// Device memory needs models that last, so it gets a plan even if shapes are not known.
  Result<const Contest*> Declared(std::span<const InputShape> sample = {},
                                  Supervision supervision = {}) const {
    return declared_.GetOrMake([&]() -> Result<std::unique_ptr<Contest>> {
      NND_ASSIGN(const Specialized source, planner_.SpecializeFor({}, supervision));
      return Contest::Open(planner_, source, {.sample = sample}, supervision);
    });
  }
  bool has_drivers() const { return !planner_.device_set().devices().back().is_cpu; }

 private:
  /// When the plan is made that serves executions which omit no input.
  enum class Planning : uint8_t {
    kAtOnce,
    kAtFirstRun,  ///< For all shapes, on the devices that suit the first.
    kForEachShape,
  };

  Result<std::shared_ptr<const Contest>> ContestFor(std::span<const Argument> inputs,
                                                    Supervision supervision) const {
    if (planning_ != Planning::kAtFirstRun || std::ranges::any_of(inputs, &Argument::omitted)) {
      return cache_.FindOrMake(inputs, supervision);
    }
    NND_ASSIGN(const Contest* const contest, Declared(ShapesOf(inputs), supervision));
    return std::shared_ptr<const Contest>(std::shared_ptr<void>(), contest);
  }

  void FindPreferences() {
    preferences_.resize(graph().main().inputs.size() + graph().main().outputs.size());
    const auto prefer_all = [&](MemoryPreference& preference) {
      for (const UsableDevice& usable : planner_.device_set().devices())
        Prefer(usable.info, preference);
    };
    if (planning_ != Planning::kAtOnce || declared_.get()->open()) {
      std::ranges::for_each(preferences_, prefer_all);
      return;
    }
    for (const PreparedStep& step : declared_.get()->plan()->main().steps) {
      for (const auto* list : {&step.inputs, &step.outputs}) {
        for (const uint32_t tensor : *list) {
          if (tensor >= preferences_.size()) continue;
          if (step.device == nullptr) {
            prefer_all(preferences_[tensor]);
          } else {
            Prefer(step.device->info, preferences_[tensor]);
          }
        }
      }
    }
  }

  bool UsesDeclaredPlan(const Request& request) const {
    if (declared_.get() == nullptr) return false;
    if (std::ranges::any_of(request.inputs, &Argument::omitted)) return !planner_.specializes();
    const auto on_device = [](const Argument& bound) { return bound.device_buffer != nullptr; };
    return planning_ != Planning::kForEachShape || std::ranges::any_of(request.inputs, on_device) ||
           std::ranges::any_of(request.outputs, on_device);
  }

  Status RunAndLearn(const Contest& contest, const Request& request, Outcome& outcome) const {
    if (!contest.open()) return RunOrProfile(contest.plan()->runnable(), request, outcome);
    contest.GiveWay(request);
    const uint64_t start_ns = NowNs();
    NND_TRY(RunOrProfile(contest.plan()->runnable(), request, outcome));
    // The wait for a fence says nothing of the plan.
    if (request.wait_fences.empty()) {
      contest.Learn(request, start_ns, NowNs() - start_ns - outcome.queued_ns);
    }
    return {};
  }

  Status RunOrProfile(const Plan& plan, const Request& request, Outcome& outcome) const {
    if (!profiling_.load(std::memory_order_relaxed)) return Run(plan, request, outcome, nullptr);
    Stopwatch stopwatch;
    const uint64_t start_ns = NowNs();
    NND_TRY(Run(plan, request, outcome, &stopwatch));
    const uint64_t elapsed_ns = NowNs() - start_ns;
    const std::scoped_lock lock(profile_mutex_);
    if (!fastest_ || elapsed_ns < fastest_->measured_ns) {
      fastest_ = std::move(stopwatch).Report(elapsed_ns);
      fastest_->input_shapes.clear();
      for (const Argument& input : request.inputs) fastest_->input_shapes.push_back(input.shape);
    }
    return {};
  }

  Status Run(const Plan& plan, Request request, Outcome& outcome, Stopwatch* stopwatch) const {
    const DeviceSet& device_set = planner_.device_set();
    // A fence that fails must not look like a device that does.
    if (device_set.falls_back()) NND_TRY(OpenFences(request));
    PlanRun run(plan, device_set, request, outcome, stopwatch);
    Status status = run.Run();
    const UsableDevice* const culprit = run.culprit();
    if (culprit == nullptr || outcome.outputs_abandoned || !device_set.ShouldFallBack(status)) {
      return status;
    }
    if (culprit->is_cpu && plan.sole_device() != nullptr &&
        (device_set.IsReference(*culprit) || !ReferenceMightSucceed(status))) {
      return status;
    }
    const Result<const Plan*> substitute = plan.substitute.GetOrMake(
        [&] { return planner_.MakeSubstitute(plan, Supervision::Of(request)); });
    if (substitute.ok()) culprit->NoteFallback(status);
    // If time ran out meanwhile, that is the cause, and not the driver.
    NND_TRY(request.Checkpoint());
    if (!substitute.ok()) return status;
    return Run(**substitute, request, outcome, stopwatch);
  }

  Planner planner_;
  Reservation description_;  // Of the graph.
  Planning planning_ = Planning::kAtOnce;
  Lazy<Contest> declared_;
  mutable PlanCache cache_;
  std::vector<MemoryPreference> preferences_;  // For each input, then each output.

  std::atomic<bool> profiling_ = false;
  mutable std::mutex profile_mutex_;
  mutable std::optional<ipc::PlanReport> fastest_;
};

/// Adds the roles that `tensor` plays in the steps of `plan`.
void AddStepRoles(const Plan& plan, size_t tensor, float frequency,
                  std::vector<BufferRole>& roles) {
  for (const PreparedStep& step : plan.main().steps) {
    for (const auto* list : {&step.inputs, &step.outputs}) {
      const auto found = std::ranges::find(*list, tensor);
      if (found == list->end()) continue;
      const BufferRole role{step.model.get(), list == &step.inputs,
                            static_cast<uint32_t>(found - list->begin()), frequency};
      roles.push_back(role);
    }
  }
}

}  // namespace

Result<std::shared_ptr<PlannedModel>> Compile(std::shared_ptr<const Graph> graph,
                                              CompileRequest request) {
  if (request.named && request.devices.empty()) return BadData("the list of devices is empty");
  auto compilation = std::make_shared<Compilation>(std::move(graph), std::move(request));
  NND_TRY(compilation->Start());
  return compilation;
}

void CalibrateDevices(CompileRequest request) {
  const DeviceSet device_set(std::move(request));
  // The store logs a failure.
  for (const UsableDevice& usable : device_set.devices()) {
    std::ignore = device_set.SpeedOf(usable, device_set.options().deadline);
  }
}

Result<std::vector<Support>> SupportedOperations(const Graph& graph, Device& device,
                                                 const PlanSettings& settings) {
  const DeviceInfo info = device.Describe();
  // A plan will show it the inferred shapes. Below level 3 the declared ones decide, as on Android.
  const Graph asked = info.feature_level < FeatureLevel::k3 ? graph : WithInferredShapes(graph);
  NND_ASSIGN(SupportTable table,
             AskSupport(asked, device, info, Slice::Scope::kMain, settings.strict_slicing));
  return std::move(table[0]);
}

Result<std::shared_ptr<DeviceBuffer>> AllocateForRoles(const Operand& operand,
                                                       std::span<const BufferRole> roles) {
  const Status no_sole_driver = Unsupported("no single driver plays every role of the memory");
  const UsableDevice* driver = nullptr;
  std::vector<BufferRole> step_roles;
  for (const BufferRole& role : roles) {
    const auto* compilation = dynamic_cast<const Compilation*>(role.model);
    if (compilation == nullptr || !compilation->has_drivers()) return no_sole_driver;
    const Result<const Contest*> contest = compilation->Declared();
    if (!contest.ok()) return no_sole_driver;
    const Plan& plan = (*contest)->Close();
    const size_t tensor = role.index + (role.is_input ? 0 : plan.main().input_count);
    const UsableDevice* const usable = plan.sole_drivers[tensor];
    if (usable == nullptr || (driver != nullptr && driver->info.name != usable->info.name)) {
      return no_sole_driver;
    }
    driver = usable;
    AddStepRoles(plan, tensor, role.frequency, step_roles);
  }
  if (driver == nullptr) return no_sole_driver;
  NND_ASSIGN(auto buffer, driver->handle.device->Allocate(operand, step_roles));
  return std::make_shared<PlacedBuffer>(*driver, std::move(buffer));
}

}  // namespace nnd::daemon
