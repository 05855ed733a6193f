#include <algorithm>
#include <optional>
#include <ranges>

#include "core/base/errors.h"
#include "tools/conform/suite.h"
#include "tools/nnctl/command.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;
constexpr uint64_t kShrinkNs = 10 * kSecondNs;

class Conform final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Text("--device", "NAME", device_, "The device to check");
    arguments.Require("--device");
    arguments.Integer("--seed", 0, INT32_MAX, seed_, "Chooses the random graphs");
    arguments.Integer("--graphs", 0, INT32_MAX, graphs_, "How many graphs of several operations");
    arguments.Integer("--seconds", 1, INT32_MAX, seconds_, "Start no graph after this long");
    arguments.Integer("--case", 0, INT32_MAX, only_case_, "Run only the case of this number");
  }

  Status Run(Format format) override {
    const Deadline end = Deadline::After(seconds_ * kSecondNs);
    NND_ASSIGN(const conform::Suite suite, conform::Suite::Create(device_, seed_));
    const size_t first = std::max<int64_t>(only_case_, 0);
    planned_ = only_case_ >= 0 ? 1 : suite.fixed_cases() + graphs_;
    PrintNote(fmt::format("{} supports {} pairs of operation and type; running {} cases", device_,
                          suite.forms().size(), planned_));
    Progress progress;
    for (size_t number = first; number < first + planned_ && !failure_; ++number) {
      if (end.passed() && number != first && !suite.IsPromise(number)) {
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
    }
    if (format == Format::kJson) {
      ToJson(suite).Print();
    } else {
      PrintText();
    }
    if (!failure_) return {};
    return OpFailed("{} does not conform: case {}, {}: {}", device_, last_case_,
                    suite.Title(last_case_), failure_->problem);
  }

 private:
  std::string RepeatCommand() const {
    return fmt::format("nnctl conform --device {} --seed {} --case {}", device_, seed_, last_case_);
  }

  Json ToJson(const conform::Suite& suite) const {
    const Json failure = !failure_ ? Json()
                                   : Json::Object({{"case", last_case_},
                                                   {"title", suite.Title(last_case_)},
                                                   {"problem", failure_->problem},
                                                   {"graph", failure_->graph},
                                                   {"command", RepeatCommand()}});
    return Json::Object({{"device", device_},
                         {"seed", seed_},
                         {"planned", planned_},
                         {"passed", passed_},
                         {"failure", failure}});
  }

  void PrintText() const {
    if (!failure_) {
      PrintLine(fmt::format("{} conforms: {} of {} cases passed{}", device_, passed_, planned_,
                            passed_ < planned_ ? ", and --seconds left no time for the rest" : ""));
      return;
    }
    if (!failure_->graph.empty()) PrintLine("The smallest graph that was found to fail:");
    for (const auto line : std::views::split(failure_->graph, '\n')) {
      PrintLine(std::string_view(line.begin(), line.end()));
    }
    PrintLine("To repeat it: " + RepeatCommand());
  }

  std::string device_;
  int64_t seed_ = 1;
  int64_t graphs_ = 300;
  int64_t seconds_ = 25;
  int64_t only_case_ = -1;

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
