// A driver with one of the flaws that real ones have, for nnctl to find.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "cpu_backend/reference/reference_device.h"
#include "nnd/driver.h"

namespace nnd {
namespace {

class FlawedModel final : public PreparedModel {
 public:
  FlawedModel(std::string flaw, std::shared_ptr<const Graph> graph,
              std::shared_ptr<PreparedModel> real)
      : flaw_(std::move(flaw)), graph_(std::move(graph)), real_(std::move(real)) {}

  Status Execute(const Request& request, Outcome& outcome) const override {
    const Argument& output = request.outputs[0];
    const std::vector<Operation>& operations = graph_->main().operations;
    if (output.omitted && flaw_ == "needs-outputs") return {Code::kBadData, "no output"};
    if (flaw_ == "races") {
      const bool crowded = ++running_ > 1;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      --running_;
      if (crowded) return {Code::kOpFailed, "two executions met"};
    }
    if (flaw_ == "stale" && runs_++ > 0) return {};
    NND_TRY(real_->Execute(request, outcome));
    if (output.omitted) return {};
    if (flaw_ == "overruns") output.data[output.size_bytes] = std::byte{0};
    const bool has_tanh = std::ranges::count(operations, OpType::kTanh, &Operation::type) > 0;
    if ((flaw_ == "bad-tanh" && has_tanh) || (flaw_ == "bad-fusion" && operations.size() > 2)) {
      output.data[ElementBytes(graph_->main().output(0).type) - 1] ^= std::byte{0x40};
    }
    if (flaw_ == "noisy" && graph_->main().output(0).quantization.scale != 0) {
      for (size_t i = 0; i < output.size_bytes; ++i) output.data[i] ^= std::byte{1};
    }
    if (flaw_ == "slow-clock") outcome.timing = {.driver_ns = uint64_t{1} << 50};
    return {};
  }

 private:
  const std::string flaw_;
  const std::shared_ptr<const Graph> graph_;
  const std::shared_ptr<PreparedModel> real_;
  mutable std::atomic<int> running_ = 0;
  mutable std::atomic<int> runs_ = 0;
};

class FlawedDevice final : public Device {
 public:
  explicit FlawedDevice(std::string flaw) : flaw_(std::move(flaw)) {}

  DeviceInfo Describe() const override {
    return {.name = "flawed",
            .extensions = flaw_ == "trusts-extension"
                              ? std::vector<Extension>{{"com.example.flawed"}}
                              : std::vector<Extension>(),
            .model_cache_files = flaw_ == "ignores-cache" ? 1U : 0U,
            .max_concurrency = 4,
            .takes_fences = flaw_ == "ignores-fences"};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    using enum OpType;
    std::vector<Support> answers;
    for (const Operation& op : graph.main().operations) {
      if (IsExtension(op.type) && op.inputs.size() < 2) raise(SIGKILL);
      answers.push_back({op.type == kAdd || op.type == kTanh ||
                         (flaw_ == "bad-cell" && op.type == kLstm) ||
                         (flaw_ == "bad-branch" && op.type == kIf)});
    }
    return answers;
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& /*options*/) override {
    if (flaw_ == "throws") throw std::runtime_error("out of tiles");
    const auto changed = std::make_shared<Graph>(*graph);
    for (Operation& op : changed->main().operations) {
      // The forget gate gets the bias of the cell, and a true condition the other branch.
      if (op.type == OpType::kLstm) op.inputs[13] = op.inputs[14];
      if (op.type == OpType::kIf) op.inputs[1] = op.inputs[2];
    }
    NND_ASSIGN(auto real, kernels_->Prepare(changed, {}));
    return std::make_shared<FlawedModel>(flaw_, std::move(graph), std::move(real));
  }

 private:
  const std::string flaw_;
  const std::shared_ptr<Device> kernels_ = CreateReferenceDevice();
};

}  // namespace
}  // namespace nnd

int main(int argc, char** argv) {
  std::string flaw;
  return nnd::DriverMain(argc, argv, [&] { return std::make_shared<nnd::FlawedDevice>(flaw); },
                         {{"--flaw", "What to get wrong", &flaw}});
}
