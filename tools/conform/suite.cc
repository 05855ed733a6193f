#include "tools/conform/suite.h"

#include <algorithm>

#include "core/base/errors.h"
#include "nnd/op_type.h"
#include "tools/conform/promises.h"
#include "tools/random_graph/shrink.h"

namespace nnd::conform {
namespace {

/// Finding the forms does not depend on the user's seed, so this one surely makes each of them.
constexpr uint64_t kProbeSeed = 0;
constexpr size_t kMostOperations = 8;
constexpr size_t kInputSets = 3;
constexpr int64_t kLargeDim = 20;

bool SupportsAll(const std::string& device, const Graph& graph) {
  const Result<Model> model = Model::Create(graph);
  if (!model.ok()) return false;
  const auto answers = model->GetSupportedOperations({&device, 1});
  return answers.ok() && std::ranges::all_of(*answers, &Support::supported);
}

Result<DeviceInfo> FindDevice(const std::string& name) {
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  std::string names;
  for (const DeviceStatus& device : devices) {
    if (device.info.name == name && device.state == "gone") {
      return Fail(Code::kUnavailableDevice, "the driver of {} is gone", name);
    }
    if (device.info.name == name) return device.info;
    names += (names.empty() ? "" : ", ") + device.info.name;
  }
  return BadData("there is no device named '{}'; there are {}", name, names);
}

}  // namespace

Suite::Suite(DeviceInfo device, uint64_t seed) : device_(std::move(device)), seed_(seed) {
  options_.max_level = std::min(device_.feature_level, FeatureLevel::k8);
  options_.accepts = [name = device_.name](const Graph& graph) { return SupportsAll(name, graph); };
}

Result<Suite> Suite::Create(const std::string& device, uint64_t seed) {
  NND_ASSIGN(DeviceInfo info, FindDevice(device));
  NND_TRY(WaitForDevice(device));
  Suite suite(std::move(info), seed);
  RandomGraphOptions probe = suite.options_;
  std::erase_if(suite.options_.forms, [&](const OpForm& form) {
    probe.forms = {form};
    return !RandomGraph(kProbeSeed, probe);
  });
  if (suite.forms().empty()) {
    return Unsupported("{} supports none of the operations that were offered, or failed to answer",
                       device);
  }
  return suite;
}

size_t Suite::fixed_cases() const { return forms().size() + AllPromises().size(); }

std::string Suite::Title(size_t number) const {
  if (number >= fixed_cases()) return "a random graph";
  if (number >= forms().size()) return std::string(AllPromises()[number - forms().size()].name);
  return fmt::format("{} on {}", Name(forms()[number].op), Name(forms()[number].type));
}

Status Suite::RunInEveryMode(const GraphCase& graph_case) const {
  NND_ASSIGN(const Subject subject, Subject::Create(graph_case, kInputSets));
  const auto compilation = Compile(graph_case.graph, {.devices = {device_.name}});
  if (!compilation.ok()) return compilation.status().Within("compiling what it supports");
  size_t turn = 0;
  for (const Mode& mode : AllModes()) {
    const Status status = subject.Check(turn, mode.run(*compilation, subject.inputs(turn)));
    if (!status.ok()) return status.Within(fmt::format("{} execution", mode.name));
    ++turn;
  }
  return {};
}

RandomGraphOptions Suite::OptionsFor(size_t number) const {
  RandomGraphOptions options = options_;
  if (number < forms().size()) {
    options.forms = {forms()[number]};
  } else {
    options.operations = IsPromise(number) ? 3 : 1 + number % kMostOperations;
    if (IsPromise(number) || number % 3 == 0) options.max_dim = kLargeDim;
  }
  return options;
}

std::optional<Failure> Suite::Run(size_t number, uint64_t shrink_ns) const {
  RandomGraphOptions options = OptionsFor(number);
  std::optional<GraphCase> graph_case = RandomGraph(seed_ << 32 | number, options);
  if (!graph_case) {
    options = OptionsFor(number % forms().size());
    graph_case = RandomGraph(kProbeSeed, options);
  }
  if (!graph_case) return Failure{"it no longer supports what it did"};
  if (auto failure = CheckGraph(*graph_case, options, shrink_ns)) return failure;
  if (!IsPromise(number)) return std::nullopt;
  const Result<Subject> subject = Subject::Create(*graph_case, kInputSets);
  const Status status = subject.ok()
                            ? AllPromises()[number - forms().size()].check(device_, *subject)
                            : subject.status();
  if (status.ok()) return std::nullopt;
  return Failure{std::string(status.message()), ToString(*graph_case)};
}

std::optional<Failure> Suite::CheckGraph(const GraphCase& graph_case,
                                         const RandomGraphOptions& options,
                                         uint64_t shrink_ns) const {
  Status problem = RunInEveryMode(graph_case);
  if (problem.ok()) return std::nullopt;
  // Once the driver has crashed or hung, everything fails, whatever its size.
  const auto is_lost = [](Code code) {
    return code == Code::kDeadObject || code == Code::kUnavailableDevice;
  };
  if (is_lost(problem.code())) return Failure{std::string(problem.message()), ToString(graph_case)};
  const Deadline shrink_until = Deadline::After(shrink_ns);
  const GraphCase smallest =
      Shrink(graph_case, options, EvaluateOnReference, [&](const GraphCase& candidate) {
        if (shrink_until.passed() || !options.accepts(candidate.graph)) return false;
        Status status = RunInEveryMode(candidate);
        if (status.code() != problem.code()) return false;
        problem = std::move(status);
        return true;
      });
  return Failure{std::string(problem.message()), ToString(smallest)};
}

}  // namespace nnd::conform
