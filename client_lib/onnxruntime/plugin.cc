// The entry points of libnnd_onnxruntime.so: a factory, and the provider that it makes for each
// session.
#include <fmt/core.h>

#include <cstring>

#include "client_lib/onnxruntime/claims.h"
#include "client_lib/onnxruntime/kernel.h"
#include "client_lib/onnxruntime/options.h"
#include "core/base/version.h"

namespace nnd::provider {
namespace {

class Provider : public OrtEp {
 public:
  Provider(CompileOptions options, const OrtLogger* logger)
      : OrtEp{kApiVersion}, options_(std::move(options)), logger_(logger) {
    GetName = [](const OrtEp*) noexcept { return kProviderName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* info) noexcept {
      return Callback([&] { return static_cast<Provider*>(self)->Claim(graph, info); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode** /*context_nodes*/) noexcept {
      return Callback([&]() -> Status {
        const CompileOptions& settings = static_cast<Provider*>(self)->options_;
        for (size_t i = 0; i < count; ++i) {
          NND_ASSIGN(auto kernel, Kernel::Compile(graphs[i], fused[i], settings));
          kernels[i] = kernel.release();
        }
        return {};
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
      for (OrtNodeComputeInfo* kernel : std::span(kernels, count)) {
        delete static_cast<Kernel*>(kernel);
      }
    };
  }

 private:
  Status Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* info) const {
    // The host offers the inner graphs first. Their node is taken whole, or not at all.
    const OrtNode* parent = nullptr;
    NND_ORT(Graph_GetParentNode(graph, &parent));
    if (parent != nullptr) return {};
    NND_ASSIGN(const auto host, HostGraph::Read(graph));
    NND_ASSIGN(const Claims claims, ChooseClaims(*host, options_.devices));
    for (const std::string& refusal : claims.refusals) {
      NND_ORT(Logger_LogMessage(logger_, ORT_LOGGING_LEVEL_INFO,
                                fmt::format("nnd leaves the {}", refusal).c_str(), "nnd", 0, ""));
    }
    const OrtNodeFusionOptions fusion{kApiVersion, /*drop_constant_initializers=*/true};
    for (const std::vector<size_t>& partition : claims.partitions) {
      std::vector<const OrtNode*> nodes;
      for (const size_t index : partition) nodes.push_back(host->nodes()[index].node);
      NND_ORT(
          GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(info, nodes.data(), nodes.size(), &fusion));
    }
    return {};
  }

  const CompileOptions options_;
  const OrtLogger* const logger_;
};

/// Tensors stay in the host's memory, so the provider attaches to the CPU.
OrtStatus* OfferDevice(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                       OrtEpDevice** offers, size_t max_offers, size_t* offer_count) noexcept {
  *offer_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (max_offers == 0 || ort->HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* const error =
        ort->GetEpApi()->CreateEpDevice(factory, device, nullptr, nullptr, offers);
    *offer_count = error == nullptr ? 1 : 0;
    return error;
  }
  return nullptr;
}

OrtStatus* CreateProvider(OrtEpFactory* /*factory*/, const OrtHardwareDevice* const* /*devices*/,
                          const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/,
                          const OrtSessionOptions* session, const OrtLogger* logger,
                          OrtEp** provider) noexcept {
  return Callback([&]() -> Status {
    NND_ASSIGN(CompileOptions options, ReadOptions(session));
    *provider = std::make_unique<Provider>(std::move(options), logger).release();
    return {};
  });
}

OrtEpFactory* NewFactory() {
  auto* const factory = new OrtEpFactory{kApiVersion};
  factory->GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "nnd"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return std::data(kVersion); };
  factory->GetSupportedDevices = OfferDevice;
  factory->CreateEp = CreateProvider;
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory->CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory->CreateDataTransfer = [](OrtEpFactory*,
                                   OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace

extern "C" OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* host,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        size_t max_factories, size_t* count) {
  const OrtApi* const api = host->GetApi(kApiVersion);
  if (api == nullptr) {
    return host->GetApi(1)->CreateStatus(ORT_FAIL, "nnd needs ONNX Runtime 1.24 or later");
  }
  ort = api;
  host_passes_implicit_inputs = strverscmp(host->GetVersionString(), "1.27") >= 0;
  *count = 0;
  return Callback([&] {
    if (max_factories > 0) factories[(*count)++] = NewFactory();
    return Status();
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

}  // namespace nnd::provider
