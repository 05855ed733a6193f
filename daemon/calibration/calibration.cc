#include "daemon/calibration/calibration.h"

#include <algorithm>
#include <cstring>

#include "core/base/errors.h"
#include "core/memory/pool.h"
#include "core/ops/validate.h"
#include "daemon/calibration/probes.h"
#include "daemon/placement/slice.h"
#include "nnd/op_type.h"

namespace nnd::daemon {
namespace {

// The best of several runs is taken, since other work on the machine only ever adds time.
constexpr int kMinRuns = 3;
constexpr int kMaxRuns = 40;
constexpr uint64_t kTimePerProbeNs = 25'000'000;
constexpr int kLongChain = 17;
/// What is left of a time, once overheads are taken off, is at least this share of it.
constexpr double kMinShare = 0.02;

/// Stream probes first: they tell the most about calls and transfers.
constexpr WorkKind kKinds[] = {WorkKind::kStreamFloat,    WorkKind::kStreamQuantized,
                               WorkKind::kDepthwiseFloat, WorkKind::kDepthwiseQuantized,
                               WorkKind::kDenseFloat,     WorkKind::kDenseQuantized};
static_assert(std::size(kKinds) == kWorkKinds);

class Calibration {
 public:
  Calibration(Device& device, const PrepareOptions& options)
      : device_(device), info_(device.Describe()), options_(options) {}

  Result<DeviceSpeed> Run() {
    const DeviceSpeed typical;
    std::vector<size_t> unmeasured;
    std::optional<Probe> dense;
    double worst_ratio = 0;
    for (const WorkKind kind : kKinds) {
      const auto index = static_cast<size_t>(kind);
      const std::vector<Probe> probes = ProbesFor(kind);
      const auto probe = std::ranges::find_if(probes, [&](const Probe& p) { return Supports(p); });
      if (probe == probes.end()) {
        unmeasured.push_back(index);
        continue;
      }
      NND_ASSIGN(const double time_ns, Time(*probe));
      if (worst_ratio == 0) NND_TRY(MeasureOverheads(*probe, time_ns));
      speed_.unit_ns[index] = UnitNs(*probe, time_ns);
      if (kind == WorkKind::kDenseFloat || kind == WorkKind::kDenseQuantized) dense = *probe;
      worst_ratio = std::max(worst_ratio, speed_.unit_ns[index] / typical.unit_ns[index]);
    }
    if (worst_ratio == 0) return Unsupported("it supports none of the operations that are timed");
    for (const size_t index : unmeasured) {
      speed_.unit_ns[index] = worst_ratio * typical.unit_ns[index];
    }
    if (dense) NND_TRY(MeasureSmallOperations(*dense));
    NND_TRY(MeasureLayout());
    return speed_;
  }

 private:
  Result<Graph> Build(const Probe& probe) const {
    Graph graph = probe.Build();
    NND_TRY(ValidateGraph(graph).status());
    NND_TRY(FreezeConstants(graph));
    return graph;
  }

  bool Supports(const Probe& probe) const {
    const Result<Graph> graph = Build(probe);
    if (!graph.ok()) return false;
    const auto table = AskSupport(*graph, device_, info_, Slice::Scope::kMain);
    return table.ok() && std::ranges::all_of((*table)[0], &Support::supported);
  }

  Result<double> Time(const Probe& probe) const {
    NND_ASSIGN(Graph graph, Build(probe));
    const Shape shape = graph.main().input(0).shape;
    const uint64_t bytes = SizeBytes(probe.type, shape);
    const uint64_t offset = RoundUp(bytes, kTensorAlignment);
    NND_ASSIGN(const auto pool, Pool::Create("nnd-calibration", offset + bytes));
    NND_ASSIGN(const auto model,
               device_.Prepare(std::make_shared<const Graph>(std::move(graph)), options_));
    const Argument input{
        .data = pool->data(), .size_bytes = bytes, .shape = shape, .pool = pool.get()};
    Argument output = input;
    output.data += offset;
    uint64_t best_ns = UINT64_MAX;
    const Deadline enough = Deadline::After(kTimePerProbeNs);
    for (int run = 0; run < kMinRuns || (run < kMaxRuns && !enough.passed()); ++run) {
      OutputShape result{shape};
      Outcome outcome{.output_shapes = {&result, 1}};
      // As after an earlier step, the tensors are in this core's cache, and have to travel.
      std::memset(pool->data(), 0, pool->size());
      const uint64_t start_ns = NowNs();
      NND_TRY(model->Execute(
          {.inputs = {&input, 1}, .outputs = {&output, 1}, .deadline = options_.deadline},
          outcome));
      best_ns = std::min({best_ns, NowNs() - start_ns, outcome.timing.driver_ns});
    }
    return static_cast<double>(std::max<uint64_t>(best_ns, 1));
  }

