#include "cpu_backend/tuned/compiled_model.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "cpu_backend/reference/interpreter.h"
#include "cpu_backend/tuned/compiler.h"
#include "cpu_backend/tuned/runtime/arena_pool.h"

namespace nnd::tuned {
namespace {

/// How many segments a model keeps, besides the one for its declared shapes.
constexpr size_t kMaxCachedSegments = 32;
/// After this many segments of one subgraph, the rest is interpreted.
constexpr int kMaxSuccessiveSegments = 16;

/// A segment, what it was compiled for, and its arenas.
class CompiledSegment {
 public:
  CompiledSegment(Part part, std::vector<KnownInput> inputs, Segment segment, const Target& target)
      : part_(std::move(part)),
        inputs_(std::move(inputs)),
        segment_(std::move(segment)),
        arenas_(ArenaPool::For(target.uid, target.account)) {}

  const Segment* operator->() const { return &segment_; }
  bool IsFor(const Part& part, const std::vector<KnownInput>& inputs) const {
    return inputs == inputs_ && part == part_;
  }

  /// Calls `use` with an arena that no other execution has.
  template <typename Use>
  Status WithArena(const Use& use) const {
    return arenas_->Lend(segment_.program.arena_bytes, use);
  }

 private:
  const Part part_;
  const std::vector<KnownInput> inputs_;
  const Segment segment_;
  const std::shared_ptr<ArenaPool> arenas_;
};

/// The segments of one model, most recently used first. Thread-safe.
class SegmentCache {
 public:
  SegmentCache(std::shared_ptr<const Graph> graph, Target target)
      : graph_(std::move(graph)), target_(std::move(target)) {}

  const Graph& graph() const { return *graph_; }
  const Target& target() const { return target_; }

  Result<std::shared_ptr<const CompiledSegment>> Get(const Part& part,
                                                     std::vector<KnownInput> inputs,
                                                     Deadline deadline) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        segments_, [&](const auto& segment) { return segment->IsFor(part, inputs); });
    if (found != segments_.end()) {
      segments_.splice(segments_.begin(), segments_, found);
      return segments_.front();
    }
    if (segments_.size() >= kMaxCachedSegments) segments_.pop_back();
    lock.unlock();
    Target target = target_;
    target.deadline = deadline;
    NND_ASSIGN(Segment segment, Compile(*graph_, part, inputs, target));
    lock.lock();
    return segments_.emplace_front(std::make_shared<const CompiledSegment>(
        part, std::move(inputs), std::move(segment), target));
  }

 private:
  const std::shared_ptr<const Graph> graph_;
  const Target target_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const CompiledSegment>> segments_;
};

/// One run of a subgraph whose shapes are found on the way. Its tensors are on the heap between
/// segments.
class SegmentedRun {
 public:
  SegmentedRun(SegmentCache& cache, Team& team, uint32_t index)
      : cache_(cache),
        team_(team),
        index_(index),
        subgraph_(cache.graph().subgraphs[index]),
        account_(cache.target().account),
        observer_(index == 0 ? team.request().observer : nullptr) {}

