#include "tools/conform/suite.h"

#include <algorithm>

#include "core/base/errors.h"
#include "nnd/op_type.h"
#include "tools/conform/extension_checks.h"
#include "tools/conform/graph_checks.h"
#include "tools/conform/precision.h"
#include "tools/conform/promises.h"

namespace nnd::conform {
namespace {

/// Finding the forms does not depend on the user's seed, so this one surely makes each of them.
constexpr uint64_t kProbeSeed = 0;
constexpr size_t kMostOperations = 8;
/// So that even a slow device is given some operations to fuse.
constexpr size_t kRequiredGraphs = 2 * kMostOperations;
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

Suite::Suite(DeviceInfo device, uint64_t seed, std::vector<Example> examples)
    : device_(std::move(device)), seed_(seed), examples_(std::move(examples)) {
  options_.float32_bits = Float32BitsOf(device_);
  options_.max_level = std::min(device_.feature_level, FeatureLevel::k8);
  options_.accepts = [name = device_.name](const Graph& graph) { return SupportsAll(name, graph); };
}

Result<Suite> Suite::Create(const std::string& device, uint64_t seed,
                            std::vector<Example> examples) {
  NND_ASSIGN(DeviceInfo info, FindDevice(device));
  NND_TRY(WaitForDevice(device));
  Suite suite(std::move(info), seed, std::move(examples));
  suite.FindForms();
  suite.ListCases();
  if (suite.cases_.empty()) {
    return Unsupported("{} supports none of the operations that were offered, or failed to answer",
                       device);
  }
  return suite;
}

void Suite::FindForms() {
  const auto lacks = [&](const OpForm& form) { return !RandomGraph(kProbeSeed, OptionsFor(form)); };
  std::vector<OpForm> joinable = AllOpForms();
  std::vector<OpForm> solo = SoloOpForms();
  std::erase_if(joinable, lacks);
  std::erase_if(solo, lacks);
  options_.forms = forms_ = joinable;
  forms_.insert(forms_.end(), solo.begin(), solo.end());
  // A device that compiles slowly may not get through them all.
  std::ranges::stable_partition(forms_, IsLayer, &OpForm::op);
}

void Suite::ListCases() {
  const size_t promises = AllPromises().size();
  for (size_t form = 0; form < forms_.size(); ++form) {
    cases_.insert(cases_.end(), {{Kind::kForm, form}, {Kind::kSizes, form}});
  }
  for (size_t i = 0; !forms_.empty() && i < promises; ++i) cases_.push_back({Kind::kPromise, 0, i});
  for (size_t i = 0; i < device_.extensions.size(); ++i) cases_.push_back({Kind::kExtension, i});
  for (size_t example = 0; example < examples_.size(); ++example) {
    cases_.push_back({Kind::kExample, example});
    for (size_t i = 0; i < promises; ++i) cases_.push_back({Kind::kExamplePromise, example, i});
  }
}

bool Suite::IsRequired(size_t number) const {
  const Kind kind = At(number).kind;
  if (kind == Kind::kGraph) return number - cases_.size() < kRequiredGraphs;
  return kind != Kind::kForm && kind != Kind::kSizes;
}

std::string Suite::Title(size_t number) const {
  const auto [kind, index, promise] = At(number);
  switch (kind) {
    case Kind::kForm:
    case Kind::kSizes:
      return fmt::format("{} on {}{}", Name(forms_[index].op), Name(forms_[index].type),
                         kind == Kind::kSizes ? " at large sizes" : "");
    case Kind::kPromise: return std::string(AllPromises()[promise].name);
    case Kind::kExtension: return "made-up operations of " + device_.extensions[index].name;
    case Kind::kExample: return examples_[index].name;
    case Kind::kExamplePromise:
      return fmt::format("{} with {}", AllPromises()[promise].name, examples_[index].name);
    default: return "a random graph";
  }
}

RandomGraphOptions Suite::OptionsFor(const OpForm& form) const {
  RandomGraphOptions options = options_;
  options.forms = {form};
  return options;
}

RandomGraphOptions Suite::OptionsFor(size_t number) const {
  const Case each = At(number);
  if (each.kind == Kind::kForm || each.kind == Kind::kSizes) return OptionsFor(forms_[each.index]);
  RandomGraphOptions options = options_;
  options.operations = each.kind == Kind::kPromise ? 3 : 1 + number % kMostOperations;
  if (each.kind == Kind::kPromise || number % 3 == 0) options.max_dim = kLargeDim;
  return options;
}

uint64_t Suite::SeedOf(size_t number) const {
  const Case each = At(number);
  if (each.kind != Kind::kForm && each.kind != Kind::kSizes) return seed_ << 32 | number;
  // A form keeps its values when a driver adds or withholds others.
  const OpForm& form = forms_[each.index];
  return seed_ << 32 | (static_cast<uint64_t>(form.op) + 1) << 16 |
         static_cast<uint64_t>(form.type) << 1 | (each.kind == Kind::kSizes ? 1 : 0);
}

std::optional<Failure> Suite::Run(size_t number, uint64_t shrink_ns) const {
  const Case each = At(number);
  const uint64_t seed = SeedOf(number);
  switch (each.kind) {
    case Kind::kSizes: return CheckSizes(device_, seed, OptionsFor(number), shrink_ns);
    case Kind::kExtension:
      return CheckMadeUpOperations(device_, device_.extensions[each.index], seed);
    case Kind::kExample:
    case Kind::kExamplePromise: return RunExample(each);
    default: return RunGraph(number, shrink_ns);
  }
}

std::optional<Failure> Suite::RunGraph(size_t number, uint64_t shrink_ns) const {
  if (forms_.empty()) return Failure{"it supports no operation to make a graph of"};
  const Case each = At(number);
  RandomGraphOptions options = OptionsFor(number);
  std::optional<GraphCase> graph_case = RandomGraph(SeedOf(number), options);
  if (!graph_case) {
    options = OptionsFor(forms_[each.kind == Kind::kForm ? each.index : number % forms_.size()]);
    graph_case = RandomGraph(kProbeSeed, options);
  }
  if (!graph_case) return Failure{"it no longer supports what it did"};
  std::optional<Failure> failure = CheckGraph(device_, *graph_case, options, shrink_ns);
  if (each.kind != Kind::kPromise) return failure;
  if (failure) {
    if (failure->title.empty()) failure->title = "a random graph";
    return failure;
  }
  const Result<Subject> subject =
      Subject::Create(*graph_case, kInputSets, ToleranceFor(device_, graph_case->graph));
  const Status status =
      subject.ok() ? AllPromises()[each.promise].check(device_, *subject) : subject.status();
  if (status.ok()) return std::nullopt;
  return Failure{std::string(status.message()), ToString(*graph_case)};
}

std::optional<Failure> Suite::RunExample(const Case& each) const {
  const auto check =
      each.kind == Kind::kExample ? RunInEveryMode : AllPromises()[each.promise].check;
  const Result<Subject> subject =
      Subject::CreateOn(device_.name, examples_[each.index].model, kInputSets);
  const Status status = subject.ok() ? check(device_, *subject) : subject.status();
  if (status.ok()) return std::nullopt;
  return Failure{std::string(status.message())};
}

}  // namespace nnd::conform
