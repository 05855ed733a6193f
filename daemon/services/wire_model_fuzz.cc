// A graph as a client sends it: decoded, validated, compiled and run, with inputs of zeros.
#include <algorithm>
#include <cstring>

#include "core/ipc/messages/runtime.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "daemon/execute/compilation.h"
#include "tools/random_graph/random_graph.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace nnd::daemon {
namespace {

constexpr uint64_t kMemoryBytes = 8 << 20;
constexpr uint64_t kOutputBytes = 16 << 10;
constexpr uint64_t kLimitNs = 200'000'000;

Status CompileAndRun(std::string_view bytes) {
  static const PlanDevice cpu{CreateTunedDevice()};
  static const PlanDevice reference{CreateReferenceDevice()};
  const auto graph = std::make_shared<Graph>();
  NND_TRY(ipc::Decode(bytes, *graph));
  NND_TRY(ValidateGraph(*graph).status());
  const auto account = std::make_shared<MemoryAccount>("the fuzzer's limit", kMemoryBytes);
  CompileRequest request{.cpu = cpu, .reference = reference};
  request.options.deadline = Deadline::After(kLimitNs);
  request.options.account = account;
  NND_ASSIGN(const auto compiled, Compile(graph, std::move(request)));

  std::vector<Buffer> buffers;
  const auto bind = [&](uint64_t size_bytes, const Shape& shape) -> Result<Argument> {
    NND_ASSIGN(buffers.emplace_back(), Buffer::Allocate(size_bytes, account, "an argument"));
    return Argument{.data = buffers.back().data(), .size_bytes = size_bytes, .shape = shape};
  };
  const Subgraph& main = graph->main();
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<OutputShape> shapes;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    Shape shape = main.input(i).shape.has_rank() ? main.input(i).shape : Shape{2};
    for (size_t axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
    NND_ASSIGN(inputs.emplace_back(), bind(SizeBytes(main.input(i).type, shape), shape));
  }
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    const Operand& output = main.output(i);
    const uint64_t size =
        output.shape.known() ? SizeBytes(output.type, output.shape) : kOutputBytes;
    NND_ASSIGN(outputs.emplace_back(), bind(size, output.shape));
    shapes.push_back({output.shape});
  }
  Outcome outcome{.output_shapes = shapes};
  return compiled->Execute(
      {.inputs = inputs, .outputs = outputs, .deadline = Deadline::After(kLimitNs)}, outcome);
}

}  // namespace
}  // namespace nnd::daemon

/// Now and then starts from a valid graph, which random bytes would never reach.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (seed % 200 == 0) {
    const auto made = nnd::RandomGraph(seed, {.operations = 1 + seed / 200 % 3, .max_dim = 4});
    if (std::string bytes;
        made && nnd::ipc::Encode(made->graph, bytes).ok() && bytes.size() <= max_size) {
      return std::ranges::copy(bytes, data).out - data;
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static_cast<void>(nnd::daemon::CompileAndRun({reinterpret_cast<const char*>(data), size}));
  return 0;
}
