#include "cpu_backend/reference/interpreter.h"

#include <algorithm>

#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// Gives a kernel heap memory for its outputs and scratch.
class HeapHost final : public KernelHost {
 public:
  HeapHost(std::span<Tensor> outputs, const LoopTimer& loops,
           const std::shared_ptr<MemoryAccount>& account)
      : outputs_(outputs), loops_(loops), account_(account), results_(outputs.size()) {}

  Status AllocateOutput(size_t index) override {
    Tensor& output = outputs_[index];
    NND_ASSIGN(Buffer buffer, Buffer::Allocate(output.size_bytes(), account_, "an output"));
    output.data = buffer.data();
    results_[index] = {output, std::make_shared<const Buffer>(std::move(buffer))};
    return {};
  }

  Result<std::byte*> AllocateScratch(uint64_t size_bytes) override {
    NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, account_, "working memory"));
    return scratch_.emplace_back(std::move(buffer)).data();
  }

  Status Checkpoint() override { return loops_.Checkpoint(); }

  Result<std::vector<Value>> TakeResults() {
    for (size_t index = 0; index < results_.size(); ++index) {
      if (!results_[index].storage) return OpFailed("the kernel did not write output {}", index);
    }
    return std::move(results_);
  }

 private:
  std::span<Tensor> outputs_;
  const LoopTimer& loops_;
  const std::shared_ptr<MemoryAccount>& account_;
  std::vector<Value> results_;
  std::vector<Buffer> scratch_;
};

/// Lets a value from another subgraph stand for `operand`.
Result<Value> Rebind(Value value, const Operand& operand, std::string_view side, size_t index) {
  if (!value.tensor.omitted && !operand.shape.CompatibleWith(value.tensor.shape)) {
    return OpFailed("{} {} has shape {}, but is declared as {}", side, index,
                    ToString(value.tensor.shape), ToString(operand.shape));
  }
  value.tensor.operand = &operand;
  return value;
}

Result<bool> ReadCondition(const Value& value) {
  return OpContext(OpType::kIf, {&value.tensor, 1}, {}).Bool(0);
}

}  // namespace

Result<std::vector<Value>> Interpreter::RunSubgraph(uint32_t index, std::span<const Value> inputs) {
  const Subgraph& subgraph = graph_.subgraphs[index];
  std::vector<Value> values;
  values.reserve(subgraph.operands.size());
  for (const Operand& operand : subgraph.operands)
    values.push_back({Tensor::Declared(operand), {}});
  for (size_t i = 0; i < inputs.size(); ++i) {
    NND_ASSIGN(values[subgraph.inputs[i]], Rebind(inputs[i], subgraph.input(i), "input", i));
  }
  std::vector<uint32_t> readers(values.size());
  for (const Operation& operation : subgraph.operations) {
    for (const uint32_t input : operation.inputs) ++readers[input];
  }
  for (const uint32_t output : subgraph.outputs) ++readers[output];

  ExecutionObserver* const observer = index == 0 ? request_.observer : nullptr;
  for (uint32_t at = 0; at < subgraph.operations.size(); ++at) {
    const Operation& operation = subgraph.operations[at];
    std::vector<Value> arguments;
    for (const uint32_t input : operation.inputs) {
      arguments.push_back(--readers[input] == 0 ? std::move(values[input]) : values[input]);
    }
    const uint64_t start_ns = observer != nullptr ? NowNs() : 0;
    Result<std::vector<Value>> results = RunOperation(subgraph, operation, arguments);
    if (!results.ok()) return InOperation(results.status(), subgraph, operation, at);
    if (observer != nullptr) observer->OnOperation(at, "reference", start_ns, NowNs());
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const uint32_t output = operation.outputs[i];
      if (readers[output] > 0) values[output] = std::move((*results)[i]);
    }
  }
  std::vector<Value> outputs;
  for (const uint32_t output : subgraph.outputs) outputs.push_back(std::move(values[output]));
  return outputs;
}

