// What reaching a driver costs, beside a bare futex ping-pong. Prints the table of docs/drivers.md.
#include <fmt/core.h>

#include "tests/support/latency.h"
#include "tests/support/test_driver.h"

namespace nnd {
namespace {

constexpr uint64_t kFourBytes = 4 * sizeof(float);

enum class Binding : uint8_t { kPointer, kSealedMemory };

/// Times a reusable execution of `graph`, which gives `factor` times the last 4 floats of its
/// input.
Latency Time(Graph graph, float factor, Binding binding) {
  const uint64_t input_bytes = SizeBytes(OperandType::kTensorFloat32, graph.main().input(0).shape);
  const Model model = OrThrow(Model::Create(std::move(graph)));
  Execution execution(OrThrow(Compilation::Create(model, {.devices = {"npu"}})));
  const Memory input = OrThrow(Memory::Allocate(input_bytes));
  const Memory output = OrThrow(Memory::Allocate(kFourBytes));
  Require(
      binding == Binding::kPointer
          ? execution.SetInput(0, input.bytes()).ok() && execution.SetOutput(0, output.bytes()).ok()
          : execution.SetInput(0, MemoryRegion{input, 0, input_bytes}).ok() &&
                execution.SetOutput(0, MemoryRegion{output, 0, kFourBytes}).ok(),
      "cannot bind the arguments");
  float& last = input.as<float>().back();
  return Measure([&] {
    last += 1;
    Require(execution.Compute().ok() && output.as<float>()[3] == factor * last, "a wrong answer");
  });
}

void PrintSums(std::string_view prefix) {
  const TestDaemon daemon;
  const TestDriver driver("minimal");
  const Latency futex = FutexPingPong();
  PrintRow(fmt::format("{}: futex ping-pong", prefix), futex);
  for (const auto& [name, binding] :
       {std::pair{"by pointer", Binding::kPointer}, {"in sealed memory", Binding::kSealedMemory}}) {
    const Latency sum = Time(DoublingGraph(4), 2, binding);
    PrintRow(fmt::format("{}: ADD, {}", prefix, name), sum,
             fmt::format("{:.1f}× the ping-pong", sum.median_us / futex.median_us));
  }
}

/// The work does not grow with the input, so the time does only if it is copied.
Latency TimeTail(int32_t size_bytes) {
  const int32_t count = size_bytes / int32_t{sizeof(float)};
  GraphBuilder builder;
  const auto index = [&](int32_t value) {
    return builder.Constant(OperandType::kTensorInt32, {1}, Bytes::Of<int32_t>({value}));
  };
  const uint32_t x = builder.Input(OperandType::kTensorFloat32, {count});
  builder.MarkOutput(builder.Apply(OpType::kSlice, {x, index(count - 4), index(4)}, {4}));
  return Time(builder.Build(), 1, Binding::kSealedMemory);
}

void PrintTails() {
  const TestDaemon daemon;
  const TestDriver driver("sim", {"--tuned-threads", "1"});  // The reference copies its inputs.
  const Latency small = TimeTail(1 << 10);
  const Latency large = TimeTail(64 << 20);
  PrintRow("SLICE of 1 KB of sealed memory", small);
  PrintRow("SLICE of 64 MB of sealed memory", large,
           fmt::format("{:.2f}× that of 1 KB", large.median_us / small.median_us));
}

}  // namespace
}  // namespace nnd

int main() {
  nnd::PrintLatencyHeading();
  nnd::PrintSums("All cores");
  nnd::PrintTails();
  nnd::PinToOneCore();
  nnd::PrintSums("One core");
}