  Result<std::vector<Value>> Run(std::span<const Value> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) values_[subgraph_.inputs[i]] = inputs[i];
    Part part = Part::Whole(cache_.graph(), index_);
    for (int count = 0; count < kMaxSuccessiveSegments && !part.operations.empty(); ++count) {
      NND_ASSIGN(part, RunSegment(part));
    }
    for (const uint32_t operation : part.operations) NND_TRY(Interpret(operation));
    std::vector<Value> outputs;
    for (const uint32_t output : subgraph_.outputs) outputs.push_back(ValueOf(output));
    return outputs;
  }

 private:
  Value ValueOf(uint32_t operand) const {
    const auto found = values_.find(operand);
    return found != values_.end() ? found->second
                                  : Value{Tensor::Declared(subgraph_.operands[operand]), {}};
  }

  /// Returns what is left of `part`.
  Result<Part> RunSegment(const Part& part) {
    std::vector<KnownInput> known_inputs;
    for (const uint32_t input : part.inputs) {
      const Tensor& tensor = values_[input].tensor;
      KnownInput& known = known_inputs.emplace_back(KnownInput{tensor.shape, tensor.omitted});
      if (tensor.operand->lifetime == Lifetime::kConstant) known.value = tensor.operand->value;
    }
    NND_ASSIGN(const auto compiled,
               cache_.Get(part, std::move(known_inputs), team_.request().deadline));
    const CompiledSegment& segment = *compiled;
    const Program& program = segment->program;
    NND_TRY(segment.WithArena([&](std::byte* arena) -> Status {
      for (size_t i = 0; i < part.inputs.size(); ++i) {
        program.BindInput(arena, i, values_[part.inputs[i]].tensor.data);
      }
      for (size_t i = 0; i < segment->outputs.size(); ++i) {
        NND_ASSIGN(Buffer buffer, Buffer::Allocate(program.output_bytes[i], account_, "an output"));
        program.BindOutput(arena, i, buffer.data());
        const Tensor tensor{&subgraph_.operands[segment->outputs[i]], program.output_shapes[i],
                            buffer.data()};
        values_[segment->outputs[i]] = {tensor, std::make_shared<const Buffer>(std::move(buffer))};
      }
      return program.Run(arena, team_, observer_);
    }));
    for (const uint32_t operation : segment->interpreted) NND_TRY(Interpret(operation));
    return segment->rest;
  }

  Status Interpret(uint32_t index) {
    const Operation& operation = subgraph_.operations[index];
    const uint64_t start_ns = observer_ != nullptr ? NowNs() : 0;
    Result<std::vector<Value>> results =
        operation.type == OpType::kIf ? RunBranch(operation) : RunReference(operation);
    if (!results.ok()) return InOperation(results.status(), subgraph_, operation, index);
    for (size_t i = 0; i < results->size(); ++i) values_[operation.outputs[i]] = (*results)[i];
    if (observer_ != nullptr) {
      observer_->OnOperation(index, operation.type == OpType::kIf ? "if" : "reference", start_ns,
                             NowNs());
    }
    return {};
  }

  Result<std::vector<Value>> RunReference(const Operation& operation) {
    std::vector<Value> inputs;
    for (const uint32_t input : operation.inputs) {
      const Operand& operand = subgraph_.operands[input];
      Value& value = inputs.emplace_back(ValueOf(input));
      if (value.storage == nullptr && value.tensor.operand->lifetime == Lifetime::kInput) {
        // It is still in the client's memory.
        const Tensor& shared = value.tensor;
        NND_ASSIGN(value,
                   CopyArgument(operand, {shared.data, 0, shared.shape, shared.omitted}, account_));
      }
      value.tensor.operand = &operand;
    }
    return Interpreter(cache_.graph(), KernelTable::Standard(), team_.request(), account_)
        .RunOperation(subgraph_, operation, inputs);
  }

  Result<std::vector<Value>> RunBranch(const Operation& operation) {
    std::vector<Value> inputs;
    for (const uint32_t input : operation.inputs) inputs.push_back(ValueOf(input));
    NND_ASSIGN(const bool condition, OpContext(OpType::kIf, {&inputs[0].tensor, 1}, {}).Bool(0));
    const uint32_t branch = inputs[condition ? 1 : 2].tensor.operand->subgraph;
    NND_ASSIGN(std::vector<Value> results,
               SegmentedRun(cache_, team_, branch).Run(std::span(inputs).subspan(3)));
    for (size_t i = 0; i < results.size(); ++i) {
      Tensor& result = results[i].tensor;
      result.operand = &subgraph_.operands[operation.outputs[i]];
      if (result.omitted) return BadData("output {} comes from an omitted input", i);
      NND_TRY(OpContext(OpType::kIf, {}, {&result, 1}).SetOutputShape(0, Shape(result.shape)));
    }
    return results;
  }

  SegmentCache& cache_;
  Team& team_;
  const uint32_t index_;
  const Subgraph& subgraph_;
  const std::shared_ptr<MemoryAccount>& account_;
  ExecutionObserver* const observer_;
  std::unordered_map<uint32_t, Value> values_;
};

