#include "sample_drivers/sim/sim_device.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ranges>
#include <set>
#include <thread>

#include "core/base/errors.h"
#include "core/base/half.h"
#include "core/graph/support.h"
#include "core/memory/fence.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "nnd/op_type.h"
#include "sample_drivers/sim/arithmetic_faults.h"
#include "sample_drivers/sim/sim_buffer.h"

namespace nnd {
namespace {

enum class Fault {
  kNone,
  kSupported,
  kPrepare,
  kExecute,
  kCrash,
  kHang,
  kWrongAnswer,
  kHighChannels,
  kHighScales,
  kRoundDown,
  kFloat16
};

Result<Fault> ParseFault(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "",       "supported",    "prepare",       "execute",     "crash",
      "hang",   "wrong-answer", "high-channels", "high-scales", "round-down",
      "float16"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) return BadData("--fail: there is no fault named '{}'", name);
  return static_cast<Fault>(found - kNames);
}

Result<std::set<OpType>> ParseOps(std::string_view list) {
  std::set<OpType> ops;
  for (const auto word : std::views::split(list, ',')) {
    const std::string_view name(word.begin(), word.end());
    const std::optional<OpType> type = ParseOpType(name);
    if (!type) return BadData("--ops: there is no operation named '{}'", name);
    ops.insert(*type);
  }
  return ops;
}

/// Sleeps, but stops at the request's deadline or cancellation.
Status Delay(uint64_t duration_ns, const Request& request) {
  constexpr uint64_t kSliceNs = 5'000'000;
  const Deadline end = Deadline::After(duration_ns);
  while (!end.passed()) {
    NND_TRY(request.Checkpoint());
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(end.remaining_ns(), kSliceNs)));
  }
  return {};
}

/// Moves the first element of each output far beyond any tolerance.
void Corrupt(const Subgraph& graph, const Request& request) {
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const OperandType type = graph.output(i).type;
    const Argument& output = request.outputs[i];
    if (output.data == nullptr || output.size_bytes < ElementBytes(type)) continue;
    const bool boolean = type == OperandType::kTensorBool8 || type == OperandType::kBool;
    output.data[ElementBytes(type) - 1] ^= boolean ? std::byte{1} : std::byte{0x40};
  }
}

/// Leaves float32 outputs with the precision of float16.
void Coarsen(const Subgraph& graph, const Request& request, const Outcome& outcome) {
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const Argument& output = request.outputs[i];
    if (output.data == nullptr || graph.output(i).type != OperandType::kTensorFloat32) continue;
    for (float& value : std::span(output.as<float>(), outcome.output_shapes[i].shape.elements())) {
      value = static_cast<float>(Half(value));
    }
  }
}

std::shared_ptr<const Graph> WithFault(std::shared_ptr<const Graph> graph, Fault fault) {
  const auto changed = [&](void (*plant)(Graph&)) {
    auto copy = std::make_shared<Graph>(*graph);
    plant(*copy);
    return copy;
  };
  switch (fault) {
    case Fault::kHighChannels: return changed(IgnoreHighChannels);
    case Fault::kHighScales: return changed(ReuseLowScales);
    case Fault::kRoundDown: return changed(RoundResultsDown);
    default: return graph;
  }
}

class SimDevice final : public Device {
 public:
  SimDevice(const SimOptions& options, std::set<OpType> ops, Fault fault)
      : options_(options),
        ops_(std::move(ops)),
        fault_(fault),
        kernels_(options.tuned_threads > 0 ? CreateTunedDevice() : CreateReferenceDevice()) {}

  DeviceInfo Describe() const override {
    return {.name = "sim",
            .version = options_.version,
            .feature_level = level(),
            .capabilities = Capabilities::Uniform({options_.exec_time, options_.power}),
            .model_cache_files = 1,
            .max_concurrency = options_.exclusive ? 1U : 16U,
            .takes_fences = options_.takes_fences,
            .takes_open_shapes = options_.takes_open_shapes,
            .float32_error = options_.float32_error,
            .quantized_error_steps = options_.quantized_error_steps};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    if (fault() == Fault::kSupported) return OpFailed("simulated failure to answer");
    // A real driver of an old level could not even parse a newer operation.
    for (const Operation& operation : graph.main().operations) {
      NND_ASSIGN(const FeatureLevel needed, ValidateOperation(graph, graph.main(), operation));
      if (needed > level()) return BadData("{} is above its feature level", Name(operation.type));
    }
    return SupportWithSubgraphs(graph, [&](const Subgraph&, const Operation& op) -> Support {
      if (IsExtension(op.type) || op.type == OpType::kOemOperation) {
        return {false, "it runs only standard operations"};
      }
      if (ops_.empty() || ops_.contains(op.type)) return {true};
      return {false, "it is not among the driver's --ops"};
    });
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    NND_TRY(Delay(options_.compile_ms * uint64_t{1'000'000},
                  {.deadline = options.deadline, .control = options.control}));
    NND_ASSIGN(auto model, Load(std::move(graph), options));
    if (!options.cache.empty()) {
      // The token stands in for a compiled form. If the write fails, so does the next read.
      const CacheToken& token = options.cache.token;
      std::ignore = pwrite(options.cache.model[0], token.data(), token.size(), 0);
    }
    return model;
  }

