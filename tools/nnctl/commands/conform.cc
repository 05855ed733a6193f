#include <algorithm>
#include <optional>
#include <ranges>

#include "core/base/errors.h"
#include "nnd/loaded_model.h"
#include "tools/conform/suite.h"
#include "tools/nnctl/command.h"
#include "tools/nnctl/files/input.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;
constexpr uint64_t kShrinkNs = 10 * kSecondNs;

Result<conform::Example> LoadExample(const std::string& path, const std::string& device) {
  NND_ASSIGN(const LoadedModel model, LoadedModel::Load(path, {.compile = {.devices = {device}}}));
  GraphCase whole{model.compilation().model().graph()};
  for (const Port& port : model.inputs()) {
    NND_ASSIGN(const Array input, MakeUpInput(port));
    whole.inputs.push_back({input.shape, input.bytes});
  }
  for (const Bytes& state : model.initial_state()) {
    whole.inputs.push_back({whole.graph.main().input(whole.inputs.size()).shape, state});
  }
  return conform::Example{path, std::move(whole)};
}

class Conform final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Text("--device", "NAME", device_, "The device to check");
    arguments.Require("--device");
    arguments.List("--model", "FILE", models_,
                   "Also check with this model, such as one for an extension");
    arguments.Integer("--seed", 0, INT32_MAX, seed_, "Chooses the random graphs");
    arguments.Integer("--graphs", 0, INT32_MAX, graphs_, "How many graphs of several operations");
    arguments.Integer("--seconds", 1, INT32_MAX, seconds_, "Start no graph after this long");
    arguments.Integer("--case", 0, INT32_MAX, only_case_, "Run only the case of this number");
  }

  Status Run(Format format) override {
    std::vector<conform::Example> examples;
    for (const std::string& path : models_) {
      NND_ASSIGN(conform::Example example, LoadExample(path, device_));
      examples.push_back(std::move(example));
    }
    NND_ASSIGN(const conform::Suite suite,
               conform::Suite::Create(device_, seed_, std::move(examples)));
    checks_promises_ = !suite.forms().empty() || !models_.empty();
    const size_t first = std::max<int64_t>(only_case_, 0);
    planned_ = only_case_ >= 0 ? 1 : suite.fixed_cases() + (suite.forms().empty() ? 0 : graphs_);
    PrintNote(fmt::format("{} supports {} pairs of operation and type; running {} cases", device_,
                          suite.forms().size(), planned_));
    // Not before: a device that compiles to answer may spend all the time on saying what it
    // supports.
    const Deadline end = Deadline::After(seconds_ * kSecondNs);
    Progress progress;
    for (size_t number = first; number < first + planned_ && !failure_; ++number) {
      if (end.passed() && number != first && !suite.IsRequired(number)) {
        if (number >= suite.fixed_cases()) break;
        continue;
      }
      if (progress.Due()) {
        PrintNote(
            fmt::format("{} of {} passed; next is {}", passed_, planned_, suite.Title(number)));
      }
      failure_ = suite.Run(number, kShrinkNs);
      last_case_ = number;
      if (!failure_) ++passed_;
      if (failure_ && failure_->title.empty()) failure_->title = suite.Title(number);
    }
    if (format == Format::kJson) {
      ToJson().Print();
    } else {
      PrintText();
    }
    if (!failure_) return {};
    return OpFailed("{} does not conform: case {}, {}: {}", device_, last_case_, failure_->title,
                    failure_->problem);
  }

 private:
  std::string RepeatCommand() const {
    std::string command =
        fmt::format("nnctl conform --device {} --seed {} --case {}", device_, seed_, last_case_);
    for (const std::string& path : models_) command += " --model " + path;
    return command;
  }

  Json ToJson() const {
    const Json failure = !failure_ ? Json()
                                   : Json::Object({{"case", last_case_},
                                                   {"title", failure_->title},
                                                   {"problem", failure_->problem},
                                                   {"graph", failure_->graph},
                                                   {"command", RepeatCommand()}});
    return Json::Object({{"device", device_},
                         {"seed", seed_},
                         {"planned", planned_},
                         {"passed", passed_},
                         {"checks_promises", checks_promises_},
                         {"failure", failure}});
  }

  void PrintText() const {
    if (!failure_) {
      PrintLine(fmt::format("{} conforms: {} of {} cases passed{}", device_, passed_, planned_,
                            passed_ < planned_ ? ", and --seconds left no time for the rest" : ""));
      if (!checks_promises_) {
        PrintLine(
            "It offers only extensions, so the protocol's promises need a --model that uses one");
      }
      return;
    }
    if (!failure_->graph.empty()) PrintLine("The smallest graph that was found to fail:");
    for (const auto line : std::views::split(failure_->graph, '\n')) {
      PrintLine(std::string_view(line.begin(), line.end()));
    }
    PrintLine("To repeat it: " + RepeatCommand());
  }

  std::string device_;
  std::vector<std::string> models_;
  int64_t seed_ = 1;
  int64_t graphs_ = 300;
  int64_t seconds_ = 25;
  int64_t only_case_ = -1;

  bool checks_promises_ = false;
  size_t planned_ = 0;
  size_t passed_ = 0;
  size_t last_case_ = 0;
  std::optional<conform::Failure> failure_;
};

}  // namespace

CommandSpec ConformCommand() {
  return {"conform", "Check a driver against the reference and the protocol",
          "Runs random graphs of what the device supports, in every execution mode, and stops at\n"
          "the first failure. Exits with 0 only if the device conforms.\n\n"
          "Example: nnctl conform --device npu",
          std::make_unique<Conform>()};
}

}  // namespace nnd::nnctl
