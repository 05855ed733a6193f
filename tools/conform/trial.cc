#include "tools/conform/trial.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/memory/buffer.h"
#include "core/memory/fence.h"

namespace nnd::conform {
namespace {

constexpr std::byte kGuardByte{0xa5};
constexpr uint64_t kGuardBytes = 64;

const Graph& GraphOf(const Compilation& compilation) { return compilation.model().graph(); }

/// `run` is given an execution on shared memory, and a function that writes the inputs there.
template <typename Run>
Result<Values> RunShared(const Compilation& compilation, const Values& inputs, Run run) {
  Execution execution(compilation);
  NND_ASSIGN(SharedArguments arguments, SharedArguments::Bind(GraphOf(compilation), execution));
  NND_TRY(run(execution, [&] { arguments.Write(inputs); }));
  return arguments.Read();
}

Result<Values> RunAsynchronously(const Compilation& compilation, const Values& inputs) {
  return RunShared(compilation, inputs, [](Execution& execution, auto write) -> Status {
    write();
    NND_ASSIGN(const Event event, execution.Start());
    return event.Wait();
  });
}

Result<Values> RunInBurst(const Compilation& compilation, const Values& inputs) {
  NND_ASSIGN(Burst burst, Burst::Create(compilation));
  return RunShared(compilation, inputs, [&](Execution& execution, auto write) {
    write();
    NND_TRY(execution.Compute(burst));
    write();
    return execution.Compute(burst);
  });
}

Result<Values> RunFenced(const Compilation& compilation, const Values& inputs) {
  NND_ASSIGN(FencePair gate, CreateFence());
  NND_ASSIGN(const Event dependency, Event::FromFence(gate.fence.get()));
  return RunShared(compilation, inputs, [&](Execution& execution, auto write) -> Status {
    NND_ASSIGN(const Event event, execution.StartAfter({&dependency, 1}));
    // A driver that does not wait for the fence has had time to read the guard pattern instead.
    NND_TRY(ListDevices().status());
    write();
    SignalFence(std::move(gate.signaller), Code::kOk);
    return event.Wait();
  });
}

Result<Memory> DeviceMemory(const Compilation& compilation, bool is_input, size_t index) {
  MemoryDesc desc;
  NND_TRY(desc.AddRole({compilation, is_input, static_cast<uint32_t>(index)}));
  return Memory::FromDesc(desc);
}

Result<Values> RunOnDeviceMemory(const Compilation& compilation, const Values& inputs) {
  const Subgraph& main = GraphOf(compilation).main();
  Execution execution(compilation);
  for (size_t i = 0; i < inputs.size(); ++i) {
    NND_ASSIGN(const Memory host, Memory::Allocate(inputs[i].bytes.size()));
    std::ranges::copy(inputs[i].bytes.view(), host.bytes().begin());
    NND_ASSIGN(const Memory memory, DeviceMemory(compilation, true, i));
    NND_TRY(host.CopyTo(memory));
    NND_TRY(execution.SetInput(i, MemoryRegion{memory}));
  }
  std::vector<Memory> memories;
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    NND_ASSIGN(const Memory memory, DeviceMemory(compilation, false, i));
    NND_TRY(execution.SetOutput(i, MemoryRegion{memories.emplace_back(memory)}));
  }
  NND_TRY(execution.Compute());
  Values outputs;
  for (size_t i = 0; i < memories.size(); ++i) {
    const Operand& operand = main.output(i);
    NND_ASSIGN(const Memory host, Memory::Allocate(SizeBytes(operand.type, operand.shape)));
    NND_TRY(memories[i].CopyTo(host));
    outputs.push_back({operand.shape, Bytes::Copy(host.bytes())});
  }
  return outputs;
}

constexpr Mode kModes[] = {{"synchronous", Compute},
                           {"asynchronous", RunAsynchronously},
                           {"burst", RunInBurst},
                           {"fenced", RunFenced},
                           {"device-memory", RunOnDeviceMemory}};

}  // namespace

std::span<const Mode> AllModes() { return kModes; }

Result<Compilation> Compile(const Graph& graph, const CompileOptions& options) {
  NND_ASSIGN(const Model model, Model::Create(graph));
  return Compilation::Create(model, options);
}

Result<Compilation> CompileForReference(const Graph& graph) {
  return Compile(graph, {.devices = {"nnapi-reference"}});
}