Result<std::vector<Value>> Interpreter::RunOperation(const Subgraph& subgraph,
                                                     const Operation& operation,
                                                     std::span<const Value> inputs) {
  std::vector<Tensor> outputs;
  for (const uint32_t index : operation.outputs) {
    outputs.push_back(Tensor::Declared(subgraph.operands[index]));
  }
  HeapHost host(outputs, loops_, account_);
  NND_TRY(host.Checkpoint());
  if (IsControlFlow(operation.type)) {
    NND_ASSIGN(std::vector<Value> results,
               operation.type == OpType::kIf ? RunIf(inputs) : RunWhile(inputs, outputs.size()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].tensor.omitted) return BadData("output {} comes from an omitted input", i);
      NND_ASSIGN(results[i], Rebind(std::move(results[i]), *outputs[i].operand, "output", i));
    }
    return results;
  }

  const Kernel* kernel = kernels_.Find(graph_, operation.type);
  if (kernel == nullptr) return Unsupported("there is no kernel for it");
  std::vector<Tensor> tensors;
  for (const Value& input : inputs) tensors.push_back(input.tensor);
  const KernelContext op(OpContext(operation.type, tensors, outputs), host);
  if (const OpSpec* spec = FindOp(operation.type)) {
    NND_TRY(InferShapes(*spec, op));
    if (!spec->shapes_depend_on_data) {
      for (size_t index = 0; index < outputs.size(); ++index) NND_TRY(host.AllocateOutput(index));
      if (std::all_of(outputs.begin(), outputs.end(),
                      [](const Tensor& output) { return output.elements() == 0; })) {
        return host.TakeResults();
      }
    }
  }
  NND_TRY(RunKernel(*kernel, op));
  return host.TakeResults();
}

Result<std::vector<Value>> Interpreter::RunIf(std::span<const Value> inputs) {
  NND_ASSIGN(const bool condition, ReadCondition(inputs[0]));
  return RunSubgraph(inputs[condition ? 1 : 2].tensor.operand->subgraph, inputs.subspan(3));
}

Result<std::vector<Value>> Interpreter::RunWhile(std::span<const Value> inputs,
                                                 size_t output_count) {
  std::vector<Value> state(inputs.begin() + 2, inputs.end());
  const auto iterate = [&]() -> Status {
    while (true) {
      NND_ASSIGN(const auto verdict, RunSubgraph(inputs[0].tensor.operand->subgraph, state));
      NND_ASSIGN(const bool more, ReadCondition(verdict[0]));
      if (!more) return {};
      NND_ASSIGN(auto updated, RunSubgraph(inputs[1].tensor.operand->subgraph, state));
      std::move(updated.begin(), updated.end(), state.begin());
    }
  };
  NND_TRY(loops_.Time(iterate));
  state.resize(output_count);
  return state;
}

Result<Value> CopyArgument(const Operand& operand, const Argument& argument,
                           const std::shared_ptr<MemoryAccount>& account) {
  Tensor tensor{.operand = &operand, .shape = argument.shape, .omitted = argument.omitted};
  if (argument.omitted) return Value{tensor, {}};
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(tensor.size_bytes(), account, "an input"));
  CopyPaced(argument.data, buffer.size(), buffer.data());
  tensor.data = buffer.data();
  return Value{tensor, std::make_shared<const Buffer>(std::move(buffer))};
}

Status DeliverOutputs(std::span<const Value> results, const Request& request, Outcome& outcome) {
  Status status;
  for (size_t index = 0; index < results.size(); ++index) {
    const Tensor& result = results[index].tensor;
    const Argument& output = request.outputs[index];
    if (!output.shape.CompatibleWith(result.shape)) {
      return OpFailed("output {} has shape {}, but is bound as {}", index, ToString(result.shape),
                      ToString(output.shape));
    }
    const bool fits = output.omitted || result.size_bytes() <= output.size_bytes;
    outcome.output_shapes[index] = {result.shape, fits};
    if (!fits) {
      status = Fail(Code::kOutputInsufficientSize, "output {} needs {} bytes, but has {}", index,
                    result.size_bytes(), output.size_bytes);
    } else if (!output.omitted && result.data != nullptr && result.data != output.data) {
      NND_TRY(RunPaced([&] { return request.Checkpoint(); },
                       [&] {
                         CopyPaced(result.data, result.size_bytes(), output.data);
                         return Status();
                       }));
    }
  }
  return status;
}

}  // namespace nnd
