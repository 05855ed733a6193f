#include "tools/serve/hosted_model.h"

#include <algorithm>

namespace nnd::serve {
namespace {

Priority PriorityOf(uint64_t level) {
  return level == 1 ? Priority::kHigh : level > 2 ? Priority::kLow : Priority::kMedium;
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

HostedModel::HostedModel(std::shared_ptr<const LoadedModel> loaded, const char* platform)
    : loaded_(std::move(loaded)), platform_(platform) {
  for (const Priority priority : {Priority::kLow, Priority::kMedium, Priority::kHigh}) {
    variants_[priority].model =
        priority == loaded_->compilation().options().priority ? loaded_ : nullptr;
  }
}

Result<std::shared_ptr<HostedModel>> HostedModel::Load(const std::string& path,
                                                       const char* platform,
                                                       const CompileOptions& options) {
  NND_ASSIGN(auto loaded, LoadedModel::Load(path, options, {.access = FileAccess::kCopy}));
  return std::shared_ptr<HostedModel>(new HostedModel(std::move(loaded), platform));
}

Result<std::unique_ptr<Runner>> HostedModel::TakeRunner(Priority priority) {
  Variant& variant = variants_.at(priority);
  const std::scoped_lock lock(variant.mutex);
  if (!variant.model) {
    CompileOptions options = loaded_->compilation().options();
    options.priority = priority;
    NND_ASSIGN(variant.model, loaded_->Recompile(options));
  }
  if (auto runner = variant.idle.Take()) return *std::move(runner);
  return std::make_unique<Runner>(variant.model);
}

/// A runner holds the inputs of an earlier request, so every one must be set again.
Status HostedModel::SetInputs(Runner& runner, const InferRequest& request) const {
  std::vector<const InferInput*> given(ports().inputs.size());
  for (const InferInput& input : request.inputs) {
    NND_ASSIGN(const size_t index, ports().InputIndex(input.name));
    if (given[index] != nullptr) return BadData("input '{}' is given twice", input.name);
    NND_TRY(CheckInput(input, ports().inputs[index]));
    given[index] = &input;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr) return BadData("input '{}' is missing", ports().inputs[i].name);
    NND_TRY(runner.SetInput(i, given[i]->array.view()));
  }
  return {};
}

Status HostedModel::Run(Runner& runner, const InferRequest& request, const OutputSink& sink) const {
  std::vector<size_t> wanted;
  for (const std::string& name : request.outputs) {
    NND_ASSIGN(const size_t index, ports().OutputIndex(name));
    if (std::ranges::count(wanted, index) != 0) return BadData("output '{}' is named twice", name);
    wanted.push_back(index);
  }
  NND_TRY(SetInputs(runner, request));
  runner.ResetState();
  runner.execution().options().timeout_ns = std::min(request.timeout_us, UINT64_MAX / 1000) * 1000;
  Status status = runner.Run();
  // The daemon may have been restarted, and then the next run compiles again.
  if (status.code() == Code::kDeadObject) status = runner.Run();
  NND_TRY(status);
  for (size_t i = 0; i < wanted.size(); ++i) sink(request.outputs[i], runner.output(wanted[i]));
  for (size_t i = 0; wanted.empty() && i < ports().outputs.size(); ++i) {
    sink(ports().outputs[i].name, runner.output(i));
  }
  return {};
}

Status HostedModel::Infer(const InferRequest& request, const OutputSink& sink) {
  const Priority priority = PriorityOf(request.priority);
  NND_ASSIGN(std::unique_ptr<Runner> runner, TakeRunner(priority));
  Status status = Run(*runner, request, sink);
  Variant& variant = variants_.at(priority);
  const std::scoped_lock lock(variant.mutex);
  variant.idle.Put(std::move(runner));
  return status;
}

}  // namespace nnd::serve
