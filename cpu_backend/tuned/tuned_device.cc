#include "cpu_backend/tuned/tuned_device.h"

#include "cpu_backend/reference/reference_device.h"

namespace nnd {
namespace {

class TunedDevice final : public Device {
 public:
  DeviceInfo Describe() const override { return DescribeCpuDevice(kTunedDeviceName); }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return SupportedByKernels(graph, KernelTable::Standard());
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    return CreateReferenceDevice()->Prepare(std::move(graph), options);
  }
};

}  // namespace

std::shared_ptr<Device> CreateTunedDevice() { return std::make_shared<TunedDevice>(); }

bool HasFastKernel(OpType /*type*/) { return false; }

}  // namespace nnd
