// Operators that run subgraphs, and those on resource variables. Variables that change pass through
// IF and WHILE as further inputs and outputs.
#include "client_lib/importers/tflite/node.h"
#include "core/base/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;

/// The operator's inputs, which may be resources.
Values Arguments(const Node& n, size_t first) {
  Values arguments;
  for (size_t i = first; i < n.input_count(); ++i) {
    arguments.push_back(n.tensor(i).type == TensorType::kResource ? n.disguised(i) : n.in(i));
  }
  return arguments;
}

/// What IF or WHILE hands to its subgraphs: its arguments, then every variable that may change.
struct Frame {
  Values values;
  std::vector<size_t> variables;

  Frame(const Node& n, size_t first_argument) : values(Arguments(n, first_argument)) {
    const std::vector<Variable>& all = n.scope().translation().variables.all();
    for (const auto& [index, value] : n.scope().variables()) {
      if (index >= all.size() || !all[index].changes) continue;
      variables.push_back(index);
      values.push_back(value);
    }
  }

  size_t argument_count() const { return values.size() - variables.size(); }

  /// Moves the variables' new values from the end of `results` into the node's scope.
  Values Unpack(const Node& n, Values results) const {
    for (size_t i = variables.size(); i-- > 0; results.pop_back()) {
      n.scope().variables().insert_or_assign(variables[i], results.back());
    }
    return results;
  }
};

/// A subgraph that IF or WHILE refers to, while it is built.
class Body {
 public:
  /// `passed` lists the values of `frame` that become inputs, in order, with their declarations.
  Body(const Node& n, const Frame& frame, const std::vector<std::pair<size_t, Declaration>>& passed)
      : n_(n), frame_(frame), g_(&n.g()), values_(frame.values) {
    for (const auto& [index, declaration] : passed) {
      values_[index] = inputs_.emplace_back(g_.Add(declaration, Lifetime::kInput));
    }
  }

  /// Returns the subgraph's outputs, then the frame's variables.
  Values Run(int32_t subgraph) {
    VariableValues variables = n_.scope().variables();
    const size_t count = frame_.argument_count();
    for (size_t i = 0; i < frame_.variables.size(); ++i) {
      variables.insert_or_assign(frame_.variables[i], values_[count + i]);
    }
    const Status status = n_.scope().translation().ChargeSteps(variables.size());
    if (!status.ok()) g_.Fail(status);
    Values results =
        n_.scope().Call(subgraph, std::span<const Value>(values_).first(count), g_, variables);
    for (const size_t index : frame_.variables) results.push_back(variables.at(index));
    return results;
  }

  /// Adds the subgraph to the model, and returns an operand that refers to it.
  Value Finish(List<Value> outputs) {
    if (!g_.captures().empty()) n_.Refuse("a variable whose first value is computed");
    std::vector<Subgraph>& subgraphs = n_.scope().translation().imported.graph.subgraphs;
    subgraphs.push_back(g_.Finish(inputs_, outputs));
    return n_.g().Add({.type = kSubgraph,
                       .lifetime = Lifetime::kSubgraph,
                       .subgraph = static_cast<uint32_t>(subgraphs.size() - 1)});
  }

 private:
  const Node& n_;
  const Frame& frame_;
  Emitter g_;
  Values values_;
  Values inputs_;
};

/// `x` with the quantization of `model`, which another branch or the last iteration has.
Value Match(Value x, Value model) {
  return IsNarrow(x.type()) ? Reinterpret(x, model.Like().scale, model.Like().zero_point) : x;
}

Value WrongCount(const Node& n, size_t found, size_t expected) {
  return n.g().Fail(BadData("its subgraph has {} outputs, expected {}", found, expected));
}

Results If(const Node& n) {
  const Frame frame(n, 1);
  std::vector<std::pair<size_t, Declaration>> passed;
  for (size_t i = 0; i < frame.values.size(); ++i) {
    if (!frame.values[i].constant()) passed.emplace_back(i, frame.values[i].Like());
  }
  Body first(n, frame, passed);
  Body second(n, frame, passed);
  const Values if_true = first.Run(n.options().subgraph);
  Values if_false = second.Run(n.options().second_subgraph);
  if (if_true.size() != if_false.size()) return WrongCount(n, if_false.size(), if_true.size());
  if (if_true.empty()) return {};

  std::vector<Declaration> outputs;
  for (size_t i = 0; i < if_true.size(); ++i) {
    const Value result = if_true[i];
    if_false[i] = Match(if_false[i], result);
    const bool alike = result.shape() == if_false[i].shape();
    const int64_t rank = result.rank() == if_false[i].rank() ? result.rank() : kNoRank;
    outputs.push_back(alike ? result.Like() : result.Like(rank));
  }
  Values inputs{Reshape(n.in(0), {1}), first.Finish(if_true), second.Finish(if_false)};
  for (const auto& entry : passed) inputs.push_back(frame.values[entry.first]);
  return frame.Unpack(n, n.g().Emit(OpType::kIf, inputs, outputs));
}

