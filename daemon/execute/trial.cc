#include "daemon/execute/trial.h"

#include <algorithm>
#include <thread>

#include "core/base/errors.h"
#include "daemon/execute/plan_run.h"

namespace nnd::daemon {
namespace {

constexpr uint64_t kFailed = UINT64_MAX;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kLongestRunNs = 10'000'000'000;
constexpr size_t kMinRounds = 3;
constexpr size_t kMaxRounds = 21;
/// Past this, only the least number of rounds is run.
constexpr uint64_t kBudgetNs = 1'500'000'000;
/// A shorter run is repeated within its turn, so that it finds its caches and its driver awake.
constexpr uint64_t kTurnNs = 2'000'000;
constexpr size_t kMaxRunsPerTurn = 16;

uint64_t Median(std::vector<uint64_t> times) {
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

uint64_t TimeRun(const Trial& trial, const Plan& plan) {
  const Request request{.inputs = trial.arguments.inputs(),
                        .outputs = trial.arguments.outputs(),
                        .deadline = Deadline::After(kLongestRunNs),
                        .loop_timeout_ns = kLongestRunNs,
                        .control = &trial.control};
  std::vector<OutputShape> shapes;
  for (const Argument& output : request.outputs) shapes.push_back({output.shape});
  Outcome outcome{.output_shapes = shapes};
  const Rehearsal rehearsal;
  const uint64_t start_ns = NowNs();
  PlanRun run(plan.runnable(), trial.device_set, request, outcome, nullptr);
  if (!run.Run().ok() || rehearsal.fell_back) return kFailed;
  return NowNs() - start_ns - outcome.queued_ns;
}

uint64_t TimeTurn(const Trial& trial, const Plan& plan) {
  const Deadline end = Deadline::After(kTurnNs);
  std::vector<uint64_t> times;
  do {
    times.push_back(TimeRun(trial, plan));
    if (times.back() == kFailed) return kFailed;
  } while (trial.rest_ns == 0 && times.size() < kMaxRunsPerTurn && !end.passed());
  return Median(std::move(times));
}

/// Whether a plan is too far behind to go on with. The more rounds, the less doubt it is given.
bool HasLost(const std::vector<uint64_t>& times, uint64_t leader_ns) {
  const double margin = times.size() < kMinRounds ? 3 : times.size() < 2 * kMinRounds ? 1.6 : 1.25;
  return static_cast<double>(Median(times)) > margin * static_cast<double>(leader_ns);
}

}  // namespace

Status TrialArguments::Allocate(const std::shared_ptr<MemoryAccount>& account) {
  const auto room = [](const Argument& argument) {
    return RoundUp(argument.size_bytes + 1, kPageBytes);
  };
  uint64_t total_bytes = 0;
  for (const Argument& argument : arguments_) {
    if (__builtin_add_overflow(total_bytes, room(argument), &total_bytes)) {
      return Fail(Code::kOutOfMemory, "the arguments of a trial are too large");
    }
  }
  NND_ASSIGN(pool_, Pool::Create("nnd-trial", total_bytes, account));
  std::byte* next = pool_->data();
  for (Argument& argument : arguments_) {
    if (argument.omitted) continue;
    argument.data = std::exchange(next, next + room(argument));
    argument.pool = pool_.get();
  }
  return {};
}

Result<TrialArguments> TrialArguments::MakeUp(const Plan& plan,
                                              const std::shared_ptr<MemoryAccount>& account) {
  const Routine& main = plan.runnable().main();
  TrialArguments made;
  made.input_count_ = main.input_count;
  for (const StepTensor& tensor :
       std::span(main.tensors).first(main.input_count + main.output_count)) {
    if (!tensor.IsSized(tensor.shape)) return BadState("only a real run shows all the sizes");
    made.arguments_.push_back({.size_bytes = tensor.BytesOf(tensor.shape), .shape = tensor.shape});
  }
  NND_TRY(made.Allocate(account));
  return made;
}

Result<TrialArguments> TrialArguments::ZerosIn(const Subgraph& main,
                                               std::span<const Shape> input_shapes,
                                               const std::shared_ptr<MemoryAccount>& account) {
  TrialArguments made;
  made.input_count_ = input_shapes.size();
  for (const Shape& shape : input_shapes) {
    const OperandType type = main.input(made.arguments_.size()).type;
    if (IsExtension(type)) return BadState("an input is of an extension's type");
    made.arguments_.push_back({.size_bytes = SizeBytes(type, shape), .shape = shape});
  }
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    made.arguments_.push_back({.shape = main.output(i).shape, .omitted = true});
  }
  NND_TRY(made.Allocate(account));
  return made;
}

Result<TrialArguments> TrialArguments::Copy(const Request& request,
                                            const std::shared_ptr<MemoryAccount>& account) {
  TrialArguments made;
  made.input_count_ = request.inputs.size();
  for (const std::span<const Argument> side : {request.inputs, request.outputs}) {
    for (const Argument& real : side) {
      if (real.device_buffer != nullptr) return BadState("an argument is in a device's memory");
      made.arguments_.push_back(
          {.size_bytes = real.size_bytes, .shape = real.shape, .omitted = real.omitted});
    }
  }
  NND_TRY(made.Allocate(account));
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const Argument& real = request.inputs[i];
    if (real.omitted || (real.pool != nullptr && real.pool->is_dma_buf())) continue;
    std::copy_n(real.data, real.size_bytes, made.arguments_[i].data);
  }
  return made;
}

Result<std::vector<uint64_t>> TimeInTurns(const Trial& trial,
                                          std::span<const std::shared_ptr<const Plan>> plans) {
  std::vector<std::vector<uint64_t>> times(plans.size());
  std::vector<uint64_t> medians(plans.size(), kFailed);
  std::vector<size_t> running;
  for (size_t index = 0; index < plans.size(); ++index) {
    uint64_t first_ns = 0;
    NND_TRY(trial.when_idle([&] { first_ns = TimeRun(trial, *plans[index]); }));
    if (first_ns != kFailed) running.push_back(index);
  }
  const Deadline budget = Deadline::After(kBudgetNs);
  for (size_t round = 0; round < (budget.passed() ? kMinRounds : kMaxRounds); ++round) {
    for (const size_t index : running) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(trial.rest_ns));
      NND_TRY(trial.when_idle([&] { times[index].push_back(TimeTurn(trial, *plans[index])); }));
      medians[index] = times[index].back() == kFailed ? kFailed : Median(times[index]);
    }
    const uint64_t leader_ns = std::ranges::min(medians);
    std::erase_if(running, [&](size_t index) {
      return medians[index] == kFailed || HasLost(times[index], leader_ns);
    });
    if (running.size() < 2) break;
  }
  NND_TRY(trial.control.Checkpoint());
  return medians;
}

}  // namespace nnd::daemon
