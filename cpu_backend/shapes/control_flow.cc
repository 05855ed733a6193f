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

/// The inputs of an operation, with references to other subgraphs at `first` and the next.
class Rewired {
 public:
  Rewired(std::span<Fact* const> inputs, size_t first, const std::array<uint32_t, 2>& subgraphs)
      : inputs_(inputs.begin(), inputs.end()) {
    for (size_t i = 0; i < 2; ++i) {
      references_[i].operand = {.type = OperandType::kSubgraph,
                                .lifetime = Lifetime::kSubgraph,
                                .subgraph = subgraphs[i]};
      inputs_[first + i] = &references_[i];
    }
  }
  std::span<Fact* const> inputs() const { return inputs_; }

 private:
  std::array<Fact, 2> references_;
  std::vector<Fact*> inputs_;
};

}  // namespace

std::optional<uint32_t> Specializer::TryNested(uint32_t index, const Facts& inputs) {
  // Room has to remain for those that are being written, and for a copy of every original.
  const size_t reserved = kMaxNesting + graph_.subgraphs.size();
  if (result_.subgraphs.size() + reserved >= kMaxSubgraphs || !Afford(index)) return std::nullopt;
  Result<Target> target = MakeSubgraph(index, inputs);
  if (!target.ok()) return std::nullopt;
  result_.subgraphs.push_back(std::move(target->subgraph));
  return static_cast<uint32_t>(result_.subgraphs.size() - 1);
}

uint32_t Specializer::CopyNested(uint32_t index, const Facts& inputs) {
  auto found = copies_.find(index);
  if (found == copies_.end()) {
    Subgraph copy = graph_.subgraphs[index];
    for (Operand& operand : copy.operands) {
      if (operand.type == OperandType::kSubgraph)
        operand.subgraph = CopyNested(operand.subgraph, {});
    }
    found = copies_.emplace(index, result_.subgraphs.size()).first;
    result_.subgraphs.push_back(std::move(copy));
  }
  // The caller's shapes may now be known to contradict these, and the graph has to stay valid.
  Subgraph& copy = result_.subgraphs[found->second];
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape& shape = copy.operands[copy.inputs[i]].shape;
    if (!shape.CompatibleWith(inputs[i].operand.shape))
      shape = Join(shape, inputs[i].operand.shape);
  }
  return found->second;
}

Result<Facts> Specializer::InlineIf(const Site& site, uint32_t branch) {
  NND_ASSIGN(Facts outputs,
             Walk(branch, CopyFacts(site.inputs.subspan(3)), site.pinned, site.target, true));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& declared = site.source.operands[site.operation.outputs[i]];
    Shape& shape = outputs[i].operand.shape;
    if (!declared.shape.CompatibleWith(shape)) {
      return OpFailed("output {} has shape {}, but is declared as {}", i, ToString(shape),
                      ToString(declared.shape));
    }
    shape = shape.FilledFrom(declared.shape);
    if (!outputs[i].written_as) continue;
    Operand& written = site.target.subgraph.operands[*outputs[i].written_as];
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
      const Shape& found = result_.subgraphs[*branch].output(i).shape;
      if (!outputs[i].operand.shape.CompatibleWith(found)) branch.reset();
    }
    branches[side] = branch ? *branch : CopyNested(original, arguments);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Refine(outputs[i].operand.shape, Join(result_.subgraphs[branches[0]].output(i).shape,
                                          result_.subgraphs[branches[1]].output(i).shape));
  }
  const Rewired rewired(site.inputs, 1, branches);
  Keep({site.source, site.operation, rewired.inputs(), {}, true, site.target}, outputs);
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
      const Subgraph& made = result_.subgraphs[*body];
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
    const Shape& verdict = result_.subgraphs[*condition].output(0).shape;
    if (verdict.known() && verdict.elements() != 1) condition.reset();
  }
  if (!condition) condition = CopyNested(original_condition, initial);
  const Rewired rewired(site.inputs, 0, {*condition, *body});
  Keep({site.source, site.operation, rewired.inputs(), {}, true, site.target}, outputs);
}

}  // namespace nnd
