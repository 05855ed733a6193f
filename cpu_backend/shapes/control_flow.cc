// Specialises IF and WHILE, and the subgraphs that they refer to.
#include <array>

#include "core/ops/validate.h"
#include "cpu_backend/shapes/specializer.h"

namespace nnd {
namespace {

using Fact = Specializer::Fact;
using Facts = Specializer::Facts;

/// What two shapes have in common.
Shape Join(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  Shape joined = a;
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) joined[axis] = kUnknownDim;
  }
  return joined;
}

/// A contradiction is left for the run to report.
void Refine(Shape& declared, const Shape& found) {
  if (declared.CompatibleWith(found)) declared = declared.FilledFrom(found);
}

Facts CopyFacts(std::span<Fact* const> facts) {
  Facts copies;
  for (const Fact* fact : facts) copies.push_back(*fact);
  return copies;
}

}  // namespace

void Specializer::KeepWith(const std::array<uint32_t, 2>& subgraphs, const Site& site,
                           Facts& outputs, Stage stage) {
  std::vector<Fact*> inputs(site.inputs.begin(), site.inputs.end());
  std::array<Fact, 2> references;
  for (size_t i = 0; i < references.size(); ++i) {
    references[i].operand = {{.type = OperandType::kSubgraph,
                              .lifetime = Lifetime::kSubgraph,
                              .subgraph = subgraphs[i]}};
    inputs[i + (site.operation.type == OpType::kIf ? 1 : 0)] = &references[i];
  }
  Keep({site.source, site.operation, inputs, {}, true, site.target}, outputs, stage);
}

std::optional<uint32_t> Specializer::TryNested(uint32_t index, const Facts& inputs) {
  // Room has to remain for those that are being written, and for a copy of every original.
  const size_t reserved = kMaxNesting + graph_.subgraphs.size();
  if (nested_.size() + reserved >= kMaxSubgraphs || !Afford(index)) return std::nullopt;
  Result<OpenSubgraph> target = MakeSubgraph(index, inputs);
  if (!target.ok()) return std::nullopt;
  nested_.push_back(*std::move(target));
  return static_cast<uint32_t>(nested_.size() - 1);
}

uint32_t Specializer::CopyNested(uint32_t index, const Facts& inputs) {
  auto found = copies_.find(index);
  if (found == copies_.end()) {
    OpenSubgraph copy = OpenSubgraph::Of(graph_.subgraphs[index]);
    for (Operand& operand : copy.operands) {
      if (operand.type == OperandType::kSubgraph)
        operand.subgraph = CopyNested(operand.subgraph, {});
    }
    found = copies_.emplace(index, nested_.size()).first;
    nested_.push_back(std::move(copy));
  }
  // The caller's shapes may now be known to contradict these, and the graph has to stay valid.
  OpenSubgraph& copy = nested_[found->second];
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape& shape = copy.operands[copy.inputs[i]].shape;
    if (!shape.CompatibleWith(inputs[i].operand.shape))
      shape = Join(shape, inputs[i].operand.shape);
  }
  return found->second;
}

Result<std::optional<uint32_t>> Specializer::ChooseBranch(const Site& site) {
  Fact& condition = *site.inputs[0];
  if (HasSampleValue(condition)) TakeValue(condition);
  if (condition.operand.lifetime != Lifetime::kConstant) return std::optional<uint32_t>();
  for (const Size element : condition.operand.open_elements) element.Fix();
  const Tensor tensor = Tensor::Declared(condition.operand);
  NND_ASSIGN(const bool holds, OpContext(OpType::kIf, {&tensor, 1}, {}).Bool(0));
  const uint32_t branch = site.inputs[holds ? 1 : 2]->operand.subgraph;
  return Afford(branch) ? std::optional(branch) : std::nullopt;
}

Result<Facts> Specializer::InlineIf(const Site& site, uint32_t branch) {
  NND_ASSIGN(Facts outputs,
             Walk(branch, CopyFacts(site.inputs.subspan(3)), site.pinned, site.target, true));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& declared = site.source.operands[site.operation.outputs[i]];
    Shape& shape = outputs[i].operand.shape;
    if (!outputs[i].operand.Fits(declared.shape)) {
      return OpFailed("output {} has shape {}, but is declared as {}", i, ToString(shape),
                      ToString(declared.shape));
    }
    shape = shape.FilledFrom(declared.shape);
    if (!outputs[i].written_as) continue;
    Operand& written = site.target.operands[*outputs[i].written_as];
    written.shape = shape;
    written.name = declared.name;
  }
  return outputs;
}