  Result<std::shared_ptr<PreparedModel>> PrepareFromCache(std::shared_ptr<const Graph> graph,
                                                          const PrepareOptions& options) override {
    CacheToken stored{};
    if (pread(options.cache.model[0], stored.data(), stored.size(), 0) != std::ssize(stored) ||
        stored != options.cache.token) {
      return BadData("the cache file is not of this compilation");
    }
    return Load(std::move(graph), options);
  }

  Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& /*operand*/,
                                                 std::span<const BufferRole> /*roles*/) override {
    return std::make_shared<SimBuffer>();
  }

 private:
  class Model final : public PreparedModel {
   public:
    Model(SimDevice& device, std::shared_ptr<const Graph> graph,
          std::shared_ptr<PreparedModel> real)
        : device_(device), graph_(std::move(graph)), real_(std::move(real)) {}

    Status Execute(const Request& request, Outcome& outcome) const override {
      return device_.Execute(*real_, graph_->main(), request, outcome);
    }

   private:
    SimDevice& device_;
    std::shared_ptr<const Graph> graph_;
    std::shared_ptr<PreparedModel> real_;
  };

  FeatureLevel level() const { return static_cast<FeatureLevel>(options_.feature_level); }
  Fault fault() const { return executions_ >= options_.fail_after ? fault_ : Fault::kNone; }

  Result<std::shared_ptr<PreparedModel>> Load(std::shared_ptr<const Graph> graph,
                                              const PrepareOptions& options) {
    if (fault() == Fault::kPrepare) return OpFailed("simulated failure to prepare");
    NND_ASSIGN(auto real,
               kernels_->Prepare(WithFault(graph, fault()), {.preference = options.preference,
                                                             .deadline = options.deadline,
                                                             .threads = options_.tuned_threads}));
    return std::make_shared<Model>(*this, std::move(graph), std::move(real));
  }

  Status Execute(const PreparedModel& real, const Subgraph& graph, Request request,
                 Outcome& outcome) {
    const Fault now = executions_++ >= options_.fail_after ? fault_ : Fault::kNone;
    if (now == Fault::kExecute) return OpFailed("simulated failure to execute");
    if (now == Fault::kCrash) raise(SIGKILL);  // Unlike abort, it leaves no core file.
    if (now == Fault::kHang) {
      while (true) pause();
    }
    const bool fenced = !request.wait_fences.empty();
    NND_TRY(OpenFences(request));
    const uint64_t opened_ns = request.measure_timing ? NowNs() : 0;
    if (options_.call_us > 0) NND_TRY(Delay(options_.call_us * uint64_t{1000}, request));
    NND_TRY(ExecuteWithSimBuffers(real, graph, request, outcome));
    if (now == Fault::kWrongAnswer) Corrupt(graph, request);
    if (now == Fault::kFloat16) Coarsen(graph, request, outcome);
    if (request.measure_timing) {
      const uint64_t busy_ns = NowNs() - opened_ns;
      outcome.timing = {.hardware_ns = busy_ns,
                        .fenced_driver_ns = fenced ? busy_ns : kUnknownDuration};
    }
    return {};
  }

  const SimOptions options_;
  const std::set<OpType> ops_;  // Empty for all.
  const Fault fault_;
  const std::shared_ptr<Device> kernels_;
  std::atomic<uint64_t> executions_ = 0;
};

}  // namespace

Result<std::shared_ptr<Device>> CreateSimDevice(const SimOptions& options) {
  if (options.feature_level < 1 ||
      options.feature_level > static_cast<uint32_t>(kLatestFeatureLevel)) {
    return BadData("--feature-level is {}; expected 1 to 9", options.feature_level);
  }
  NND_ASSIGN(auto ops, ParseOps(options.ops == "all" ? "" : options.ops));
  NND_ASSIGN(const Fault fault, ParseFault(options.fail));
  return std::make_shared<SimDevice>(options, std::move(ops), fault);
}

}  // namespace nnd
