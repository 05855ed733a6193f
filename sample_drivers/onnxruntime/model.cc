#include "model.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>

#include "binding.h"
#include "nnd/op_type.h"

namespace nnd::ort {
namespace {

/// A run that is expected to be shorter stays on the calling thread, and cannot be stopped.
constexpr uint64_t kLongRunNs = 50'000'000;
constexpr std::chrono::milliseconds kCheckInterval(5);
/// A warm-up is left out if its inputs would be larger.
constexpr uint64_t kMostWarmUpBytes = uint64_t{1} << 30;
/// Tried in turn for the open dimensions of a warm-up.
constexpr int64_t kWarmUpSizes[] = {1, 32};

uint64_t CountLoops(const Graph& graph) {
  uint64_t count = 0;
  for (const Subgraph& subgraph : graph.subgraphs) {
    count += std::ranges::count(subgraph.operations, OpType::kWhile, &Operation::type);
  }
  return count;
}

uint64_t InputBytes(const Subgraph& main, const Request& request) {
  uint64_t total = 0;
  for (size_t index = 0; index < request.inputs.size(); ++index) {
    if (!request.inputs[index].omitted)
      total += SizeBytes(main.input(index).type, request.inputs[index].shape);
  }
  return total;
}

class Model final : public PreparedModel {
 public:
  Model(std::shared_ptr<const Graph> graph, std::unique_ptr<Session> session, PortNames names,
        Owned<OrtMemoryInfo> memory)
      : graph_(std::move(graph)),
        session_(std::move(session)),
        names_(std::move(names)),
        memory_(std::move(memory)),
        loops_(CountLoops(*graph_)) {}

  Status Execute(const Request& request, Outcome& outcome) const override {
    NND_TRY(request.Checkpoint());
    Binding binding(runtime(), graph_->main(), request);
    NND_TRY(binding.Bind(names_, memory_.get()));
    const uint64_t size = InputBytes(graph_->main(), request);
    const uint64_t start_ns = NowNs();
    const Status status =
        size < short_below_bytes_ ? Run(binding, nullptr) : RunWatched(binding, request);
    if (NowNs() - start_ns >= kLongRunNs) {
      short_below_bytes_ = std::min<uint64_t>(short_below_bytes_, size);
    } else if (status.ok() && loops_ == 0) {
      short_below_bytes_ = std::max<uint64_t>(short_below_bytes_, size + 1);
    }
    NND_TRY(status);
    return binding.Deliver(outcome);
  }

  /// Fails only if the preparation is no longer wanted: zeros need not be valid inputs.
  Status WarmUp(const PrepareOptions& options) const {
    // On zeros, a loop might not end.
    if (loops_ > 0) return {};
    Request request{.deadline = options.deadline, .control = options.control};
    for (const int64_t size : kWarmUpSizes) {
      if (RunOnZeros(request, size)) break;
    }
    return request.Checkpoint();
  }

 private:
  const Runtime& runtime() const { return session_->provider().runtime(); }

  Status Run(Binding& binding, const OrtRunOptions* options) const {
    const auto lock = session_->provider().Lock();
    return binding.Run(session_->get(), options);
  }

  /// Runs on another thread, while this one sees whether the result is still wanted.
  Status RunWatched(Binding& binding, const Request& request) const {
    const OrtApi& api = runtime().api();
    OrtRunOptions* options = nullptr;
    NND_TRY(runtime().Check(api.CreateRunOptions(&options)));
    const Owned<OrtRunOptions> owned(options, api.ReleaseRunOptions);
    // Loops cannot be timed one by one, so they share their allowances.
    const Deadline loop_deadline =
        loops_ > 0 ? Deadline::After(loops_ * std::min(request.loop_timeout_ns, kMaxLoopTimeoutNs))
                   : Deadline();
    std::future<Status> run = std::async(std::launch::async, [&] { return Run(binding, options); });
    while (run.wait_for(kCheckInterval) != std::future_status::ready) {
      Status stop = request.Checkpoint();
      if (stop.ok() && loop_deadline.passed())
        stop = {Code::kMissedDeadlineTransient, "a WHILE loop timed out"};
      if (stop.ok()) continue;
      NND_TRY(runtime().Check(api.RunOptionsSetTerminate(options)));
      run.wait();
      return stop;
    }
    return run.get();
  }

  /// Whether there is no use in trying another size.
  bool RunOnZeros(Request request, int64_t open_size) const {
    const Subgraph& main = graph_->main();
    std::vector<Argument> inputs;
    uint64_t most_bytes = 1;
    bool is_open = false;
    for (const uint32_t operand : main.inputs) {
      const Shape& declared = main.operands[operand].shape;
      std::vector<int64_t> dims(declared.begin(), declared.end());
      std::ranges::replace(dims, kUnknownDim, open_size);
      const Result<Shape> shape = Shape::Checked(dims);
      if (!shape.ok() || !declared.has_rank()) return true;
      is_open |= !declared.known();
      inputs.push_back(
          {.size_bytes = SizeBytes(main.operands[operand].type, *shape), .shape = *shape});
      most_bytes = std::max(most_bytes, inputs.back().size_bytes);
    }
    if (most_bytes > kMostWarmUpBytes) return true;
    std::vector<std::byte> zeros(most_bytes);
    for (Argument& input : inputs) input.data = zeros.data();
    const std::vector<Argument> outputs(main.outputs.size(),
                                        {.shape = Shape::UnknownRank(), .omitted = true});
    std::vector<OutputShape> shapes(outputs.size());
    request.inputs = inputs;
    request.outputs = outputs;
    Outcome outcome{.output_shapes = shapes};
    return Execute(request, outcome).ok() || !is_open;
  }

  const std::shared_ptr<const Graph> graph_;
  const std::unique_ptr<Session> session_;
  const PortNames names_;
  const Owned<OrtMemoryInfo> memory_;
  const uint64_t loops_;
  /// Runs with fewer bytes of input than this have been short. Only a hint.
  mutable std::atomic<uint64_t> short_below_bytes_ = 0;
};

}  // namespace

Result<std::shared_ptr<PreparedModel>> LoadModel(std::shared_ptr<const Provider> provider,
                                                 std::shared_ptr<const Graph> graph,
                                                 const OnnxModel& model,
                                                 const PrepareOptions& options) {
  const Runtime& runtime = provider->runtime();
  OrtMemoryInfo* memory = nullptr;
  NND_TRY(runtime.Check(
      runtime.api().CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory)));
  Owned<OrtMemoryInfo> owned(memory, runtime.api().ReleaseMemoryInfo);
  NND_ASSIGN(std::unique_ptr<Session> session, Session::Create(provider, model, options.threads));
  const auto prepared =
      std::make_shared<Model>(std::move(graph), std::move(session),
                              PortNames{model.inputs, model.outputs}, std::move(owned));
  NND_TRY(prepared->WarmUp(options));
  return prepared;
}

}  // namespace nnd::ort