void Specializer::VisitIf(const Site& site, Facts& outputs) {
  const Facts arguments = CopyFacts(site.inputs.subspan(3));
  std::array<uint32_t, 2> branches{};
  for (size_t side = 0; side < 2; ++side) {
    const uint32_t original = site.inputs[1 + side]->operand.subgraph;
    std::optional<uint32_t> branch = TryNested(original, arguments);
    for (size_t i = 0; branch && i < outputs.size(); ++i) {
      const Shape& found = nested_[*branch].output(i).shape;
      if (!outputs[i].operand.shape.CompatibleWith(found)) branch.reset();
    }
    branches[side] = branch ? *branch : CopyNested(original, arguments);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Refine(outputs[i].operand.shape,
           Join(nested_[branches[0]].output(i).shape, nested_[branches[1]].output(i).shape));
  }
  KeepWith(branches, site, outputs);
}

void Specializer::VisitWhile(const Site& site, Facts& outputs) {
  const uint32_t original_condition = site.inputs[0]->operand.subgraph;
  const uint32_t original_body = site.inputs[1]->operand.subgraph;
  const Facts initial = CopyFacts(site.inputs.subspan(2));
  const size_t updated = graph_.subgraphs[original_body].outputs.size();
  // `state` is widened until it holds at the start of every iteration.
  Facts state = initial;
  bool stable = false;
  bool feasible = true;
  for (Fact& fact : std::span(state).first(updated)) {
    feasible &= fact.operand.lifetime != Lifetime::kOmitted;
    fact.operand.lifetime = Lifetime::kTemporary;
  }
  std::optional<uint32_t> body;
  while (feasible && !stable && (body = TryNested(original_body, state))) {
    stable = true;
    for (size_t i = 0; i < updated; ++i) {
      const OpenSubgraph& made = nested_[*body];
      const Shape joined = Join(state[i].operand.shape, made.output(i).shape);
      stable &= joined == state[i].operand.shape;
      state[i].operand.shape = joined;
      feasible &=
          graph_.subgraphs[original_body].input(i).shape.CompatibleWith(made.output(i).shape);
      feasible &=
          i >= outputs.size() || outputs[i].operand.shape.CompatibleWith(made.output(i).shape);
    }
  }
  std::optional<uint32_t> condition;
  if (feasible && stable) {
    condition = TryNested(original_condition, state);
    for (size_t i = 0; i < outputs.size(); ++i) {
      Refine(outputs[i].operand.shape, state[i].operand.shape);
    }
  } else {
    body = CopyNested(original_body, initial);
  }
  if (condition) {
    const Shape& verdict = nested_[*condition].output(0).shape;
    if (verdict.known() && verdict.elements() != 1) condition.reset();
  }
  if (!condition) condition = CopyNested(original_condition, initial);
  KeepWith({*condition, *body}, site, outputs);
}

bool Specializer::OutlineControlFlow(const Site& site, Facts& outputs) {
  const bool loops = site.operation.type == OpType::kWhile;
  const std::span<Fact* const> callees = site.inputs.subspan(loops ? 0 : 1, 2);
  const auto omitted = [](const Fact* f) { return f->operand.lifetime == Lifetime::kOmitted; };
  if (std::ranges::any_of(site.inputs, omitted) ||
      (!loops && site.inputs[0]->operand.dims().elements() != 1)) {
    return false;
  }
  Facts arguments = CopyFacts(site.inputs.subspan(loops ? 2 : 3));
  const size_t results = graph_.subgraphs[callees[1]->operand.subgraph].outputs.size();
  for (Fact& state : std::span(arguments).first(loops ? results : 0)) {
    state.operand.lifetime = Lifetime::kTemporary;
    state.operand.open_elements.clear();
  }
  std::array<uint32_t, 2> made{};
  for (size_t i = 0; i < made.size(); ++i) {
    const std::optional<uint32_t> callee = TryNested(callees[i]->operand.subgraph, arguments);
    if (!callee || !nested_[*callee].complete()) return false;
    made[i] = *callee;
  }
  if (loops && nested_[made[0]].output(0).dims().elements() != 1) return false;
  for (size_t i = 0; i < results; ++i) {
    const OpenOperand& result = nested_[made[1]].output(i);
    const OpenOperand& other = loops ? arguments[i].operand : nested_[made[0]].output(i);
    if (!AlwaysEqual(result.dims(), other.dims()) ||
        (i < outputs.size() && !result.Fits(outputs[i].operand.shape))) {
      return false;
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].operand.set_dims(nested_[made[1]].output(i).dims());
  }
  KeepWith(made, site, outputs);
  return true;
}

}  // namespace nnd
