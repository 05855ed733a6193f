#include "client_lib/onnxruntime/kernel.h"

#include <algorithm>
#include <numeric>

#include "client_lib/importers/onnx/lowering.h"
#include "client_lib/onnxruntime/host_graph.h"
#include "client_lib/runner/imported_model.h"
#include "core/base/errors.h"
#include "core/ipc/caller/fork.h"

namespace nnd::provider {
namespace {

template <typename Count, typename Get>
Result<std::vector<std::string_view>> NamesOf(const OrtNode* node, Count count, Get get) {
  NND_ASSIGN(const auto values, ListOf<OrtValueInfo>(node, count, get));
  std::vector<std::string_view> names;
  for (const OrtValueInfo* value : values) {
    NND_ASSIGN(names.emplace_back(), NameOf(value));
  }
  return names;
}

Result<size_t> SourceOf(const std::vector<std::string>& inputs, std::string_view name) {
  const auto found = std::ranges::find(inputs, name);
  if (found == inputs.end()) return OpFailed("ONNX Runtime does not pass the value '{}'", name);
  return static_cast<size_t>(found - inputs.begin());
}

/// Copies the constants, which view the host's memory.
void Detach(Graph& graph) {
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operand& operand : subgraph.operands) {
      if (operand.lifetime == Lifetime::kConstant)
        operand.value = Bytes::Copy(operand.value.view());
    }
  }
}

Result<HostTensor> InputOf(OrtKernelContext* context, size_t index) {
  const OrtValue* value = nullptr;
  NND_ORT(KernelContext_GetInput(context, index, &value));
  return Inspect(value);
}

Status RunWith(Runner& runner, std::span<const size_t> sources, OrtKernelContext* context) {
  std::vector<ArrayView> inputs(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    NND_ASSIGN(const HostTensor input, InputOf(context, sources[i]));
    NND_ASSIGN(const Shape shape, Shape::Checked(input.dims));
    // The host has checked the type.
    const ElementType type = runner.model().inputs()[i].type;
    inputs[i] = {
        type, shape, {input.data, ElementBytes(type) * static_cast<size_t>(shape.elements())}};
  }
  NND_TRY(runner.SetInputs(inputs));
  Status status = runner.Run();
  // The daemon may have been restarted, and a partition has no state to lose.
  if (status.code() == Code::kDeadObject) status = runner.Run();
  NND_TRY(std::move(status));
  const std::span<const ArrayView> outputs = runner.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ArrayView& output = outputs[i];
    OrtValue* value = nullptr;
    void* data = nullptr;
    NND_ORT(KernelContext_GetOutput(context, i, output.shape.begin(), output.shape.rank(), &value));
    if (value == nullptr) continue;
    NND_ORT(GetTensorMutableData(value, &data));
    std::copy(output.bytes.begin(), output.bytes.end(), static_cast<std::byte*>(data));
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Kernel>> Kernel::Compile(const OrtGraph* graph, const OrtNode* fused,
                                                const CompileOptions& options) {
  NND_ASSIGN(const auto inputs, NamesOf(fused, ort->Node_GetNumInputs, ort->Node_GetInputs));
  NND_ASSIGN(const auto outputs, NamesOf(fused, ort->Node_GetNumOutputs, ort->Node_GetOutputs));
  NND_ASSIGN(const auto host, HostGraph::Read(graph));
  std::vector<size_t> all(host->nodes().size());
  std::iota(all.begin(), all.end(), 0);
  NND_ASSIGN(ImportedModel imported, onnx::LowerModel(host->Extract(all, outputs)));
  std::unique_ptr<Kernel> kernel(new Kernel);
  kernel->input_names_.assign(inputs.begin(), inputs.end());
  NND_ASSIGN(kernel->usual_, kernel->CompileVariant(std::move(imported), options));
  if (host->defaults().empty()) return kernel;

  for (const std::string_view name : host->defaults()) {
    NND_ASSIGN(const size_t source, SourceOf(kernel->input_names_, name));
    kernel->defaults_.emplace_back(source, host->constant(name));
  }
  host->ForgetDefaults();
  kernel->general_source_ = onnx::LowerModel(host->Extract(all, outputs));
  if (kernel->general_source_.ok()) Detach(kernel->general_source_->graph);
  return kernel;
}

Kernel::Kernel() : OrtNodeComputeInfo{kApiVersion} {
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Callback([&] { return static_cast<Kernel*>(self)->Run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

Result<std::unique_ptr<Kernel::Variant>> Kernel::CompileVariant(
    ImportedModel imported, const CompileOptions& options) const {
  NND_ASSIGN(LoadedModel model, CompileImported(std::move(imported), options));
  std::vector<size_t> sources;
  for (const Port& port : model.inputs()) {
    NND_ASSIGN(sources.emplace_back(), SourceOf(input_names_, port.name));
  }
  return std::make_unique<Variant>(Variant{std::move(model), std::move(sources)});
}

Result<Kernel::Variant*> Kernel::ChooseVariant(OrtKernelContext* context) {
  bool replaced = false;
  for (const DefaultInput& input : defaults_) {
    NND_ASSIGN(const HostTensor given, InputOf(context, input.source()));
    replaced = replaced || !input.Matches(given);
  }
  if (!replaced) return usual_.get();
  if (const std::scoped_lock lock(ipc::ProcessMutex()); general_) return general_.get();
  constexpr std::string_view kContext = "with an initializer replaced";
  NND_TRY(general_source_.status().Within(kContext));
  auto variant = CompileVariant(*general_source_, usual_->model.compilation().options());
  NND_TRY(variant.status().Within(kContext));
  const std::scoped_lock lock(ipc::ProcessMutex());
  if (!general_) general_ = *std::move(variant);
  return general_.get();
}

Status Kernel::Run(OrtKernelContext* context) {
  NND_ASSIGN(Variant* const variant, ChooseVariant(context));
  std::unique_lock lock(ipc::ProcessMutex());
  std::unique_ptr<Runner> runner = variant->idle.Take().value_or(nullptr);
  lock.unlock();
  if (!runner) runner = std::make_unique<Runner>(variant->model);
  Status status = RunWith(*runner, variant->sources, context);
  lock.lock();
  variant->idle.Put(std::move(runner));
  lock.unlock();
  return status;
}

}  // namespace nnd::provider
