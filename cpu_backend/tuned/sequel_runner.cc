#include "cpu_backend/tuned/sequel_runner.h"

#include "cpu_backend/reference/pacer.h"

namespace nnd::tuned {
namespace {

/// Each level holds a copy of the rest of the graph, so deeper ones are interpreted.
constexpr int kMaxSequelDepth = 32;

class InterpretedSequel final : public SequelRunner {
 public:
  InterpretedSequel(Sequel sequel, const ModelContext& context)
      : SequelRunner(sequel), sequel_(std::move(sequel)), account_(context.target.account) {}

  Result<std::vector<Value>> Run(std::vector<Value> inputs,
                                 std::span<const Argument* const> /*destinations*/, Team& team,
                                 ExecutionObserver* observer) const override {
    const Subgraph& main = sequel_.graph.main();
    std::vector<Value> values;
    for (const Operand& operand : main.operands) values.push_back({Tensor::Declared(operand), {}});
    for (size_t i = 0; i < inputs.size(); ++i) {
      Value& value = values[main.inputs[i]] = std::move(inputs[i]);
      const Tensor& given = value.tensor;
      if (value.storage == nullptr) {
        const auto copy = [&]() -> Status {
          NND_ASSIGN(value, CopyArgument(main.input(i), {given.data, 0, given.shape}, account_));
          return {};
        };
        NND_TRY(RunPaced([&] { return team.Checkpoint(); }, copy));
      }
      value.tensor.operand = &main.input(i);
    }
    Interpreter interpreter(sequel_.graph, KernelTable::Standard(), team.request(), account_);
    for (size_t at = 0; at < main.operations.size(); ++at) {
      NND_TRY(team.Checkpoint());
      const Operation& operation = main.operations[at];
      std::vector<Value> arguments;
      for (const uint32_t input : operation.inputs) arguments.push_back(values[input]);
      const uint64_t start_ns = observer != nullptr ? NowNs() : 0;
      Result<std::vector<Value>> results = interpreter.RunOperation(main, operation, arguments);
      if (!results.ok()) return InOperation(results.status(), main, operation, sequel_.origins[at]);
      for (size_t i = 0; i < results->size(); ++i) {
        values[operation.outputs[i]] = std::move((*results)[i]);
      }
      if (observer != nullptr) {
        observer->OnOperation(sequel_.origins[at], "reference", start_ns, NowNs());
      }
    }
    std::vector<Value> outputs;
    for (const uint32_t output : main.outputs) outputs.push_back(std::move(values[output]));
    return outputs;
  }

 private:
  const Sequel sequel_;
  const std::shared_ptr<MemoryAccount> account_;
};

class CompiledSequel final : public SequelRunner {
 public:
  CompiledSequel(Sequel sequel, ModelContext& context, int depth, bool varies)
      : SequelRunner(sequel),
        graph_(std::make_shared<const Graph>(std::move(sequel.graph)), context,
               {std::move(sequel.origins), depth, varies}) {}

  Result<std::vector<Value>> Run(std::vector<Value> inputs,
                                 std::span<const Argument* const> destinations, Team& team,
                                 ExecutionObserver* observer) const override {
    return graph_.Run(std::move(inputs), destinations, team, observer);
  }

 private:
  const CompiledGraph graph_;
};

}  // namespace

std::unique_ptr<SequelRunner> RunAlone(Sequel sequel, ModelContext& context, int depth) {
  if (depth <= kMaxSequelDepth && sequel.graph.main().operations[0].type == OpType::kWhile) {
    return RunLoop(std::move(sequel), context, depth);
  }
  return std::make_unique<InterpretedSequel>(std::move(sequel), context);
}

std::unique_ptr<SequelRunner> RunLater(Sequel sequel, ModelContext& context, int depth,
                                       bool varies) {
  if (depth > kMaxSequelDepth)
    return std::make_unique<InterpretedSequel>(std::move(sequel), context);
  return std::make_unique<CompiledSequel>(std::move(sequel), context, depth, varies);
}

}  // namespace nnd::tuned
