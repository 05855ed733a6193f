#include "session.h"

#include <span>

namespace nnd::ort {
namespace {

/// `setting` is turned on, unless it is null. The result borrows the model's external data.
Result<Owned<OrtSessionOptions>> OptionsFor(const Provider& provider, const OnnxModel& model,
                                            uint32_t threads, const char* setting) {
  const Runtime& runtime = provider.runtime();
  NND_ASSIGN(Owned<OrtSessionOptions> options, provider.MakeSessionOptions(threads));
  if (setting != nullptr) {
    NND_TRY(runtime.Check(runtime.api().AddSessionConfigEntry(options.get(), setting, "1")));
  }
  for (const OnnxExternalData& data : model.external_data) {
    const char* const name = data.location.c_str();
    char* const bytes = const_cast<char*>(data.contents.as<char>().data());
    const size_t size = data.contents.size();
    NND_TRY(runtime.Check(runtime.api().AddExternalInitializersFromFilesInMemory(
        options.get(), &name, &bytes, &size, 1)));
  }
  return options;
}

OrtStatus* AppendToText(void* text, const void* bytes, size_t size) {
  static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), size);
  return nullptr;
}

}  // namespace

Result<std::unique_ptr<Session>> Session::Create(std::shared_ptr<const Provider> provider,
                                                 const OnnxModel& model, uint32_t threads) {
  const char* const setting = provider->is_cpu() ? nullptr : "session.disable_cpu_ep_fallback";
  std::unique_ptr<Session> session(new Session(std::move(provider)));
  NND_TRY(session->Open(model, threads, setting));
  return session;
}

Result<std::vector<std::string>> Session::FindRefusedNodes(std::shared_ptr<const Provider> provider,
                                                           const OnnxModel& model) {
  Session session(provider);
  NND_TRY(session.Open(model, 1, "session.record_ep_graph_assignment_info"));
  std::vector<std::string> names;
  if (provider->is_cpu()) return names;
  const Runtime& runtime = provider->runtime();
  const OrtApi& api = runtime.api();
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  size_t part_count = 0;
  NND_TRY(runtime.Check(api.Session_GetEpGraphAssignmentInfo(session.get(), &parts, &part_count)));
  for (const OrtEpAssignedSubgraph* part : std::span(parts, part_count)) {
    const char* name = nullptr;
    NND_TRY(runtime.Check(api.EpAssignedSubgraph_GetEpName(part, &name)));
    if (name != kCpuProvider) continue;
    const OrtEpAssignedNode* const* nodes = nullptr;
    size_t node_count = 0;
    NND_TRY(runtime.Check(api.EpAssignedSubgraph_GetNodes(part, &nodes, &node_count)));
    for (const OrtEpAssignedNode* node : std::span(nodes, node_count)) {
      NND_TRY(runtime.Check(api.EpAssignedNode_GetName(node, &name)));
      names.emplace_back(name);
    }
  }
  return names;
}

Result<std::string> Session::Compile(const Provider& provider, const OnnxModel& model) {
  const Runtime& runtime = provider.runtime();
  const OrtCompileApi* const api = runtime.api().GetCompileApi();
  if (api == nullptr || !provider.may_compile())
    return Status(Code::kUnsupported, provider.name() + " compiles no context");
  const auto lock = provider.Lock();
  NND_ASSIGN(const Owned<OrtSessionOptions> session, OptionsFor(provider, model, 1, nullptr));
  OrtModelCompilationOptions* options = nullptr;
  NND_TRY(runtime.Check(api->CreateModelCompilationOptionsFromSessionOptions(
      runtime.env(), session.get(), &options)));
  const Owned<OrtModelCompilationOptions> owned(options, api->ReleaseModelCompilationOptions);
  std::string compiled;
  NND_TRY(runtime.Check(api->ModelCompilationOptions_SetInputModelFromBuffer(
      options, model.proto.data(), model.proto.size())));
  NND_TRY(runtime.Check(
      api->ModelCompilationOptions_SetOutputModelWriteFunc(options, AppendToText, &compiled)));
  NND_TRY(runtime.Check(api->ModelCompilationOptions_SetEpContextEmbedMode(options, true)));
  // As a session's, so that the provider is offered the nodes that it was asked about.
  NND_TRY(runtime.Check(
      api->ModelCompilationOptions_SetGraphOptimizationLevel(options, ORT_ENABLE_ALL)));
  NND_TRY(runtime.Check(api->ModelCompilationOptions_SetFlags(
      options, OrtCompileApiFlags_ERROR_IF_NO_NODES_COMPILED)));
  NND_TRY(runtime.Check(api->CompileModel(runtime.env(), options)));
  return compiled;
}

Session::~Session() {
  const auto lock = provider_->Lock();
  provider_->runtime().api().ReleaseSession(session_);
}

Status Session::Open(const OnnxModel& model, uint32_t threads, const char* setting) {
  const Runtime& runtime = provider_->runtime();
  const auto lock = provider_->Lock();
  NND_ASSIGN(const Owned<OrtSessionOptions> options,
             OptionsFor(*provider_, model, threads, setting));
  return runtime.Check(runtime.api().CreateSessionFromArray(
      runtime.env(), model.proto.data(), model.proto.size(), options.get(), &session_));
}

}  // namespace nnd::ort
