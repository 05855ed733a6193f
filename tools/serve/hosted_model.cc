#include "tools/serve/hosted_model.h"

#include <algorithm>
#include <thread>

#include "core/base/wait_limit.h"

namespace nnd::serve {
namespace {

constexpr std::chrono::milliseconds kCompileWatchInterval(25);
constexpr uint64_t kUnneededAfterNs = 1'000'000'000;
/// One runner up to this size stays, since a new one may run twice to learn its outputs' sizes.
constexpr uint64_t kMaxKeptRunnerBytes = 16 << 20;

Status RunInTime(Runner& runner, const InferRequest& request) {
  NND_TRY(request.Checkpoint());
  const Deadline deadline = request.deadline;
  const uint64_t timeout_ns = deadline.never() ? 0 : std::max<uint64_t>(deadline.remaining_ns(), 1);
  const WaitLimit limit({}, [&] { return request.Checkpoint(); });
  return runner.Run({.timeout_ns = timeout_ns});
}

Status CheckInput(const InferInput& input, const Port& port) {
  const Array& array = input.array;
  if (array.type != port.type) {
    return BadData("input '{}' has the datatype {}, expected {}", input.name,
                   DatatypeName(array.type), DatatypeName(port.type));
  }
  if (!array.shape.CompatibleWith(port.shape)) {
    return BadData("input '{}' has the shape {}, expected {}", input.name, ToString(array.shape),
                   ToString(port.shape));
  }
  const size_t element_bytes = ElementBytes(array.type);
  const uint64_t expected = element_bytes * static_cast<uint64_t>(array.shape.elements());
  if (array.bytes.size() == expected) return {};
  return BadData("input '{}' has {} bytes ({} elements), expected {} for the shape {}", input.name,
                 array.bytes.size(), array.bytes.size() / element_bytes, expected,
                 ToString(array.shape));
}

}  // namespace

HostedModel::HostedModel(LoadedModel loaded, const char* platform)
    : loaded_(std::move(loaded)), platform_(platform) {
  for (const Priority priority : {Priority::kLow, Priority::kMedium, Priority::kHigh}) {
    variants_.try_emplace(priority);
  }
  std::promise<Compiled> compiled;
  compiled.set_value(loaded_);
  variants_.at(loaded_.compilation().options().priority).compiled = compiled.get_future();
}

Result<std::shared_ptr<HostedModel>> HostedModel::Load(const std::string& path,
                                                       const char* platform,
                                                       const CompileOptions& options) {
  NND_ASSIGN(auto loaded, LoadedModel::Load(path, {.compile = options, .file_may_change = true}));
  return std::shared_ptr<HostedModel>(new HostedModel(std::move(loaded), platform));
}

/// On a thread of its own, so that it outlasts a request that cannot wait for it.
std::shared_future<HostedModel::Compiled> HostedModel::CompileFor(Priority priority) const {
  std::promise<Compiled> promise;
  std::shared_future<Compiled> compiled = promise.get_future();
  std::thread([loaded = loaded_, priority, promise = std::move(promise)]() mutable {
    CompileOptions options = loaded.compilation().options();
    options.priority = priority;
    promise.set_value(loaded.Recompile(options));
  }).detach();
  return compiled;
}

Result<HostedModel::SizedRunner> HostedModel::TakeRunner(const InferRequest& request) {
  const Priority priority = PriorityOf(request.priority);
  Variant& variant = variants_.at(priority);
  std::shared_future<Compiled> compiled;
  const auto ends_in = [&](std::chrono::milliseconds time) {
    return compiled.wait_for(time) == std::future_status::ready;
  };
  {
    const std::scoped_lock lock(variant.mutex);
    if (auto idle = variant.idle.Take()) return *std::move(idle);
    compiled = variant.compiled;
    if (!compiled.valid() || (ends_in({}) && !compiled.get().ok())) {
      compiled = variant.compiled = CompileFor(priority);
    }
  }
  while (!ends_in(kCompileWatchInterval)) NND_TRY(request.Checkpoint());
  NND_TRY(compiled.get().status());
  return SizedRunner{std::make_unique<Runner>(*compiled.get())};
}

/// A runner holds the inputs of an earlier request, so every one must be set again.
Status HostedModel::SetInputs(Runner& runner, const InferRequest& request) const {
  std::vector<const InferInput*> given(inputs().size());
  for (const InferInput& input : request.inputs) {
    NND_ASSIGN(const size_t index, loaded_.InputIndex(input.name));
    if (given[index] != nullptr) return BadData("input '{}' is given twice", input.name);
    NND_TRY(CheckInput(input, inputs()[index]));
    given[index] = &input;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr) return BadData("input '{}' is missing", inputs()[i].name);
    NND_TRY(runner.SetInput(i, given[i]->array.view()));
  }
  return {};
}

Status HostedModel::Run(SizedRunner& sized, const InferRequest& request,
                        const OutputSink& sink) const {
  Runner& runner = *sized.runner;
  std::vector<size_t> wanted;
  for (const std::string& name : request.outputs) {
    NND_ASSIGN(const size_t index, loaded_.OutputIndex(name));
    if (std::ranges::count(wanted, index) != 0) return BadData("output '{}' is named twice", name);
    wanted.push_back(index);
  }
  uint64_t used_bytes = 0;
  for (const InferInput& input : request.inputs) used_bytes += input.array.bytes.size();
  sized.Note(used_bytes);
  NND_TRY(SetInputs(runner, request));
  NND_TRY(runner.ResetState());
  Status status = RunInTime(runner, request);
  // The daemon may have been restarted, and then the next run compiles again.
  if (status.code() == Code::kDeadObject) status = RunInTime(runner, request);
  NND_TRY(status);
  for (size_t i = 0; i < outputs().size(); ++i) used_bytes += runner.outputs()[i].bytes.size();
  sized.Note(used_bytes);
  for (size_t i = 0; i < wanted.size(); ++i) sink(request.outputs[i], runner.outputs()[wanted[i]]);
  for (size_t i = 0; wanted.empty() && i < outputs().size(); ++i) {
    sink(outputs()[i].name, runner.outputs()[i]);
  }
  return {};
}

Status HostedModel::Infer(const InferRequest& request, const OutputSink& sink) {
  NND_ASSIGN(SizedRunner sized, TakeRunner(request));
  Status status = Run(sized, request, sink);
  Variant& variant = variants_.at(PriorityOf(request.priority));
  const std::scoped_lock lock(variant.mutex);
  variant.idle.Put(std::move(sized));
  return status;
}

void HostedModel::SizedRunner::Note(uint64_t used_bytes) {
  peak_bytes = std::max(peak_bytes, used_bytes);
  if (used_bytes >= peak_bytes / 4) needed_ns = NowNs();
}

void HostedModel::FreeIdleMemory() {
  for (auto& [priority, variant] : variants_) {
    std::vector<SizedRunner> runners;  // Those that stay here are freed once the lock is.
    const std::scoped_lock lock(variant.mutex);
    runners = variant.idle.TakeAll();
    for (SizedRunner& sized : runners) {
      const bool kept = &sized == &runners.back() && sized.peak_bytes <= kMaxKeptRunnerBytes;
      if (kept || NowNs() - sized.needed_ns < kUnneededAfterNs) variant.idle.Put(std::move(sized));
    }
  }
}

}  // namespace nnd::serve
