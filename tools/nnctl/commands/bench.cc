#include <algorithm>
#include <numeric>

#include "core/base/errors.h"
#include "tools/nnctl/model_flags.h"
#include "tools/nnctl/report.h"
#include "tools/nnctl/slow_kernels.h"

namespace nnd::nnctl {
namespace {

Result<uint64_t> TimeRunNs(Runner& runner) {
  const uint64_t start_ns = NowNs();
  NND_TRY(runner.Run());
  return NowNs() - start_ns;
}

/// By nearest rank.
double Percentile(const std::vector<uint64_t>& sorted, size_t percent) {
  return static_cast<double>(sorted[(sorted.size() * percent + 99) / 100 - 1]);
}

/// Runs the model once, if it returns something.
std::optional<std::vector<SlowKernel>> ProfileIfOnCpu(const LoadedModel& model,
                                                      const std::vector<Array>& inputs,
                                                      Runner& runner) {
  const Result<ipc::PlanReport> plan = FetchPlan(model, ShapesOf(inputs));
  if (!plan.ok() || std::ranges::none_of(plan->steps, IsOnTunedCpu)) return std::nullopt;
  const Result<ipc::PlanReport> measured = ProfileRuns(model, [&] { return runner.Run(); });
  if (!measured.ok()) return std::nullopt;
  return FindSlowKernels(*measured);
}

class Bench final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    model_.Declare(arguments);
    inputs_.Declare(arguments);
    arguments.Integer("--runs", 1, 100'000'000, runs_, "How many runs to time");
    arguments.Integer("--warmup", 0, 100'000'000, warmup_,
                      "How many runs to leave out after the first");
  }

  Status Run(Format format) override {
    const uint64_t start_ns = NowNs();
    NND_ASSIGN(const auto model, model_.Load());
    const auto compile_ns = static_cast<double>(NowNs() - start_ns);
    NND_ASSIGN(const std::vector<Array> inputs, inputs_.ReadOrMakeUp(model.inputs()));
    Runner runner(model);
    NND_TRY(SetInputs(runner, inputs));

    NND_ASSIGN(const double first_ns, TimeRunNs(runner));
    std::vector<uint64_t> times_ns;
    times_ns.reserve(runs_);
    // The figures stand even where the daemon gives no plan or profile.
    const auto found = warmup_ > 0 ? ProfileIfOnCpu(model, inputs, runner) : std::nullopt;
    const std::vector<SlowKernel> slow = found.value_or(std::vector<SlowKernel>());
    Progress progress;
    for (int64_t run = found ? 1 : 0; run < warmup_ + runs_; ++run) {
      progress.NoteRun(run, warmup_ + runs_);
      NND_ASSIGN(const uint64_t time_ns, TimeRunNs(runner));
      if (run >= warmup_) times_ns.push_back(time_ns);
    }
    std::ranges::sort(times_ns);
    Print(format, compile_ns, first_ns, times_ns, slow);
    return {};
  }

 private:
  static void Print(Format format, double compile_ns, double first_ns,
                    const std::vector<uint64_t>& sorted_ns, const std::vector<SlowKernel>& slow) {
    const std::pair<std::string, double> figures[] = {
        {"median", Percentile(sorted_ns, 50)},
        {"p99", Percentile(sorted_ns, 99)},
        {"min", sorted_ns.front()},
        {"mean", std::accumulate(sorted_ns.begin(), sorted_ns.end(), 0.0) / sorted_ns.size()},
        {"max", sorted_ns.back()},
        {"first", first_ns},
    };
    if (format == Format::kJson) {
      Json json = Json::Object({{"runs", sorted_ns.size()}, {"compile_ms", compile_ns / 1e6}});
      for (const auto& [name, ns] : figures) json.Set(name + "_us", ns / 1e3);
      json.Set("reference_kernels", ToJson(slow));
      json.Print();
      return;
    }
    Table table;
    for (const auto& [name, ns] : figures) table.AddRow({name, FormatDuration(ns)});
    table.AddRow({"compile", FormatDuration(compile_ns)});
    table.AddRow({"runs", std::to_string(sorted_ns.size())});
    table.Print();
    PrintSlowKernels(slow);
  }

  ModelFlags model_;
  InputFlags inputs_;
  int64_t runs_ = 100;
  int64_t warmup_ = 3;
};

}  // namespace

CommandSpec BenchCommand() {
  return {"bench", "Time a model, as its client sees it",
          "With no INPUT, inputs are made up, and unknown dimensions are 1. 'compile' is the time\n"
          "to read, translate and compile the file; 'first' is the first run. A warm-up run finds\n"
          "whether much of the time goes to operations with no fast kernel.\n\n"
          "Example: nnctl bench mobilenet.tflite --device nnd-cpu --threads 1",
          std::make_unique<Bench>()};
}

}  // namespace nnd::nnctl
