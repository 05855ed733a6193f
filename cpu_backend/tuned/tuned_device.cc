#include "cpu_backend/tuned/tuned_device.h"

#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/compiled_model.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/passes.h"
#include "cpu_backend/tuned/runtime/arena_pool.h"

namespace nnd {
namespace tuned {
namespace {

class TunedDevice final : public Device {
 public:
  explicit TunedDevice(const CompilerOptions& options) : options_(options) {}

  DeviceInfo Describe() const override { return DescribeCpuDevice(kTunedDeviceName); }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return SupportedByKernels(graph, KernelTable::Standard());
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    return CompileModel(std::move(graph), {options_,
                                           ThreadLimit(options.threads),
                                           options.account,
                                           {options.deadline, options.control},
                                           options.uid});
  }

 private:
  const CompilerOptions options_;
};

}  // namespace

std::shared_ptr<Device> CreateDevice(const CompilerOptions& options) {
  return std::make_shared<TunedDevice>(options);
}

}  // namespace tuned

std::vector<std::string_view> InstructionSets() {
  std::vector<std::string_view> names;
  for (const tuned::Isa isa : tuned::AvailableIsas()) names.push_back(Name(isa));
  return names;
}

std::shared_ptr<Device> CreateTunedDevice(std::string_view instruction_set) {
  tuned::CompilerOptions options;
  for (const tuned::Isa isa : tuned::AvailableIsas()) {
    if (Name(isa) == instruction_set) options.isa = isa;
  }
  return tuned::CreateDevice(options);
}

bool ReleaseIdleArenas() {
  constexpr uint64_t kIdleNs = 2'500'000'000;
  return tuned::ArenaPool::ReleaseIdleSince(std::max(NowNs(), kIdleNs) - kIdleNs);
}

bool HasFastKernel(OpType type) {
  return IsControlFlow(type) || tuned::HasLowering(type) || tuned::HasKernelFor(type);
}

}  // namespace nnd
