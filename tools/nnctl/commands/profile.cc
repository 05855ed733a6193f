#include <fmt/core.h>

#include "core/base/errors.h"
#include "tools/nnctl/plans.h"

namespace nnd::nnctl {
namespace {

void PrintProfile(const ipc::PlanReport& plan) {
  const auto time = [](uint64_t ns) {
    return fmt::format("{:.1f}", static_cast<double>(ns) / 1e3);
  };
  const auto share = [&](uint64_t ns) {
    return fmt::format("{:.1f}",
                       100 * static_cast<double>(ns) / static_cast<double>(plan.measured_ns));
  };
  PrintLine(fmt::format("{}; it took {}", Headline(plan),
                        FormatDuration(static_cast<double>(plan.measured_ns))));
  PrintLine();
  Table table({"WORK", "PREDICTED_US", "MEASURED_US", "PERCENT", "KERNEL"});
  for (size_t at = 0; at < plan.steps.size(); ++at) {
    const ipc::StepReport& step = plan.steps[at];
    table.AddRow({fmt::format("step {} on {}", StepLabel(plan, at), step.device),
                  time(step.predicted_ns), time(step.measured_ns), share(step.measured_ns)});
    for (const ipc::OperationReport& operation : step.operations) {
      const bool timed = !operation.kernel.empty();
      table.AddRow({fmt::format("  {} {}", operation.index, operation.type),
                    time(operation.predicted_ns), timed ? time(operation.measured_ns) : "-",
                    timed ? share(operation.measured_ns) : "-", operation.kernel});
    }
  }
  table.Print();
}

class Profile final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    model_.Declare(arguments);
    inputs_.Declare(arguments);
    arguments.Integer("--runs", 1, 100'000'000, runs_, "How many runs to take the fastest of");
  }

  Status Run(Format format) override {
    NND_ASSIGN(const auto model, LoadWithPredictions(model_));
    NND_ASSIGN(const std::vector<Array> inputs, inputs_.ReadOrMakeUp(model.inputs()));
    Runner runner(model);
    NND_TRY(SetInputs(runner, inputs));
    const auto run_all = [&]() -> Status {
      Progress progress;
      for (int64_t run = 0; run < runs_; ++run) {
        progress.NoteRun(run, runs_);
        NND_TRY(runner.Run());
      }
      return {};
    };
    NND_ASSIGN(const ipc::PlanReport plan, ProfileRuns(model, run_all));
    if (format == Format::kJson) {
      ToJson(plan).Print();
    } else {
      PrintProfile(plan);
    }
    return {};
  }

 private:
  ModelFlags model_;
  InputFlags inputs_;
  int64_t runs_ = 20;
};

}  // namespace

CommandSpec ProfileCommand() {
  return {"profile", "Time each step and operation, beside the prediction",
          "Times are those of the fastest run, inside the daemon. An operation has none if it was\n"
          "fused into another, or if a driver ran it. With no INPUT, inputs are made up.\n\n"
          "Example: nnctl profile mobilenet.tflite --threads 1",
          std::make_unique<Profile>()};
}

}  // namespace nnd::nnctl
