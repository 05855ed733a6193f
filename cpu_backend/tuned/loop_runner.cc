// Runs a WHILE whose shapes change, with a CompiledGraph for its condition and one for its body.
#include <algorithm>

#include "core/graph/extract.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/tuned/sequel_runner.h"

namespace nnd::tuned {
namespace {

/// The pieces that a loop has appended to a tensor, along its first axis.
class Collection {
 public:
  explicit Collection(const Operand& operand) : whole_{.operand = &operand} {}

  Status Append(const Tensor& piece, const std::shared_ptr<MemoryAccount>& account, Team& team) {
    return RunPaced([&] { return team.Checkpoint(); }, [&] { return Copy(piece, account); });
  }

  Value Finish() && { return {whole_, std::make_shared<const Buffer>(std::move(storage_))}; }

 private:
  Status Copy(const Tensor& piece, const std::shared_ptr<MemoryAccount>& account) {
    Shape shape = piece.shape;
    const uint64_t used_bytes = whole_.data != nullptr ? whole_.size_bytes() : 0;
    if (whole_.data != nullptr) {
      if (shape.rank() != whole_.rank() ||
          !std::equal(shape.begin() + 1, shape.end(), whole_.shape.begin() + 1)) {
        return BadData("a tensor of shape {} is appended to one of shape {}", ToString(shape),
                       ToString(whole_.shape));
      }
      shape[0] += whole_.shape[0];
    }
    NND_TRY(Shape::Checked(shape.dims()).status());
    const uint64_t needed_bytes = SizeBytes(whole_.type(), shape);
    if (whole_.data == nullptr || needed_bytes > storage_.size()) {
      NND_ASSIGN(Buffer larger, Buffer::Allocate(std::max(needed_bytes, 2 * used_bytes), account,
                                                 "the results of a loop"));
      CopyPaced(whole_.data, used_bytes, larger.data());
      storage_ = std::move(larger);
      whole_.data = storage_.data();
    }
    CopyPaced(piece.data, needed_bytes - used_bytes, whole_.data + used_bytes);
    whole_.shape = shape;
    return {};
  }

  Tensor whole_;
  Buffer storage_;
};

std::vector<uint32_t> CountReaders(const Subgraph& subgraph) {
  std::vector<uint32_t> readers(subgraph.operands.size());
  for (const Operation& operation : subgraph.operations) {
    for (const uint32_t input : operation.inputs) ++readers[input];
  }
  return readers;
}

/// Finds the states that are only appended to, which would take quadratic time, and makes `body`
/// give just what it appends. Returns their indices.
std::vector<size_t> TakeOutAppending(const Subgraph& condition, Subgraph& body) {
  const std::vector<uint32_t> tested = CountReaders(condition);
  const std::vector<uint32_t> readers = CountReaders(body);
  std::vector<Operation*> writers(body.operands.size());
  for (Operation& operation : body.operations) {
    for (const uint32_t output : operation.outputs) writers[output] = &operation;
  }
  std::vector<size_t> collected;
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    Operation& writer = *writers[body.outputs[i]];
    Operand& output = body.operands[body.outputs[i]];
    const Operand& input = body.input(i);
    if (writer.type != OpType::kConcatenation || writer.inputs.size() < 3 ||
        writer.inputs[0] != body.inputs[i] || readers[body.inputs[i]] != 1 ||
        readers[body.outputs[i]] != 0 || tested[condition.inputs[i]] != 0 ||
        input.quantization != output.quantization || input.shape.rank() == 0 ||
        input.shape[0] != kUnknownDim) {
      continue;
    }
    const Result<size_t> axis = DeclaredOperation(body.operands, writer)
                                    .context()
                                    .Axis(writer.inputs.size() - 1, input.shape.rank());
    if (!axis.ok() || *axis != 0 || (output.shape.rank() > 0 && output.shape[0] != kUnknownDim)) {
      continue;
    }
    writer.inputs.erase(writer.inputs.begin());
    collected.push_back(i);
  }
  return collected;
}

class LoopRunner final : public SequelRunner {
 public:
  LoopRunner(Sequel sequel, ModelContext& context, int depth)
      : SequelRunner(sequel), sequel_(std::move(sequel)), account_(context.target.account) {
    Subgraph condition = Callee(0);
    Subgraph body = Callee(1);
    collected_ = TakeOutAppending(condition, body);
    const auto compiled = [&](Subgraph callee) {
      return std::make_unique<const CompiledGraph>(
          std::make_shared<const Graph>(WithMain(sequel_.graph, std::move(callee))), context,
          CompiledGraph::Position{.depth = depth});
    };
    condition_ = compiled(std::move(condition));
    body_ = compiled(std::move(body));
  }

