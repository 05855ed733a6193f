#include "cpu_backend/tuned/compiled_graph.h"

#include <algorithm>

#include "cpu_backend/shapes/graph_memory.h"
#include "cpu_backend/tuned/sequel_runner.h"

namespace nnd::tuned {
namespace {

constexpr size_t kMaxVariantsPerGraph = 12;
/// Past this, a graph gives up one of its variants for each that it adds.
constexpr size_t kMaxVariantsPerModel = 96;
constexpr size_t kMaxProgramsPerVariant = 4;

}  // namespace

struct CompiledGraph::Bound {
  Formulas::Signature signature;
  Valuation valuation;
  Program program;
};

struct CompiledGraph::Variant {
  Variant(bool generalizes, ModelContext& model) : formulas(generalizes), context(model) {
    ++context.variants;
  }
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;
  ~Variant() { --context.variants; }

  Formulas formulas;
  ModelContext& context;
  /// Null if it serves one set of shapes.
  std::shared_ptr<const Schedule> schedule;
  std::vector<std::unique_ptr<SequelRunner>> sequels;
  std::vector<uint32_t> outputs;
  Reservation description;  // Roughly all of this but its weights.

  /// The most recently used first. Never empty, so the packed weights last.
  std::vector<std::shared_ptr<const Bound>> programs;
  uint64_t last_use = 0;
};

CompiledGraph::CompiledGraph(std::shared_ptr<const Graph> graph, ModelContext& context,
                             Position position)
    : graph_(std::move(graph)), context_(context), position_(std::move(position)) {}

CompiledGraph::~CompiledGraph() = default;

Result<CompiledGraph::Choice> CompiledGraph::Rebind(std::span<const Tensor> inputs,
                                                    const Target& target) const {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Variant>> variants = variants_;
  lock.unlock();
  for (const std::shared_ptr<Variant>& variant : variants) {
    if (variant->schedule == nullptr) continue;
    Formulas::Signature signature;
    variant->formulas.ReadSignature(inputs, signature);
    std::optional<Valuation> valuation = variant->formulas.Bind(signature);
    if (!valuation) continue;
    lock.lock();
    std::shared_ptr<const Bound> last = variant->programs.front();
    lock.unlock();
    const Schedule::Earlier earlier{last->program, last->valuation};
    Result<Program> program = variant->schedule->Bind(*valuation, target, &earlier);
    // These sizes are past the limits of a kernel.
    if (program.status().code() == Code::kOpFailed) continue;
    NND_TRY(program.status());
    const auto bound = std::make_shared<const Bound>(
        Bound{std::move(signature), *std::move(valuation), *std::move(program)});
    std::shared_ptr<const Bound> dropped;
    const std::scoped_lock insertion(mutex_);
    if (variant->programs.size() == kMaxProgramsPerVariant) {
      dropped = std::move(variant->programs.back());
      variant->programs.pop_back();
    }
    variant->programs.insert(variant->programs.begin(), bound);
    variant->last_use = ++uses_;
    return Choice{variant, bound};
  }
  return Choice();
}

Result<CompiledGraph::Choice> CompiledGraph::MakeVariant(std::span<const Tensor> inputs,
                                                         bool varies, const Target& target) const {
  const auto variant = std::make_shared<Variant>(varies, context_);
  Formulas& formulas = variant->formulas;
  NND_ASSIGN(const Reservation working,
             ReserveForGraph(*graph_, kCompilerBytesPerItem, target.account));
  NND_ASSIGN(Segment segment, Compile(*graph_, position_.origins, inputs, formulas, target));
  NND_ASSIGN(Program program, segment.schedule->Bind(formulas.sample(), target));
  const auto bound = std::make_shared<const Bound>(
      Bound{formulas.sample_signature(), formulas.sample(), std::move(program)});
  variant->programs = {bound};
  if (formulas.has_symbols()) variant->schedule = std::move(segment.schedule);
  uint64_t kept_items = bound->program.places.size() * (variant->schedule != nullptr ? 8 : 2);
  for (const Sequel& sequel : segment.alone) kept_items += ItemCount(sequel.graph);
  if (segment.later) kept_items += ItemCount(segment.later->graph);
  NND_ASSIGN(
      variant->description,
      Reservation::Make(target.account, kept_items * kGraphBytesPerItem, "a compiled graph"));
  variant->outputs = std::move(segment.outputs);
  for (Sequel& sequel : segment.alone) {
    variant->sequels.push_back(RunAlone(std::move(sequel), context_, position_.depth + 1));
  }
  if (segment.later) {
    variant->sequels.push_back(
        RunLater(*std::move(segment.later), context_, position_.depth + 1, varies));
  }
  return Choice{variant, bound};
}

Result<CompiledGraph::Choice> CompiledGraph::AddVariant(std::span<const Tensor> inputs,
                                                        const Target& target) const {
  std::unique_lock lock(mutex_);
  const bool varies = position_.varies || uses_ > 0;
  lock.unlock();
  NND_ASSIGN(Choice choice, MakeVariant(inputs, varies, target));

  // These are destroyed after the lock is released.
  std::shared_ptr<Variant> dropped;
  std::shared_ptr<const Bound> made_up;
  const std::scoped_lock insertion(mutex_);
  made_up = std::move(packed_ahead_);
  if (variants_.size() == kMaxVariantsPerGraph ||
      (!variants_.empty() && context_.variants > kMaxVariantsPerModel)) {
    const auto stalest = std::ranges::min_element(variants_, {}, &Variant::last_use);
    dropped = std::move(*stalest);
    variants_.erase(stalest);
  }
  variants_.emplace_back(choice.variant)->last_use = ++uses_;
  return choice;
}

CompiledGraph::Choice CompiledGraph::FindLocked(std::span<const Tensor> inputs) const {
  for (const std::shared_ptr<Variant>& variant : variants_) {
    std::vector<std::shared_ptr<const Bound>>& programs = variant->programs;
    variant->formulas.ReadSignature(inputs, sought_signature_);
    const auto found = std::ranges::find(programs, sought_signature_, &Bound::signature);
    if (found == programs.end()) continue;
    std::rotate(programs.begin(), found, found + 1);
    variant->last_use = ++uses_;
    return {variant, programs.front()};
  }
  return {};
}

std::shared_ptr<const Program> CompiledGraph::FindWhole(std::span<const Argument> inputs) const {
  const std::scoped_lock lock(mutex_);
  sought_inputs_.clear();
  for (const Argument& input : inputs) {
    const Operand& operand = graph_->main().input(sought_inputs_.size());
    sought_inputs_.push_back({&operand, input.shape, input.data, input.omitted});
  }
  const Choice choice = FindLocked(sought_inputs_);
  if (choice.variant == nullptr || !choice.variant->sequels.empty()) return nullptr;
  return {choice.bound, &choice.bound->program};
}

Result<CompiledGraph::Choice> CompiledGraph::Choose(std::span<const Tensor> inputs,
                                                    Supervision supervision) const {
  std::unique_lock lock(mutex_);
  if (Choice found = FindLocked(inputs); found.variant != nullptr) return found;
  lock.unlock();
  Target target = context_.target;
  target.supervision = supervision;
  Result<Choice> choice = Rebind(inputs, target);
  if (choice.ok() && choice->variant == nullptr) choice = AddVariant(inputs, target);
  if (choice.status().code() != Code::kResourceExhaustedTransient) return choice;

  lock.lock();
  std::vector<std::shared_ptr<Variant>> dropped = std::exchange(variants_, {});
  std::shared_ptr<const Bound> made_up = std::move(packed_ahead_);
  lock.unlock();
  if (dropped.empty() && made_up == nullptr) return choice;
  dropped.clear();
  made_up.reset();
  return AddVariant(inputs, target);
}

Result<std::shared_ptr<const Program>> CompiledGraph::CompileDeclared(
    Supervision supervision) const {
  const Subgraph& main = graph_->main();
  std::vector<Tensor> inputs;
  for (const uint32_t input : main.inputs) inputs.push_back(Tensor::Declared(main.operands[input]));
  NND_ASSIGN(const Choice choice, Choose(inputs, supervision));
  const Program& program = choice.bound->program;
  // A model that can never run fails here.
  NND_TRY(context_.arenas->Lend(program.arena_bytes, [](std::byte*) { return Status(); }));
  if (!choice.variant->sequels.empty()) return nullptr;
  return std::shared_ptr<const Program>(choice.bound, &program);
}

Status CompiledGraph::PackAhead(Supervision supervision) const {
  alignas(
      kTensorAlignment) static constexpr std::byte kZeros[kMaxSmallElements * sizeof(int64_t)]{};
  Target target = context_.target;
  target.supervision = supervision;
  const Subgraph& main = graph_->main();
  // Ones suit sequences, whatever relates their lengths. Images need more.
  for (const int64_t guess : {1, 256}) {
    std::vector<Tensor> inputs;
    for (const uint32_t input : main.inputs) {
      Tensor& tensor = inputs.emplace_back(Tensor::Declared(main.operands[input]));
      for (size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (tensor.shape[axis] == kUnknownDim) tensor.shape[axis] = axis == 0 ? 1 : guess;
      }
      if (!tensor.shape.known() || !Shape::Checked(tensor.shape.dims()).ok()) return {};
      if (tensor.elements() <= kMaxSmallElements) tensor.data = const_cast<std::byte*>(kZeros);
    }
    const Result<Choice> choice = MakeVariant(inputs, false, target);
    if (IsInterruption(choice.status())) return choice.status();
    if (!choice.ok()) continue;
    const std::scoped_lock lock(mutex_);
    packed_ahead_ = choice->bound;
    break;
  }
  return {};
}

Status CompiledGraph::RunProgram(const Choice& choice,
                                 std::span<const Argument* const> destinations, Team& team,
                                 ExecutionObserver* observer, std::vector<Value>& values) const {
  const Program& program = choice.bound->program;
  for (const Shape& shape : program.output_shapes) values.push_back({{.shape = shape}, {}});
  const std::span<Value> results = std::span(values).subspan(program.input_count);
  bool all_fit = true;
  for (size_t i = 0; i < destinations.size(); ++i) {
    const size_t index = choice.variant->outputs[i] - program.input_count;
    if (destinations[i] == nullptr || index >= results.size()) continue;
    const bool fits = program.output_bytes[index] <= destinations[i]->size_bytes;
    if (fits) results[index].tensor.data = destinations[i]->data;
    all_fit = all_fit && fits;
  }
  if (!all_fit && choice.variant->sequels.empty()) return {};

  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].tensor.data != nullptr) continue;
    NND_ASSIGN(Buffer buffer,
               Buffer::Allocate(program.output_bytes[i], context_.target.account, "an output"));
    results[i].tensor.data = buffer.data();
    results[i].storage = std::make_shared<const Buffer>(std::move(buffer));
  }
  return context_.arenas->Lend(program.arena_bytes, [&](std::byte* arena) {
    for (size_t i = 0; i < values.size(); ++i) program.BindInput(arena, i, values[i].tensor.data);
    return program.Run(arena, team, observer);
  });
}

