#include "cpu_backend/reference/reference_device.h"

#include <algorithm>

#include "core/base/cores.h"
#include "core/base/version.h"
#include "core/graph/support.h"
#include "cpu_backend/reference/interpreter.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

class InterpretedModel final : public PreparedModel {
 public:
  InterpretedModel(std::shared_ptr<const Graph> graph, const KernelTable& kernels,
                   std::shared_ptr<MemoryAccount> account)
      : graph_(std::move(graph)), kernels_(kernels), account_(std::move(account)) {}

  Status Execute(const Request& request, Outcome& outcome) const override {
    const uint64_t start_ns = NowNs();
    std::vector<Value> inputs(request.inputs.size());
    const auto copy_inputs = [&]() -> Status {
      for (size_t i = 0; i < inputs.size(); ++i) {
        NND_ASSIGN(inputs[i], CopyArgument(graph_->main().input(i), request.inputs[i], account_));
      }
      return {};
    };
    NND_TRY(RunPaced([&] { return request.Checkpoint(); }, copy_inputs));
    NND_ASSIGN(const auto results,
               Interpreter(*graph_, kernels_, request, account_).RunSubgraph(0, inputs));
    NND_TRY(DeliverOutputs(results, request, outcome));
    if (request.measure_timing) outcome.timing.hardware_ns = NowNs() - start_ns;
    return {};
  }

 private:
  std::shared_ptr<const Graph> graph_;
  const KernelTable& kernels_;
  std::shared_ptr<MemoryAccount> account_;
};

class ReferenceDevice final : public Device {
 public:
  explicit ReferenceDevice(const KernelTable& kernels) : kernels_(kernels) {}

  DeviceInfo Describe() const override { return DescribeCpuDevice(kReferenceDeviceName); }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return SupportedByKernels(graph, kernels_);
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    return std::make_shared<InterpretedModel>(std::move(graph), kernels_, options.account);
  }

 private:
  const KernelTable& kernels_;
};

}  // namespace

std::shared_ptr<Device> CreateReferenceDevice(const KernelTable& kernels) {
  return std::make_shared<ReferenceDevice>(kernels);
}

DeviceInfo DescribeCpuDevice(std::string_view name) {
  return {.name = std::string(name),
          .version = std::string(kVersion),
          .type = DeviceType::kCpu,
          .feature_level = kLatestFeatureLevel,
          .max_concurrency = UsableCores(),
          .takes_open_shapes = true};
}

std::vector<Support> SupportedByKernels(const Graph& graph, const KernelTable& kernels) {
  return SupportWithSubgraphs(graph, [&](const Subgraph&, const Operation& operation) -> Support {
    if (IsControlFlow(operation.type) || kernels.Find(graph, operation.type) != nullptr) {
      return {true};
    }
    if (!IsExtension(operation.type)) return {false, "it has no kernel for this operation"};
    return {false, fmt::format("it lacks extension {}", graph.ExtensionOf(operation.type))};
  });
}

}  // namespace nnd
