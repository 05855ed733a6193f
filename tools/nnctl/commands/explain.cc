#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "core/base/errors.h"
#include "tools/nnctl/plan_svg.h"
#include "tools/nnctl/plans.h"
#include "tools/nnctl/slow_kernels.h"

namespace nnd::nnctl {
namespace {

void Print(const ipc::PlanReport& plan) {
  PrintLine(Headline(plan));
  PrintLine();
  Table table({"STEP", "DEVICE", "PREDICTED", "IN", "OUT", "OPERATIONS"});
  std::vector<std::string_view> reasons;
  std::map<std::string_view, std::vector<size_t>> steps_by_reason;
  for (size_t at = 0; at < plan.steps.size(); ++at) {
    const ipc::StepReport& step = plan.steps[at];
    std::string operations = CountTypes(step.operations, 4);
    if (!step.subgraphs.empty()) {
      operations += fmt::format(" over subgraphs {}", fmt::join(step.subgraphs, " and "));
    }
    table.AddRow({StepLabel(plan, at), step.device,
                  FormatDuration(static_cast<double>(step.predicted_ns)),
                  FormatBytes(step.input_bytes), FormatBytes(step.output_bytes), operations});
    std::vector<size_t>& steps = steps_by_reason[step.reason];
    if (steps.empty()) reasons.emplace_back(step.reason);
    steps.push_back(at);
  }
  table.Print();
  PrintLine();
  for (const std::string_view reason : reasons) {
    const std::vector<size_t>& steps = steps_by_reason[reason];
    PrintLine(
        fmt::format("Step{} {}: {}", steps.size() == 1 ? "" : "s", fmt::join(steps, ", "), reason));
  }
}

class Explain final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    model_.Declare(arguments);
    inputs_.Declare(arguments);
    arguments.Text("--svg", "FILE", svg_path_, "Also draw the plan, coloured by device");
  }

  Status Run(Format format) override {
    NND_ASSIGN(const auto model, LoadWithPredictions(model_));
    NND_ASSIGN(const std::vector<Array> inputs, inputs_.ReadOrMakeUp(model.inputs()));
    NND_ASSIGN(const ipc::PlanReport plan, FetchPlan(model, ShapesOf(inputs)));
    if (!svg_path_.empty()) NND_TRY(WriteSvg(plan));
    // Zeros may not suit the model, and then there is only the plan.
    std::vector<SlowKernel> slow;
    if (std::ranges::all_of(plan.steps, IsOnTunedCpu)) {
      const Result<ipc::PlanReport> measured = FetchPlan(model, ShapesOf(inputs), true);
      if (measured.ok()) slow = FindSlowKernels(*measured);
    }
    if (format == Format::kJson) {
      Json json = ToJson(plan);
      json.Set("reference_kernels", ToJson(slow));
      json.Print();
    } else {
      Print(plan);
      PrintSlowKernels(slow);
    }
    return {};
  }

 private:
  Status WriteSvg(const ipc::PlanReport& plan) const {
    std::ofstream file(svg_path_);
    file << DrawPlan(plan, std::filesystem::path(model_.file.path).filename().string());
    file.close();
    return file ? Status() : SystemError(Code::kOpFailed, "cannot write " + svg_path_);
  }

  ModelFlags model_;
  InputFlags inputs_;
  std::string svg_path_;
};

}  // namespace

CommandSpec ExplainCommand() {
  return {"explain", "Show which device runs which operation, and why",
          "The model is not run on your inputs. A plan depends on their shapes; with no INPUT, "
          "unknown\n"
          "dimensions are 1. IN and OUT are the bytes that cross a step's boundary. If all is on "
          "nnd-cpu,\n"
          "a rehearsal on zeros finds whether much of the time goes to operations with no fast "
          "kernel.\n\n"
          "Example: nnctl explain mobilenet.tflite --svg plan.svg",
          std::make_unique<Explain>()};
}

}  // namespace nnd::nnctl