bool Overlap(const Argument& a, const Argument& b) {
  return std::less()(a.data, b.data + b.size_bytes) && std::less()(b.data, a.data + a.size_bytes);
}

/// Whether `program` can work directly on the arguments of `request`.
bool TakesDirectly(const Program& program, const Request& request) {
  constexpr size_t kMaxComparisons = 1 << 16;
  const size_t count = request.outputs.size();
  if (count * (count + request.inputs.size()) > kMaxComparisons ||
      std::ranges::any_of(request.inputs, &Argument::omitted)) {
    return false;
  }
  for (size_t i = 0; i < count; ++i) {
    const Argument& output = request.outputs[i];
    const auto overlaps = [&](const Argument& other) { return Overlap(output, other); };
    if (output.omitted || output.size_bytes < program.output_bytes[i] ||
        !output.shape.CompatibleWith(program.output_shapes[i]) ||
        std::ranges::any_of(request.inputs, overlaps) ||
        std::ranges::any_of(request.outputs.first(i), overlaps)) {
      return false;
    }
  }
  return true;
}

class CompiledModel final : public PreparedModel {
 public:
  CompiledModel(std::shared_ptr<const Graph> graph, const Target& target)
      : cache_(std::move(graph), target) {}

  Status CompileDeclaredShapes() {
    const Subgraph& main = cache_.graph().main();
    std::vector<KnownInput> inputs;
    for (const uint32_t input : main.inputs) {
      if (!inputs.emplace_back(KnownInput{main.operands[input].shape}).shape.known()) return {};
    }
    NND_ASSIGN(const auto segment, cache_.Get(Part::Whole(cache_.graph(), 0), std::move(inputs),
                                              cache_.target().deadline));
    if ((*segment)->complete()) declared_ = segment;
    // A model that can never run fails here.
    return segment->WithArena([](std::byte*) { return Status(); });
  }

  Status Execute(const Request& request, Outcome& outcome) const override {
    const uint64_t start_ns = request.measure_timing ? NowNs() : 0;
    Team team(request, cache_.target().threads);
    NND_TRY(declared_ != nullptr && TakesDirectly((*declared_)->program, request)
                ? ExecuteDirectly(team, outcome)
                : ExecuteInSegments(team, outcome));
    if (request.measure_timing) outcome.timing.hardware_ns = NowNs() - start_ns;
    return {};
  }

 private:
  Status ExecuteDirectly(Team& team, Outcome& outcome) const {
    const Request& request = team.request();
    const Program& program = (*declared_)->program;
    return declared_->WithArena([&](std::byte* arena) {
      for (size_t i = 0; i < request.inputs.size(); ++i) {
        program.BindInput(arena, i, request.inputs[i].data);
      }
      for (size_t i = 0; i < request.outputs.size(); ++i) {
        program.BindOutput(arena, i, request.outputs[i].data);
        outcome.output_shapes[i] = {program.output_shapes[i]};
      }
      return program.Run(arena, team, request.observer);
    });
  }

  Status ExecuteInSegments(Team& team, Outcome& outcome) const {
    const Request& request = team.request();
    std::vector<Value> inputs;
    for (const Argument& input : request.inputs) {
      const Operand& operand = cache_.graph().main().input(inputs.size());
      inputs.push_back({{&operand, input.shape, input.data, input.omitted}, {}});
    }
    NND_ASSIGN(const std::vector<Value> results, SegmentedRun(cache_, team, 0).Run(inputs));
    return DeliverOutputs(results, request, outcome);
  }

  mutable SegmentCache cache_;
  std::shared_ptr<const CompiledSegment> declared_;  // Null unless it is the whole model.
};

}  // namespace

Result<std::shared_ptr<PreparedModel>> CompileModel(std::shared_ptr<const Graph> graph,
                                                    const Target& target) {
  auto model = std::make_shared<CompiledModel>(std::move(graph), target);
  NND_TRY(model->CompileDeclaredShapes());
  return model;
}

}  // namespace nnd::tuned