Results While(const Node& n) {
  const Frame frame(n, 0);
  const SubgraphDef& def = n.scope().translation().model.subgraphs[n.options().second_subgraph];
  const size_t count = frame.argument_count();
  if (def.inputs.size() != count || def.outputs.size() != count) {
    return WrongCount(n, def.outputs.size(), count);
  }
  // First what the body replaces, whose size may change. What it hands back untouched is only read,
  // so that weights stay constants.
  std::vector<std::pair<size_t, Declaration>> passed;
  std::vector<std::pair<size_t, Declaration>> read_only;
  std::vector<Declaration> outputs;
  for (size_t i = 0; i < frame.values.size(); ++i) {
    const Value value = frame.values[i];
    if (i >= count) {
      passed.emplace_back(i, outputs.emplace_back(value.Like()));
    } else if (def.inputs[i] != def.outputs[i] && n.tensor(i).type != TensorType::kResource) {
      const bool same_rank = std::ssize(def.tensors[def.outputs[i]].shape.dims()) == value.rank();
      passed.emplace_back(i, outputs.emplace_back(value.Like(same_rank ? value.rank() : kNoRank)));
    } else if (!value.constant()) {
      read_only.emplace_back(i, value.Like());
    }
  }
  passed.insert(passed.end(), read_only.begin(), read_only.end());

  Body condition(n, frame, passed);
  Body body(n, frame, passed);
  const Values verdict = condition.Run(n.options().subgraph);
  const Values next = body.Run(n.options().second_subgraph);
  if (verdict.size() != 1 + frame.variables.size() || n.g().failed()) {
    return WrongCount(n, verdict.size() - frame.variables.size(), 1);
  }
  Values results = frame.values;
  if (outputs.empty()) return results;
  Values updated;
  for (size_t i = 0; i < outputs.size(); ++i) {
    updated.push_back(Match(next[passed[i].first], results[passed[i].first]));
  }
  Values inputs{condition.Finish({Reshape(verdict[0], {1})}), body.Finish(updated)};
  for (const auto& entry : passed) inputs.push_back(frame.values[entry.first]);
  const Values last = n.g().Emit(OpType::kWhile, inputs, outputs);
  for (size_t i = 0; i < last.size(); ++i) results[passed[i].first] = last[i];
  return frame.Unpack(n, results);
}

/// A composite is replaced by its decomposition.
Results Inline(const Node& n) {
  return n.scope().Call(n.options().subgraph, Arguments(n, 0), n.g(), n.scope().variables());
}

/// Initializers have run before anything else.
Results CallOnce(const Node& /*n*/) { return {}; }

Results Handle(const Node& n) {
  const size_t index = n.scope().translation().variables.OfHandle(n.def());
  return Number(n.g(), kTensorInt32, static_cast<double>(index));
}

size_t VariableOf(const Node& n) {
  const Value handle = n.disguised(0);
  if (n.tensor(0).type == TensorType::kResource && handle.type() == kTensorInt32) {
    if (const auto index = handle.ints(); index && index->size() == 1) return index->front();
  }
  n.Refuse("a variable that is chosen at run time");
  return 0;
}

Results ReadVariable(const Node& n) {
  const auto found = n.scope().variables().find(VariableOf(n));
  if (found == n.scope().variables().end()) return n.Refuse("a variable that is never assigned");
  return n.g().Adopt(found->second);
}

Results AssignVariable(const Node& n) {
  const size_t index = VariableOf(n);
  const Value value = n.in(1);
  if (n.g().failed() || index >= n.scope().translation().variables.all().size()) return {};
  const auto [entry, is_new] = n.scope().variables().try_emplace(index, value);
  if (!is_new) entry->second = Match(value, entry->second);
  return {};
}

constexpr Operator kControlFlowOperators[] = {
    {"IF", If},
    {.name = "WHILE", .lower = While, .disguises = true},
    {"STABLEHLO_COMPOSITE", Inline},
    {"CALL_ONCE", CallOnce},
    {.name = "VAR_HANDLE", .lower = Handle, .disguises = true},
    {"READ_VARIABLE", ReadVariable},
    {"ASSIGN_VARIABLE", AssignVariable},
};

}  // namespace

std::span<const Operator> ControlFlowOperators() { return kControlFlowOperators; }

}  // namespace nnd::tflite