Result<Values> Compute(const Compilation& compilation, const Values& inputs) {
  const Subgraph& main = GraphOf(compilation).main();
  Execution execution(compilation);
  for (size_t i = 0; i < inputs.size(); ++i) {
    NND_TRY(execution.SetInput(i, inputs[i].bytes.view(), inputs[i].shape));
  }
  std::vector<std::vector<std::byte>> buffers(main.outputs.size());
  const auto fit = [&](size_t index, const Shape& shape) {
    const uint64_t size_bytes = shape.known() ? SizeBytes(main.output(index).type, shape) : 1;
    const bool grew = size_bytes > buffers[index].size();
    if (grew) buffers[index].resize(size_bytes, kGuardByte);
    return grew;
  };
  for (size_t i = 0; i < buffers.size(); ++i) fit(i, main.output(i).shape);
  for (bool grew = true; grew;) {
    for (size_t i = 0; i < buffers.size(); ++i) NND_TRY(execution.SetOutput(i, buffers[i]));
    Status status = execution.Compute();
    grew = false;
    for (size_t i = 0; status.code() == Code::kOutputInsufficientSize && i < buffers.size(); ++i) {
      grew |= fit(i, execution.output_shapes()[i].shape);
    }
    if (!grew) NND_TRY(std::move(status));
  }
  Values outputs;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Shape& shape = execution.output_shapes()[i].shape;
    const uint64_t size_bytes = SizeBytes(main.output(i).type, shape);
    outputs.push_back({shape, Bytes::Copy(std::span(buffers[i]).first(size_bytes))});
  }
  return outputs;
}

Result<Values> Evaluate(const GraphCase& graph_case, const CompileOptions& options) {
  NND_ASSIGN(const Compilation compilation, Compile(graph_case.graph, options));
  return Compute(compilation, graph_case.inputs);
}

Result<Values> EvaluateOnReference(const GraphCase& graph_case) {
  NND_ASSIGN(const Compilation compilation, CompileForReference(graph_case.graph));
  return Compute(compilation, graph_case.inputs);
}

Result<SharedArguments> SharedArguments::Bind(const Graph& graph, Execution& execution) {
  const Subgraph& main = graph.main();
  uint64_t end = kGuardBytes;
  const auto lay_out = [&](const std::vector<uint32_t>& indices) {
    std::vector<Place> places;
    for (const uint32_t index : indices) {
      const Operand& operand = main.operands[index];
      // Aligned for the element type and no further, which is all that a driver may count on.
      const uint64_t offset = end + ElementBytes(operand.type);
      places.push_back({offset, SizeBytes(operand.type, operand.shape), operand.shape});
      end = RoundUp(offset + places.back().size_bytes + kGuardBytes, kGuardBytes);
    }
    return places;
  };
  std::vector<Place> inputs = lay_out(main.inputs);
  std::vector<Place> outputs = lay_out(main.outputs);
  NND_ASSIGN(const Memory memory, Memory::Allocate(end));
  std::ranges::fill(memory.bytes(), kGuardByte);
  for (size_t i = 0; i < inputs.size(); ++i) {
    NND_TRY(execution.SetInput(i, MemoryRegion{memory, inputs[i].offset, inputs[i].size_bytes}));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    NND_TRY(execution.SetOutput(i, MemoryRegion{memory, outputs[i].offset, outputs[i].size_bytes}));
  }
  SharedArguments arguments(memory);
  arguments.inputs_ = std::move(inputs);
  arguments.outputs_ = std::move(outputs);
  return arguments;
}

void SharedArguments::Write(const Values& inputs) {
  written_.assign(memory_.bytes().size(), kGuardByte);
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::ranges::copy(inputs[i].bytes.view(), &written_[inputs_[i].offset]);
  }
  std::ranges::copy(written_, memory_.bytes().begin());
}

Result<Values> SharedArguments::Read() const {
  std::vector<std::byte> expected = written_;
  Values outputs;
  for (const Place& place : outputs_) {
    const std::span<const std::byte> bytes =
        memory_.bytes().subspan(place.offset, place.size_bytes);
    outputs.push_back({place.shape, Bytes::Copy(bytes)});
    std::ranges::copy(bytes, &expected[place.offset]);
  }
  if (!std::ranges::equal(expected, memory_.bytes())) {
    return OpFailed("an input, or memory beside an output, was written to");
  }
  return outputs;
}

}  // namespace nnd::conform