  Result<std::vector<Value>> Run(std::vector<Value> inputs,
                                 std::span<const Argument* const> /*destinations*/, Team& team,
                                 ExecutionObserver* observer) const override {
    const uint64_t start_ns = NowNs();
    std::vector<Value> state;
    for (const uint32_t argument : std::span(loop().inputs).subspan(2)) {
      const auto given = std::ranges::find(main().inputs, argument);
      state.push_back(given != main().inputs.end()
                          ? inputs[given - main().inputs.begin()]
                          : Value{Tensor::Declared(main().operands[argument]), {}});
    }
    const Status status = team.loops().Time([&] { return Iterate(state, team); });
    if (!status.ok()) return InOperation(status, main(), loop(), sequel_.origins[0]);
    if (observer != nullptr) observer->OnOperation(sequel_.origins[0], "while", start_ns, NowNs());
    return state;
  }

 private:
  const Subgraph& main() const { return sequel_.graph.main(); }
  const Operation& loop() const { return main().operations[0]; }

  /// The condition or the body, reading the constants that it would be passed at every turn.
  Subgraph Callee(size_t index) const {
    const auto subgraph_at = [&](size_t input) -> const Subgraph& {
      return sequel_.graph.subgraphs[main().operands[loop().inputs[input]].subgraph];
    };
    Subgraph callee = subgraph_at(index);
    for (size_t i = subgraph_at(1).outputs.size(); i < callee.inputs.size(); ++i) {
      const Operand& argument = main().operands[loop().inputs[2 + i]];
      if (argument.lifetime != Lifetime::kConstant) continue;
      Operand unread = std::exchange(callee.operands[callee.inputs[i]], argument);
      callee.inputs[i] = static_cast<uint32_t>(callee.operands.size());
      callee.operands.push_back(std::move(unread));
    }
    return callee;
  }

  /// Leaves the outputs in `state`.
  Status Iterate(std::vector<Value>& state, Team& team) const {
    std::vector<Collection> collections;
    for (const size_t index : collected_) {
      const Tensor& first = state[index].tensor;
      if (first.omitted || first.rank() == 0) return BadData("input {} has no axis", 2 + index);
      NND_TRY(collections.emplace_back(body_->graph().main().input(index))
                  .Append(first, account_, team));
    }
    while (true) {
      NND_TRY(team.Checkpoint());
      NND_ASSIGN(const std::vector<Value> verdict, condition_->Run(state, {}, team, nullptr));
      NND_ASSIGN(const bool more, OpContext(OpType::kIf, {&verdict[0].tensor, 1}, {}).Bool(0));
      if (!more) break;
      NND_ASSIGN(std::vector<Value> next, body_->Run(state, {}, team, nullptr));
      for (size_t i = 0; i < collected_.size(); ++i) {
        NND_TRY(collections[i].Append(next[collected_[i]].tensor, account_, team));
        next[collected_[i]] = state[collected_[i]];
      }
      std::ranges::move(next, state.begin());
    }
    for (size_t i = 0; i < collected_.size(); ++i) {
      state[collected_[i]] = std::move(collections[i]).Finish();
    }
    state.resize(loop().outputs.size());
    for (size_t i = 0; i < state.size(); ++i) {
      Tensor result = Tensor::Declared(main().output(i));
      if (state[i].tensor.omitted) return BadData("output {} comes from an omitted input", i);
      NND_TRY(OpContext(OpType::kWhile, {}, {&result, 1}).SetOutputShape(0, state[i].tensor.shape));
    }
    return {};
  }

  const Sequel sequel_;
  const std::shared_ptr<MemoryAccount> account_;
  std::vector<size_t> collected_;
  std::unique_ptr<const CompiledGraph> condition_;
  std::unique_ptr<const CompiledGraph> body_;
};

}  // namespace

std::unique_ptr<SequelRunner> RunLoop(Sequel sequel, ModelContext& context, int depth) {
  return std::make_unique<LoopRunner>(std::move(sequel), context, depth);
}

}  // namespace nnd::tuned