  static double CrossingBytes(const Probe& probe) {
    return 2.0 *
           static_cast<double>(ElementBytes(probe.type) * probe.side * probe.side * probe.channels);
  }

  /// A chain's time grows with its length. What does not is the call, and the transfer.
  Status MeasureOverheads(const Probe& probe, double probe_ns) {
    Probe single = probe;
    single.length = 1;
    const bool takes_tiny = Supports(probe.Tiny(1));
    NND_ASSIGN(const double single_ns, Time(single));
    const double fixed_ns = std::clamp(single_ns - (probe_ns - single_ns) / (probe.length - 1), 0.0,
                                       std::min(single_ns, probe_ns));
    speed_.call_ns = fixed_ns;
    if (!takes_tiny) return {};
    NND_ASSIGN(const double short_ns, Time(probe.Tiny(1)));
    NND_ASSIGN(const double long_ns, Time(probe.Tiny(kLongChain)));
    speed_.operation_ns = std::clamp((long_ns - short_ns) / (kLongChain - 1), 0.0, short_ns / 2);
    speed_.call_ns = short_ns - speed_.operation_ns;
    speed_.byte_ns = std::max(fixed_ns - speed_.call_ns, 0.0) / CrossingBytes(probe);
    return {};
  }

  /// A device that spreads work over many units loses more on a small operation than a tiny one
  /// shows.
  Status MeasureSmallOperations(const Probe& dense) {
    const Probe small{.op = dense.op, .type = dense.type, .side = 8, .channels = 64, .length = 8};
    if (!Supports(small)) return {};
    NND_ASSIGN(const double time_ns, Time(small));
    const double excess_ns = (time_ns - OverheadNs(small)) / small.length + speed_.operation_ns -
                             speed_.Time(WorkOf(small));
    speed_.spread_ns = std::max(excess_ns, 0.0);
    return {};
  }

  /// The same convolution in both layouts.
  Status MeasureLayout() {
    for (const OperandType type :
         {OperandType::kTensorFloat32, OperandType::kTensorQuant8AsymmSigned}) {
      const Probe last{.op = OpType::kConv2d, .type = type, .side = 56, .channels = 32};
      Probe first = last;
      first.channels_first = true;
      if (!Supports(first) || !Supports(last)) continue;
      NND_ASSIGN(const double first_ns, Time(first));
      NND_ASSIGN(const double last_ns, Time(last));
      speed_.layout_byte_ns = std::max(first_ns - last_ns, 0.0) / CrossingBytes(last);
      break;
    }
    return {};
  }

  /// Of each of its operations.
  static Work WorkOf(const Probe& probe) {
    const Graph graph = probe.Build();
    return EstimateWork(graph.main(), graph.main().operations[0]);
  }

  double OverheadNs(const Probe& probe) const {
    return speed_.call_ns + speed_.byte_ns * CrossingBytes(probe) +
           speed_.operation_ns * probe.length;
  }

  double UnitNs(const Probe& probe, double time_ns) const {
    return std::max(time_ns - OverheadNs(probe), kMinShare * time_ns) /
           (WorkOf(probe).units * probe.length);
  }

  Device& device_;
  const DeviceInfo info_;
  const PrepareOptions& options_;
  DeviceSpeed speed_;
};

}  // namespace

Result<DeviceSpeed> Calibrate(Device& device, const PrepareOptions& options) {
  return Calibration(device, options).Run();
}

}  // namespace nnd::daemon
