// For this folder's tests: devices in the same process, which count their work and fail on demand.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "core/base/errors.h"
#include "core/graph/support.h"
#include "core/memory/fence.h"
#include "core/memory/pool.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "daemon/execute/compilation.h"
#include "tests/support/expect.h"
#include "tests/support/graphs.h"

namespace nnd::daemon {

class FakeBuffer final : public DeviceBuffer {
 public:
  Status CopyFrom(std::span<const std::byte> from, const Shape& /*shape*/) override {
    ++copies;
    std::ranges::copy(from, bytes.begin());
    return {};
  }
  Status CopyTo(std::span<std::byte> to) override {
    ++copies;
    std::copy_n(bytes.begin(), to.size(), to.begin());
    return {};
  }

  std::vector<std::byte> bytes = std::vector<std::byte>(1024);
  int copies = 0;
};

/// Computes with the reference kernels. It fails the test if it is shown what it cannot understand.
class FakeDriver final : public Device {
 public:
  DeviceInfo Describe() const override { return info; }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    Inspect(graph);
    NND_TRY(answer_error);
    return SupportWithSubgraphs(graph, [&](const Subgraph&, const Operation& operation) {
      return Support{supports(operation.type)};
    });
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    NND_ASSIGN(const auto answers, GetSupportedOperations(*graph));
    EXPECT_TRUE(std::ranges::all_of(answers, &Support::supported));
    if (on_prepare) NND_TRY(on_prepare(*graph));
    ++compilations;
    NND_ASSIGN(auto real, CreateReferenceDevice()->Prepare(std::move(graph), options));
    return std::make_shared<Model>(*this, std::move(real));
  }

  Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& /*operand*/,
                                                 std::span<const BufferRole> roles) override {
    last_roles.assign(roles.begin(), roles.end());
    return last_buffer = std::make_shared<FakeBuffer>();
  }

  DeviceInfo info;
  std::function<bool(OpType)> supports = [](OpType) { return true; };
  Status answer_error;
  std::function<Status(const Graph&)> on_prepare;
  /// Sees each execution first. An error takes the place of the real work.
  std::function<Status(const Request&, Outcome&)> on_execute;
  std::atomic<int> compilations = 0;
  std::atomic<int> executions = 0;
  std::atomic<int> fallbacks = 0;
  std::vector<BufferRole> last_roles;
  std::shared_ptr<FakeBuffer> last_buffer;

 private:
  class Model final : public PreparedModel {
   public:
    Model(FakeDriver& driver, std::shared_ptr<PreparedModel> real)
        : driver_(driver), real_(std::move(real)) {}

    Status Execute(const Request& given, Outcome& outcome) const override {
      ++driver_.executions;
      if (driver_.on_execute) NND_TRY(driver_.on_execute(given, outcome));
      const std::vector<Argument> inputs = InMemory(given.inputs);
      const std::vector<Argument> outputs = InMemory(given.outputs);
      Request request = given;
      request.inputs = inputs;
      request.outputs = outputs;
      NND_TRY(OpenFences(request));
      return real_->Execute(request, outcome);
    }

   private:
    std::vector<Argument> InMemory(std::span<const Argument> given) const {
      std::vector<Argument> arguments(given.begin(), given.end());
      for (Argument& argument : arguments) {
        if (argument.device_buffer == nullptr) continue;
        EXPECT_EQ(argument.device_buffer, driver_.last_buffer.get());
        argument.data = driver_.last_buffer->bytes.data();
        argument.size_bytes = driver_.last_buffer->bytes.size();
      }
      return arguments;
    }

    FakeDriver& driver_;
    std::shared_ptr<PreparedModel> real_;
  };

  void Inspect(const Graph& graph) const {
    ASSERT_ASSIGN(const FeatureLevel level, ValidateGraph(graph));
    EXPECT_LE(level, info.feature_level);
  }
};

/// A CPU, the reference, and whatever drivers a test adds. It must outlive its compilations.
class Machine {
 public:
  Machine() {
    cpu->info = DescribeCpuDevice("nnd-cpu");
    reference->info = DescribeCpuDevice("nnapi-reference");
    request.cpu = HandleOf(cpu);
    request.reference = HandleOf(reference);
    request.settings.placement = Placement::kDeclared;
  }

  /// It claims to be better than the CPU. With no `types`, it supports everything.
  FakeDriver& AddDriver(const std::vector<OpType>& types = {}) {
    const auto driver = std::make_shared<FakeDriver>();
    driver->info = {.name = fmt::format("npu{}", request.devices.size()),
                    .capabilities = Capabilities::Uniform({0.1, 0.1})};
    driver->supports = [=](OpType type) {
      return types.empty() || std::ranges::count(types, type) > 0;
    };
    request.devices.push_back(HandleOf(driver));
    return *driver;
  }

  Result<std::shared_ptr<PlannedModel>> Compile(Graph graph) const {
    NND_TRY(ValidateGraph(graph).status());
    return daemon::Compile(std::make_shared<const Graph>(std::move(graph)), request);
  }

  Result<std::vector<TestTensor>> Run(const Graph& graph,
                                      const std::vector<TestTensor>& inputs) const {
    NND_ASSIGN(const auto model, Compile(graph));
    return RunPrepared(*model, graph, inputs);
  }

  const std::shared_ptr<FakeDriver> cpu = std::make_shared<FakeDriver>();
  const std::shared_ptr<FakeDriver> reference = std::make_shared<FakeDriver>();
  CompileRequest request;

 private:
  static PlanDevice HandleOf(const std::shared_ptr<FakeDriver>& driver) {
    return {.device = driver, .on_fallback = [driver](const Status&) { ++driver->fallbacks; }};
  }
};

/// The arguments of one execution, all in a pool, for a test to change before it runs.
struct Call {
  /// Each output gets `output_bytes`.
  Call(const Graph& graph, const std::vector<TestTensor>& values, uint64_t output_bytes = 16)
      : pool(*Pool::Create("test", 1 << 20)) {
    uint64_t offset = 0;
    const auto place = [&](uint64_t bytes, const Shape& shape) {
      std::byte* const data = pool->data() + std::exchange(offset, offset + RoundUp(bytes, 64));
      return Argument{.data = data, .size_bytes = bytes, .shape = shape, .pool = pool.get()};
    };
    for (const TestTensor& value : values) {
      inputs.push_back(place(value.value.size(), value.shape));
      std::ranges::copy(value.value.view(), inputs.back().data);
    }
    for (const uint32_t output : graph.main().outputs) {
      outputs.push_back(place(output_bytes, graph.main().operands[output].shape));
    }
    shapes.resize(outputs.size());
  }

  Status Run(const PreparedModel& model, Request request = {}) {
    request.inputs = inputs;
    request.outputs = outputs;
    for (size_t i = 0; i < outputs.size(); ++i) shapes[i] = {outputs[i].shape};
    outcome = {.output_shapes = shapes};
    return model.Execute(request, outcome);
  }

  std::vector<float> Floats(size_t output = 0) const {
    const float* const values = outputs[output].as<float>();
    return {values, values + shapes[output].shape.elements()};
  }

  std::shared_ptr<Pool> pool;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<OutputShape> shapes;
  Outcome outcome;
};

}  // namespace nnd::daemon
