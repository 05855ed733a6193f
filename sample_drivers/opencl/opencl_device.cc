#include "opencl_device.h"

#include <unistd.h>

#include <tuple>

#include "device_tensor.h"
#include "lowering.h"
#include "model.h"

namespace nnd::opencl {
namespace {

constexpr off_t kMaxBinaryBytes = 256 << 20;

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  DeviceInfo Describe() const override {
    // On a CPU these kernels only compete with the daemon's, which are faster.
    const bool on_cpu = (runtime_->type() & CL_DEVICE_TYPE_CPU) != 0;
    const bool on_gpu = (runtime_->type() & CL_DEVICE_TYPE_GPU) != 0;
    const float figure = on_cpu ? 4.0F : 0.5F;
    return {.name = "opencl",
            .version = runtime_->Version(),
            .type = on_gpu ? DeviceType::kGpu : DeviceType::kOther,
            .feature_level = FeatureLevel::kExtended,
            .capabilities = Capabilities::Uniform({figure, figure}),
            .model_cache_files = 1,
            .max_concurrency = 1};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    std::vector<Support> answers;
    for (const Operation& operation : graph.main().operations) {
      const auto launches = Lower(graph.main(), operation, runtime_->max_allocation_bytes());
      answers.push_back({launches.ok(), std::string(launches.status().message())});
    }
    return answers;
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    NND_TRY(runtime_->Build());
    if (!options.cache.empty()) WriteBinary(options.cache.model[0]);
    return PrepareModel(runtime_, std::move(graph));
  }

  Result<std::shared_ptr<PreparedModel>> PrepareFromCache(std::shared_ptr<const Graph> graph,
                                                          const PrepareOptions& options) override {
    // A program binary is code. This relies on the daemon, which signs what a driver wrote.
    const int file = options.cache.model[0];
    const off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0 || size > kMaxBinaryBytes) {
      return Status(Code::kBadData, "the cache file holds no program");
    }
    std::vector<unsigned char> binary(size);
    if (pread(file, binary.data(), binary.size(), 0) != size) {
      return Status(Code::kOpFailed, "cannot read the cache file");
    }
    NND_TRY(runtime_->Build(binary));
    return PrepareModel(runtime_, std::move(graph));
  }

  Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& operand,
                                                 std::span<const BufferRole> /*roles*/) override {
    NND_TRY(CheckTensor(operand, runtime_->max_allocation_bytes()));
    const size_t size_bytes = SizeBytes(operand.type, operand.shape);
    NND_ASSIGN(OwnedMemory memory, runtime_->CreateMemory(size_bytes));
    return std::make_shared<DeviceTensor>(runtime_, std::move(memory), size_bytes);
  }

 private:
  /// Writes all of the program, or leaves the file empty.
  void WriteBinary(int file) {
    const auto binary = runtime_->Binary();
    if (binary.ok() && pwrite(file, binary->data(), binary->size(), 0) != std::ssize(*binary)) {
      std::ignore = ftruncate(file, 0);
    }
  }

  std::shared_ptr<Runtime> runtime_;
};

}  // namespace

Result<std::shared_ptr<Device>> CreateDevice(uint32_t index) {
  NND_ASSIGN(auto runtime, Runtime::Open(index));
  return std::make_shared<OpenClDevice>(std::move(runtime));
}

}  // namespace nnd::opencl