Result<std::vector<Value>> CompiledGraph::Run(std::vector<Value> inputs,
                                              std::span<const Argument* const> destinations,
                                              Team& team, ExecutionObserver* observer) const {
  const Subgraph& main = graph_->main();
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Value& input : inputs) {
    tensors.emplace_back(input.tensor).operand = &main.input(&input - inputs.data());
  }
  NND_ASSIGN(const Choice choice, Choose(tensors, Supervision::Of(team.request())));
  const Variant& variant = *choice.variant;
  std::vector<Value> values = std::move(inputs);
  NND_TRY(RunProgram(choice, destinations, team, observer, values));

  for (const std::unique_ptr<SequelRunner>& sequel : variant.sequels) {
    std::vector<Value> arguments;
    for (const uint32_t number : sequel->inputs()) arguments.push_back(values[number]);
    std::vector<const Argument*> targets;
    if (sequel == variant.sequels.back() && !destinations.empty()) {
      targets.resize(sequel->output_count());
      for (size_t i = 0; i < destinations.size(); ++i) {
        const size_t index = variant.outputs[i] - values.size();
        if (index < targets.size()) targets[index] = destinations[i];
      }
    }
    NND_ASSIGN(std::vector<Value> results,
               sequel->Run(std::move(arguments), targets, team, observer));
    std::ranges::move(results, std::back_inserter(values));
  }
  std::vector<Value> outputs;
  outputs.reserve(variant.outputs.size());
  for (const uint32_t number : variant.outputs) {
    const Operand& operand = main.output(outputs.size());
    outputs.emplace_back(values[number]).tensor.operand = &operand;
  }
  return outputs;
}

}  // namespace nnd::tuned
