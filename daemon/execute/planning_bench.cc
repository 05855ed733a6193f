// Prints how long a compilation takes, less the devices' own work, for graphs of growing size.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "core/graph/support.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "daemon/execute/compilation.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"

namespace nnd::daemon {
namespace {

constexpr int kRepeats = 5;
constexpr OpType kTypes[] = {OpType::kAdd, OpType::kMul, OpType::kSub, OpType::kDiv};

/// Answers at once, and compiles nothing.
class IdleDevice final : public Device {
 public:
  IdleDevice(DeviceInfo info, std::optional<OpType> gap) : info_(std::move(info)), gap_(gap) {}

  DeviceInfo Describe() const override { return info_; }
  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return SupportWithSubgraphs(graph, [&](const Subgraph&, const Operation& operation) {
      return Support{operation.type != gap_};
    });
  }
  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> /*graph*/,
                                                 const PrepareOptions& /*options*/) override {
    return std::shared_ptr<PreparedModel>();
  }

 private:
  DeviceInfo info_;
  std::optional<OpType> gap_;
};

/// Each operation reads the one before it, and one of the eight before that.
Graph Braid(uint32_t operations) {
  std::mt19937 random(operations);
  GraphBuilder builder;
  const Shape shape{100'000};
  std::vector values{builder.Input(OperandType::kTensorFloat32, shape)};
  while (values.size() <= operations) {
    const uint32_t other =
        values[values.size() - 1 - random() % std::min<size_t>(values.size(), 9)];
    values.push_back(builder.Apply(kTypes[random() % std::size(kTypes)],
                                   {values.back(), other, builder.Int32(0)}, shape));
  }
  builder.MarkOutput(values.back());
  return builder.Build();
}

CompileRequest RequestFor(size_t drivers, Placement placement) {
  CompileRequest request{.settings = {.placement = placement},
                         .calibrations = std::make_shared<CalibrationStore>("")};
  const auto add = [&](const DeviceInfo& info, std::optional<OpType> gap, DeviceSpeed speed) {
    std::ignore = request.calibrations->FindOrMeasure(info, 0, [&] { return speed; });
    return PlanDevice{std::make_shared<IdleDevice>(info, gap)};
  };
  request.cpu = add(DescribeCpuDevice("nnd-cpu"), {}, {});
  request.reference = add(DescribeCpuDevice("nnapi-reference"), {}, {});
  for (size_t i = 0; i < drivers; ++i) {
    request.devices.push_back(
        add({.name = fmt::format("npu{}", i), .capabilities = Capabilities::Uniform({0.1, 0.1})},
            kTypes[i], {.call_ns = 20'000, .byte_ns = 0.01, .unit_ns = {}}));
  }
  return request;
}

double ThreadMs() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

Result<std::string> Measure(const std::shared_ptr<const Graph>& graph,
                            const CompileRequest& request) {
  double best_ms = 1e300;
  size_t steps = 0;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const double start_ms = ThreadMs();
    NND_ASSIGN(const auto model, Compile(graph, request));
    best_ms = std::min(best_ms, ThreadMs() - start_ms);
    steps = model->DescribePlans().at(0).steps.size();
  }
  return fmt::format("{:.2f} ms ({})", best_ms, steps);
}

Status Run() {
  const CompileRequest requests[] = {RequestFor(0, Placement::kCost),
                                     RequestFor(2, Placement::kDeclared),
                                     RequestFor(2, Placement::kCost)};
  fmt::print("| Operations | No driver | Two drivers, `declared` | Two drivers, `cost` |\n");
  fmt::print("| ---: | ---: | ---: | ---: |\n");
  for (const uint32_t operations : {100, 1000, 3000, 10'000}) {
    const auto graph = std::make_shared<const Graph>(Braid(operations));
    NND_TRY(ValidateGraph(*graph).status());
    fmt::print("| {} |", operations);
    for (const CompileRequest& request : requests) {
      NND_ASSIGN(const std::string cell, Measure(graph, request));
      fmt::print(" {} |", cell);
    }
    fmt::print("\n");
  }
  return {};
}

}  // namespace
}  // namespace nnd::daemon

int main() {
  const nnd::Status status = nnd::daemon::Run();
  if (!status.ok()) fmt::print(stderr, "{}\n", status.message());
  return status.ok() ? 0 : 1;
}
