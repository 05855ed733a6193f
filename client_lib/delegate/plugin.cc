// LiteRT's external delegate interface, and the callbacks that it leads to. Here errors become
// LiteRT's, and exceptions stop.
#include <exception>

#include "client_lib/delegate/claims.h"
#include "client_lib/delegate/kernel.h"
#include "client_lib/delegate/options.h"
#include "core/base/errors.h"

namespace nnd::delegate {
namespace {

/// Interpreters on any threads may share one.
struct Plugin {
  litert::Delegate delegate{};
  CompileOptions options;
};

/// The graph whose nodes are being replaced. LiteRT hands a new kernel nothing of the caller's.
thread_local const HostGraph* replacing = nullptr;

/// Runs `work`, and gives `report` the message of its error, if any.
template <typename Work, typename Report>
bool Guarded(const Work& work, const Report& report) noexcept {
  try {
    const Status status = work();
    if (!status.ok()) report(fmt::format("nnd: {}", status.message()).c_str());
    return status.ok();
  } catch (const std::exception& error) {
    report(error.what());
    return false;
  }
}

template <typename Work>
litert::Status InContext(litert::Context* context, const Work& work) {
  const auto report = [&](const char* message) { context->report_error(context, "%s", message); };
  return Guarded(work, report) ? litert::Status::kOk : litert::Status::kError;
}

const CompileOptions& OptionsOf(const litert::Delegate& delegate) {
  return static_cast<const Plugin*>(delegate.data)->options;
}

void* NewKernel(litert::Context* context, const char* buffer, size_t /*length*/) {
  const auto& params = *reinterpret_cast<const litert::DelegateParams*>(buffer);
  Kernel* kernel = nullptr;
  InContext(context, [&] {
    kernel = new Kernel(replacing->Extract(RunOf(params)), OptionsOf(*params.delegate));
    return Status();
  });
  return kernel;
}

void DeleteKernel(litert::Context* /*context*/, void* kernel) {
  delete static_cast<Kernel*>(kernel);
}

template <Status (Kernel::*kMethod)(litert::Context&)>
litert::Status CallKernel(litert::Context* context, litert::Node* node) {
  auto* const kernel = static_cast<Kernel*>(node->user_data);
  if (kernel == nullptr) return litert::Status::kError;
  return InContext(context, [&] { return (kernel->*kMethod)(*context); });
}

litert::Status Apply(litert::Context* context, litert::Delegate* delegate) {
  return InContext(context, [&]() -> Status {
    NND_ASSIGN(const HostGraph graph, HostGraph::Read(*context));
    NND_ASSIGN(const Indices nodes, ClaimNodes(graph, OptionsOf(*delegate).devices));
    const litert::Registration kernel{.init = NewKernel,
                                      .free = DeleteKernel,
                                      .prepare = CallKernel<&Kernel::Prepare>,
                                      .invoke = CallKernel<&Kernel::Invoke>,
                                      .custom_name = "nnd",
                                      .version = 1};
    const auto list = MakeIntArray(nodes);
    replacing = &graph;
    const litert::Status status = context->replace_nodes(context, kernel, list.get(), delegate);
    replacing = nullptr;
    return status == litert::Status::kOk ? Status() : OpFailed("LiteRT did not hand over nodes");
  });
}

Result<litert::Delegate*> NewDelegate(std::span<const char* const> keys,
                                      std::span<const char* const> values) {
  NND_ASSIGN(CompileOptions options, ReadOptions(keys, values));
  NND_TRY(CheckDevices(options.devices));
  auto* const plugin = new Plugin{.options = std::move(options)};
  plugin->delegate = {.data = plugin, .prepare = Apply, .flags = litert::kAllowDynamicTensors};
  return &plugin->delegate;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): LiteRT looks these names up.
extern "C" [[gnu::visibility("default")]] litert::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) {
  // LiteRT's Python binding passes an int, which leaves the upper half undefined.
  count = static_cast<uint32_t>(count);
  litert::Delegate* delegate = nullptr;
  Guarded(
      [&]() -> Status {
        NND_ASSIGN(delegate, NewDelegate({keys, count}, {values, count}));
        return {};
      },
      [&](const char* message) {
        if (report_error != nullptr) report_error(message);
      });
  return delegate;
}

extern "C" [[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(
    litert::Delegate* delegate) {
  if (delegate != nullptr) delete static_cast<Plugin*>(delegate->data);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace nnd::delegate
